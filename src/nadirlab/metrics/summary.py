"""A split's scores, as metrics.json and as a table in the terminal."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from nadirlab.data.loading import Split
from nadirlab.errors import UserError
from nadirlab.files import write_json
from nadirlab.types import METRICS, Detections, Scores


def require_objects(split: Split) -> None:
    if all(scene.objects.ignored.all() for scene in split.scenes):
        raise UserError(
            f"This split ({split.origin}) holds no object to score against. Choose another with "
            "split=, or check its labels with `nadirlab audit`."
        )


def write_metrics(path: Path, scores: Scores, split: Split, about: dict[str, Any]) -> None:
    """`about` names the dataset, the split and what was scored."""
    data = {"origin": split.origin, "fingerprint": split.fingerprint, "images": len(split.scenes)}
    write_json(path, {**asdict(scores), **about, **data})


def print_scores(scores: Scores, split: Split, found: Sequence[Detections]) -> None:
    print(
        f"{sum(map(len, found)):,} detections on {sum(len(part) > 0 for part in found):,} of "
        f"{len(found):,} images: {split.origin}"
    )
    columns = (Column(heading, justify="right") for heading in METRICS.values())
    table = Table(f"{scores.protocol} protocol", *columns)
    sizes = {f"{name} objects": values for name, values in scores.by_size.items()}
    for section in (scores.per_class, sizes, {"all classes": vars(scores)}):
        for name, values in section.items():
            table.add_row(name, *(f"{values[key]:.4f}" for key in METRICS if key in values))
        table.add_section()
    Console(markup=False, emoji=False, highlight=False).print(table)
