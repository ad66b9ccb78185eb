"""From labels as written to boxes that lie inside their image and have an area."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from nadirlab import boxes
from nadirlab.data.images import Facts
from nadirlab.data.listing import Labels
from nadirlab.types import Floats, Ints, Objects, Problem

_MESSAGES = {
    "reversed": "had corners in the wrong order; swapped",
    "clipped": "reached past the image's edge; clipped",
    "dropped": "had no area inside the image; dropped",
}


def repair(
    written: Sequence[Labels], images: Sequence[Facts], files: Sequence[str], index: dict[str, int]
) -> tuple[list[Objects], list[Problem]]:
    """All scenes in one pass of array arithmetic, which is what keeps large datasets quick."""

    def column(name: str, dtype: type) -> Any:
        return np.fromiter(chain.from_iterable(getattr(one, name) for one in written), dtype)

    counts = [len(one.names) for one in written]
    starts = np.cumsum([0, *counts]).tolist()
    owners = np.repeat(np.arange(len(written)), counts)
    corners = column("boxes", np.float64).reshape(-1, 4)
    limits = np.array([image[:2] * 2 for image in images], np.float64).reshape(-1, 4)[owners]
    relative = np.array([one.relative for one in written], bool)[owners]
    corners[relative] *= limits[relative]

    problems = []
    for i, (one, image) in enumerate(zip(written, images, strict=True)):
        if one.size and tuple(one.size) != image[:2]:
            problems.append(
                _reconcile(corners[starts[i] : starts[i + 1]], one.size, image, files[i])
            )

    ordered = _ordered(corners)
    clipped = np.clip(ordered, 0, limits)
    keep = boxes.areas(clipped) > 0
    # Rounded YOLO coordinates overshoot by a hair, which is not worth a line in the audit.
    overshoot = np.abs(clipped - ordered).max(1, initial=0) > 0.05
    flags = (ordered != corners).any(1), overshoot & keep, ~keep
    lines = column("lines", np.int64)
    for kind, flag in zip(_MESSAGES, flags, strict=True):
        for i in np.unique(owners[flag]):
            span = slice(starts[i], starts[i + 1])
            message = f"{_boxes_at(lines[span][flag[span]])} {_MESSAGES[kind]}"
            problems.append(Problem(kind, files[i], message))

    labels = np.array([index[name] for one in written for name in one.names], np.int64)
    crowd = column("crowd", bool)
    every = Objects(clipped, labels, column("difficult", bool) | crowd, crowd)[keep]
    objects = []
    for i, (start, end) in enumerate(pairwise(np.searchsorted(owners[keep], range(len(starts))))):
        own = every[start:end]
        if written[i].polygons:
            polygons = np.reshape(written[i].polygons, (-1, 4, 2))[keep[starts[i] : starts[i + 1]]]
            own = Objects(own.boxes, own.labels, own.ignored, own.crowd, polygons)
        objects.append(own)
    return objects, problems


def _ordered(corners: Floats) -> Floats:
    first, second = corners[:, :2], corners[:, 2:]
    return np.hstack([np.minimum(first, second), np.maximum(first, second)])


def _reconcile(corners: Floats, declared: Sequence[int], image: Facts, file: str) -> Problem:
    """Explain a declared size that is not the image's, turning `corners` in place if need be."""
    width, height = declared
    stored = image.orientation > 4 and (height, width) == image[:2]
    if not stored or (corners > np.array([width, height] * 2) + 1).any():
        sizes = f"declares {width} × {height} px, but the image is {image.width} × {image.height}"
        return Problem("size", file, f"{sizes}; the image's size is used")
    corners[:] = corners[:, [1, 0, 3, 2]]
    if image.orientation in (6, 7):
        corners[:, [0, 2]] = image.width - corners[:, [2, 0]]
    if image.orientation in (7, 8):
        corners[:, [1, 3]] = image.height - corners[:, [3, 1]]
    message = "declares the image's size before its EXIF rotation; the boxes are turned with it"
    return Problem("turned", file, message)


def _boxes_at(lines: Ints) -> str:
    count = "1 box" if len(lines) == 1 else f"{len(lines)} boxes"
    shown = ", ".join(map(str, lines[:5])) + ", ..." * (len(lines) > 5)
    return f"{count} (line {shown})" if lines.all() else count
