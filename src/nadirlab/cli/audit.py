"""`nadirlab audit`: check a dataset."""

from itertools import groupby
from pathlib import Path

from omegaconf import DictConfig
from rich.console import Console
from rich.table import Column, Table

from nadirlab.cli.settings import plain
from nadirlab.data.audit import Audit, audit
from nadirlab.data.checks import FAULTS
from nadirlab.data.loading import load_dataset
from nadirlab.data.windows import Tiling
from nadirlab.data.yolo_export import export_yolo
from nadirlab.errors import UserError
from nadirlab.files import write_json

_EXAMPLES = 5  # problems shown of each kind


def run(config: DictConfig) -> None:
    if config.export not in (None, "yolo"):
        raise UserError(f"There is no export={config.export}. Use export=yolo.")
    settings, output = plain(config.data), Path(config.output)
    tiling = Tiling.unscaled(settings["window"], settings["overlap"])
    result = audit(settings)
    write_json(output / "audit.json", result.as_json())
    _show(result)

    from nadirlab.data.audit_pictures import write_pictures  # Matplotlib is slow to import

    write_pictures(result, output)
    print(f"Wrote audit.json and the pictures to {output}")
    if config.export:
        print(f"Wrote {export_yolo(load_dataset(settings), tiling, output / 'yolo')}")


def _show(result: Audit) -> None:
    found, counts = result.found, result.counts()
    print(
        f"{result.name}: {found['images']:,} images ({found['labelled_images']:,} labelled), "
        f"{found['objects']:,} objects in the label files"
    )
    table = Table("class", *(Column(name, justify="right") for name in (*counts, "total")))
    rows = [(name, [split[name] for split in counts.values()]) for name in result.classes]
    rows.append(("objects", [sum(split.values()) for split in counts.values()]))
    rows.append(("images", [len(part.entries) for part in result.splits.values()]))
    for i, (name, row) in enumerate(rows, 1):
        table.add_row(name, *(f"{n:,}" for n in (*row, sum(row))), end_section=i == len(rows) - 2)
    Console(markup=False, emoji=False, highlight=False).print(table)
    purposes = {"train": "Trains on", "val": "Chooses on", "test": "Reports on"}
    for role, part in result.training.items():
        print(f"{purposes[role]} {len(part.entries):,} scene(s): {part.origin}")

    for kind, group in groupby(result.problems, lambda problem: problem.kind):
        problems = list(group)
        print(
            f"\n{kind}: {len(problems):,}"
            + " (training refuses a split that has these)" * (kind in FAULTS)
        )
        for problem in problems[:_EXAMPLES]:
            print("  " + f"{problem.file}: " * (kind not in FAULTS) + problem.message)
        if len(problems) > _EXAMPLES:
            print(f"  and {len(problems) - _EXAMPLES:,} more, in audit.json")
    print("" if result.problems else "No problems found.")
