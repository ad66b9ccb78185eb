"""Cutting a scene into the windows that a network sees."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from nadirlab import boxes
from nadirlab.errors import UserError
from nadirlab.types import Floats, Image, Objects, Window

PADDING = 114  # the grey that published YOLO weights were trained with
MIN_VISIBLE = 0.7  # DOTA's rule: an object with no more than this share in view is ignored


@dataclass(frozen=True)
class Tiling:
    """How scenes become network inputs of `size` × `size` pixels.

    With `window`, scenes are cut into squares of that side which share `overlap` pixels.
    Without, the whole scene is one window, scaled so that its longer side is `size`.
    """

    size: int
    window: int | None = None
    overlap: int = 200

    def __post_init__(self) -> None:
        if not isinstance(self.size, int) or self.size < 32 or self.size % 32:
            raise UserError(f"The image size is {self.size}; use a multiple of 32, such as 640.")
        whole = isinstance(self.window, int) and isinstance(self.overlap, int)
        if self.window is not None and not (whole and 0 <= self.overlap < self.window):
            raise UserError(
                f"Windows of {self.window} px cannot overlap by {self.overlap} px; use whole "
                "numbers, with an overlap from 0 to less than the window."
            )

    @classmethod
    def unscaled(cls, window: int | None, overlap: int) -> Self:
        """For tiles that keep the scene's resolution, where no network's size plays a part."""
        return cls(32, window, overlap)

    def scale(self, width: int, height: int) -> float:
        """Network pixels to one pixel of a scene of this size."""
        return self.size / (self.window or max(width, height))

    def windows(self, width: int, height: int) -> list[Window]:
        """Row by row; the last one in each direction is moved back to end at the edge."""
        side = self.window or max(width, height)
        step = side - self.overlap if self.window else side
        xs, ys = ([*range(0, end - side, step), max(end - side, 0)] for end in (width, height))
        return [Window(x, y, min(side, width), min(side, height)) for y in ys for x in xs]


def scaled(length: int, scale: float) -> int:
    """A side's length in pixels after `rescale`."""
    return max(round(length * scale), 1)


def rescale(image: Image, scale: float) -> Image:
    """Resample by `scale`, averaging when shrinking so that small objects do not alias."""
    height, width = image.shape[:2]
    shape = scaled(width, scale), scaled(height, scale)
    if shape == (width, height):
        return image
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, shape, interpolation=method), np.uint8)


def pad(image: Image, size: int) -> Image:
    """Fill out to a square on the right and below, which leaves coordinates as they are."""
    square = np.full((size, size, 3), PADDING, np.uint8)
    square[: image.shape[0], : image.shape[1]] = image
    return square


def crop(image: Image, window: Window) -> Image:
    return image[window.y : window.y + window.height, window.x : window.x + window.width]


def objects_in(objects: Objects, window: Window) -> Objects:
    """The objects that a window shows, clipped and in its coordinates; cut ones are ignored."""
    moved = boxes.shift(objects.boxes, -window.x, -window.y)
    clipped = boxes.clip(moved, window.width, window.height)
    visible = boxes.areas(clipped) / boxes.areas(moved)
    if objects.polygons is not None:
        for i in np.flatnonzero((visible > 0) & (visible < 1)):
            polygon = objects.polygons[i] - (window.x, window.y)
            whole, part = _part_within(polygon, moved[i]), _part_within(polygon, clipped[i])
            if _area(whole) > 0:
                visible[i] = _area(part) / _area(whole)
                if visible[i] > 0:
                    clipped[i] = *part.min(0), *part.max(0)
    ignored = objects.ignored | (visible <= MIN_VISIBLE)
    return Objects(clipped, objects.labels, ignored, objects.crowd)[visible > 0]


def _part_within(polygon: Floats, box: Floats) -> Floats:
    """Sutherland-Hodgman clipping, which unlike OpenCV's also takes concave labels."""
    points = list(polygon)
    for axis, limit, sign in ((0, box[0], 1), (1, box[1], 1), (0, box[2], -1), (1, box[3], -1)):
        kept = []
        for a, b in zip(points, points[1:] + points[:1], strict=True):
            depth_a, depth_b = sign * (a[axis] - limit), sign * (b[axis] - limit)
            if depth_a >= 0:
                kept.append(a)
            if depth_a * depth_b < 0:
                kept.append(a + (b - a) * depth_a / (depth_a - depth_b))
        points = kept
    return np.array(points, np.float64).reshape(-1, 2)


def _area(polygon: Floats) -> float:
    x, y = polygon.T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)
