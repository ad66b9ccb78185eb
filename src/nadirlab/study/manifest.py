"""`study.json`: which run and scoring stands behind each cell of a study's table."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from nadirlab.errors import UserError
from nadirlab.files import write_json
from nadirlab.study.runs import FORMAT, read_versioned


@dataclass(frozen=True)
class Cell:
    """One variant at one seed. Variants that differ only in post-processing share a run."""

    variant: str
    seed: int
    run: str  # the run's folder, relative to the study's
    scoring: str
    switches: list[str]  # the modules that are on, and the post-processor unless it is plain
    conditions: str  # a digest of data, splits, protocol and budget; only equals are paired


@dataclass(frozen=True)
class Manifest:
    name: str
    dataset: str  # "generated" for generated scenes
    classes: list[str]
    origins: dict[str, str]  # what each split truly is
    leaks: list[str]  # one message for each image that is in two splits
    protocol: str
    setup: dict[str, Any]  # for captions: model, scale, recipe, budget, epochs, image_size, weights
    reference: str
    metric: str
    cells: list[Cell]  # in the table's order
    # The paper's figures: {"source", "dataset", "setup", "scores": {variant: {metric: fraction}}}
    published: list[dict[str, Any]] = field(default_factory=list)
    fingerprints: dict[str, str] = field(default_factory=dict)  # of each split's labels
    notes: list[str] = field(default_factory=list)  # what a reader of the table must be told

    def save(self, study: Path) -> None:
        write_json(study / "study.json", {"format": FORMAT, **asdict(self)})

    @classmethod
    def load(cls, study: Path) -> Self:
        if not (study / "study.json").is_file():
            raise UserError(f"{study} holds no study.json; give the `output` folder of a study.")
        record = read_versioned(study / "study.json")
        del record["format"]
        return cls(**{**record, "cells": [Cell(**cell) for cell in record["cells"]]})
