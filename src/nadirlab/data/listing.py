"""What a reader returns: a dataset's files and labels as written, before any check or repair."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nadirlab.errors import UserError
from nadirlab.types import Problem


@dataclass
class Labels:
    """One image's objects, in plain lists so that they can be cached as JSON."""

    size: Sequence[int] | None = None  # the width and height that the file declares
    relative: bool = False  # coordinates are shares of the image's sides, as in YOLO
    names: list[str] = field(default_factory=list)
    boxes: list[float] = field(default_factory=list)  # four numbers an object
    polygons: list[float] = field(default_factory=list)  # eight numbers an object, or none at all
    lines: list[int] = field(default_factory=list)  # for messages; 0 where unknown
    difficult: list[bool] = field(default_factory=list)
    crowd: list[bool] = field(default_factory=list)

    def add(
        self,
        name: str,
        box: Sequence[float],
        line: int = 0,
        difficult: bool = False,
        crowd: bool = False,
    ) -> None:
        """Add a box given as (xmin, ymin, xmax, ymax). Raises ValueError for a NaN."""
        if len(box) != 4 or not math.isfinite(sum(box)):
            raise ValueError("a box is four finite numbers")
        self.names.append(name)
        self.boxes.extend(box)
        self.lines.append(line)
        self.difficult.append(difficult)
        self.crowd.append(crowd)


@dataclass(eq=False)
class Entry:
    """An image and its labels. Either may be missing; the checks say what follows from that."""

    name: str
    image: Path | None
    labels: Labels | UserError | None  # an error where the file is broken; None where there is none
    label_file: Path | None = None

    @property
    def file(self) -> str:
        return str(self.image or self.label_file or self.name)


@dataclass
class Listing:
    """Every entry of a dataset, and the lists that it comes with. Without lists, we split it."""

    classes: Sequence[str]
    entries: list[Entry]
    lists: dict[str, list[Entry]] = field(default_factory=dict)  # train, val, test
    lists_name: str = "the dataset's"  # for captions: "the official" test list
    trains_on_val: bool = False  # the custom is trainval to test
    private: list[Entry] = field(default_factory=list)  # test images whose labels are withheld
    problems: list[Problem] = field(default_factory=list)
    image_ids: dict[Entry, int | str] = field(default_factory=dict)  # COCO's
    category_ids: dict[int, int] = field(default_factory=dict)  # COCO's, to class indices
