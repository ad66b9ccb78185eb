"""Box arithmetic on arrays whose last axis is (xmin, ymin, xmax, ymax)."""

import numpy as np

from nadirlab.types import Floats


def sizes(boxes: Floats) -> Floats:
    return boxes[..., 2:] - boxes[..., :2]


def areas(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def centres(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def clip(boxes: Floats, width: float, height: float) -> Floats:
    return np.clip(boxes, 0, np.array([width, height, width, height], boxes.dtype))


def shift(boxes: Floats, x: float, y: float) -> Floats:
    return boxes + np.array([x, y, x, y], boxes.dtype)
