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

    def add_polygon(
        self, name: str, points: Sequence[float], line: int = 0, difficult: bool = False
    ) -> None:
        """Add an oriented object, given as (x1, y1, ..., x4, y4), and the box around it."""
        if len(points) != 8 or not math.isfinite(sum(points)):
            raise ValueError("a polygon is eight finite numbers")
        xs, ys = points[::2], points[1::2]
        self.add(name, (min(xs), min(ys), max(xs), max(ys)), line, difficult)
        self.polygons.extend(points)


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
    category_ids: dict[int, str] = field(default_factory=dict)  # COCO's, to class names

    def withhold_test(self) -> None:
        """Set the test list aside: it came without labels, which is not the same as empty."""
        self.private = self.lists.pop("test")
        files = {entry.file for entry in self.private}
        self.entries = [entry for entry in self.entries if entry.file not in files]
        self.problems = [problem for problem in self.problems if problem.file not in files]
        for entry in self.private:
            entry.labels = None
