"""What a study's folder holds now, for one split."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from nadirlab.errors import UserError
from nadirlab.study.manifest import Cell, Manifest
from nadirlab.study.runs import Run
from nadirlab.types import Scores

# A report on `val` never holds a test score, so no table or plot can show one.
VISIBLE_SPLITS = {"val": ("val",), "test": ("val", "test")}


@dataclass(frozen=True, eq=False)
class Outcome:
    """A cell and its scores by split, of which it has none until it has finished."""

    cell: Cell
    run: Run
    splits: dict[str, Scores]


@dataclass(frozen=True)
class Results:
    manifest: Manifest
    split: str  # the one that is reported
    outcomes: list[Outcome]
    lacks_test: bool = False  # `test` was asked for, but the runs have only `val`

    @classmethod
    def load(cls, study: Path, split: str = "test") -> Self:
        if split not in VISIBLE_SPLITS:
            raise UserError(f"There is no report on split={split}; use val or test.")
        manifest = Manifest.load(study)
        outcomes = []
        for cell in manifest.cells:
            run = Run(study / cell.run)
            found = {name: run.scores(cell.scoring, name) for name in VISIBLE_SPLITS[split]}
            outcomes.append(Outcome(cell, run, {k: v for k, v in found.items() if v is not None}))
        scored = {name for outcome in outcomes for name in outcome.splits}
        lacks_test = split == "test" and scored == {"val"}
        return cls(manifest, "val" if lacks_test else split, outcomes, lacks_test)

    @cached_property
    def switches(self) -> dict[str, list[str]]:
        """By variant, in the table's order."""
        return {cell.variant: cell.switches for cell in self.manifest.cells}

    @property
    def variants(self) -> list[str]:
        return list(self.switches)

    @property
    def missing(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if self.split not in outcome.splits]

    def finished(self, variant: str) -> list[Outcome]:
        return [o for o in self.outcomes if o.cell.variant == variant and self.split in o.splits]

    def value(self, outcome: Outcome, metric: str) -> float:
        return float(getattr(outcome.splits[self.split], metric))

    def values(self, variant: str, metric: str) -> list[float]:
        return [self.value(outcome, metric) for outcome in self.finished(variant)]

    def blocks(self, variants: Collection[str]) -> list[dict[str, Outcome]]:
        """One for each seed at which all these variants finished under the same conditions."""
        blocks: dict[tuple[int, str], dict[str, Outcome]] = {}
        for variant in variants:
            for outcome in self.finished(variant):
                key = outcome.cell.seed, outcome.cell.conditions
                blocks.setdefault(key, {})[variant] = outcome
        return [blocks[key] for key in sorted(blocks) if len(blocks[key]) == len(variants)]
