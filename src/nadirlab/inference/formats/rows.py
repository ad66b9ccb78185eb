"""What every format's reader returns: detections as written, their names not yet looked up."""

import math
from array import array
from collections.abc import Sequence

import numpy as np

from nadirlab.errors import UserError
from nadirlab.types import Detections, Ints

MAX_MEBIBYTES = 4096  # of a file of detections: some 50 million rows of CSV


class Rows:
    """`images` and `classes` give each name's number and the place where it first stands."""

    def __init__(self) -> None:
        self.images: dict[str, tuple[int, str]] = {}
        self.classes: dict[str, tuple[int, str]] = {}
        self._numbers = array("d")
        self._reversed: list[str] = []

    def add(self, where: str, image: str, label: str, numbers: Sequence[float]) -> None:
        """`numbers` are score, xmin, ymin, xmax, ymax."""
        score, xmin, ymin, xmax, ymax = numbers
        if not math.isfinite(score + xmin + ymin + xmax + ymax):
            raise UserError(
                f"{where}: the score or box holds a NaN or an infinity. Correct or delete it."
            )
        if xmax < xmin or ymax < ymin:
            self._reversed.append(where)
        image_number = self.images.setdefault(image, (len(self.images), where))[0]
        label_number = self.classes.setdefault(label, (len(self.classes), where))[0]
        self._numbers.extend((image_number, label_number, *numbers))

    def arrays(self) -> tuple[Ints, Detections]:
        """Each detection's number in `images`, and the detections, labelled as in `classes`."""
        table = np.frombuffer(self._numbers).reshape(-1, 7)
        # Clipping leaves real detectors a few such boxes, which count as false. Many are a mix-up.
        if len(self._reversed) > 0.1 * len(table):
            raise UserError(
                f"{self._reversed[0]}: the box has a negative size, as {len(self._reversed):,} of "
                f"{len(table):,} do. CSV and Task 2 boxes are xmin, ymin, xmax, ymax; COCO's are "
                "x, y, width, height."
            )
        return table[:, 0].astype(np.int64), Detections.of(table[:, 3:], table[:, 2], table[:, 1])
