"""The records that everything else passes around.

Boxes are (xmin, ymin, xmax, ymax) in pixels, with the origin at the image's top left corner.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Image = NDArray[np.uint8]  # (height, width, 3), RGB
Selection = Ints | Bools | slice
# The headline fields of `Scores`, with their printed names.
METRICS = {"map50": "mAP50", "map50_95": "mAP50:95", "precision": "Precision", "recall": "Recall"}


@dataclass(frozen=True, eq=False)
class Objects:
    """The labelled objects of a scene or window."""

    boxes: Floats  # (N, 4)
    labels: Ints  # (N,) indices into the dataset's classes
    ignored: Bools  # (N,) difficult, crowd or cut: they count in neither loss nor score
    crowd: Bools  # (N,) the ignored boxes that hold many objects, as in COCO
    polygons: Floats | None = None  # (N, 4, 2) where the labels are oriented

    @classmethod
    def of(cls, boxes: ArrayLike = (), labels: ArrayLike = (), ignored: ArrayLike = False) -> Self:
        indices = np.asarray(labels, np.int64)
        flags = np.broadcast_to(np.asarray(ignored, bool), indices.shape).copy()
        corners = np.asarray(boxes, np.float64).reshape(-1, 4)
        return cls(corners, indices, flags, np.zeros_like(flags))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, keep: Selection) -> "Objects":
        polygons = None if self.polygons is None else self.polygons[keep]
        return Objects(
            self.boxes[keep], self.labels[keep], self.ignored[keep], self.crowd[keep], polygons
        )


@dataclass(frozen=True, eq=False)
class Detections:
    """What a detector found in a scene or window."""

    boxes: Floats  # (N, 4)
    scores: Floats  # (N,)
    labels: Ints  # (N,)

    @classmethod
    def of(cls, boxes: ArrayLike = (), scores: ArrayLike = (), labels: ArrayLike = ()) -> Self:
        corners = np.asarray(boxes, np.float64).reshape(-1, 4)
        return cls(corners, np.asarray(scores, np.float64), np.asarray(labels, np.int64))

    @classmethod
    def join(cls, parts: Sequence["Detections"]) -> Self:
        if not parts:
            return cls.of()
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.labels for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, keep: Selection) -> "Detections":
        return Detections(self.boxes[keep], self.scores[keep], self.labels[keep])


@dataclass(frozen=True, eq=False)
class Scene:
    """One image of any size, with its labels."""

    name: str  # the file's stem, unique within a split
    path: Path
    width: int
    height: int
    objects: Objects
    digest: str = ""  # of the image file's bytes


class Window(NamedTuple):
    """A rectangle of whole pixels that lies inside its scene."""

    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Problem:
    """Something found wrong with a dataset, and what was done about it."""

    kind: str  # "leak" marks an image that is in two splits
    file: str
    message: str


@dataclass(frozen=True, eq=False)
class Dataset:
    """Checked, repaired scenes. Train on `train`, choose on `val`, report on `test`."""

    name: str
    classes: tuple[str, ...]
    splits: dict[str, list[Scene]]
    origins: dict[str, str]  # what each split truly is, for captions: "10% of trainval"
    fingerprint: str  # of classes, splits, labels and image bytes; paths play no part
    problems: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class Scores:
    """Fractions from 0 to 1. Precision and recall are taken at the best mean F1."""

    protocol: str
    map50: float
    map50_95: float
    precision: float
    recall: float
    per_class: dict[str, dict[str, float]]  # the four above, for classes that have objects
    by_size: dict[str, dict[str, float]] = field(default_factory=dict)
