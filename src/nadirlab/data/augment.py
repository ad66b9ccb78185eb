"""Augmentation. Every random draw comes from the generator that is passed in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from nadirlab import boxes
from nadirlab.data.windows import PADDING
from nadirlab.types import Bools, Floats, Image, Ints

MIN_SIDE = 2  # pixels; a box that is cut or shrunk to less is ignored
MAX_ASPECT = 100
MIN_CROP = 256  # pixels; in less, the deepest map would be mostly border
_BEFORE = np.array([(1, 1), (0, 1), (1, 0), (0, 0)])  # a mosaic's parts that are left, and above


class Sample(NamedTuple):
    image: Image
    boxes: Floats
    labels: Ints
    ignored: Bools


@dataclass(frozen=True)
class Augmentation:
    mosaic: float = 0.0  # chance that four windows are joined
    focus: float = 0.0  # chance that a mosaic shows an object of each window, not its corner
    scale: float = 0.0  # the zoom is uniform in 1 ± scale
    translate: float = 0.0  # as a share of the side
    hsv: Sequence[float] = (0.0, 0.0, 0.0)  # largest relative change of each
    flip: float = 0.0  # chance of a horizontal flip
    quarter_turns: bool = False  # with flip = 0.5, all eight orientations are equally likely
    min_visible: float = 0.1  # an object with no more than this share left in view is ignored
    crop: float = 1.0  # a sample's side as a share of the window's, at the same resolution

    def cropped(self, size: int) -> int:
        return min(max(32 * round(self.crop * size / 32), MIN_CROP), size)

    def __call__(self, parts: Sequence[Sample], size: int, rng: np.random.Generator) -> Sample:
        """One `size` × `size` sample from four windows, or from one, cropped if it is larger."""
        sample = self._arrange(parts, size, rng)
        if any(self.hsv):
            sample = sample._replace(image=_recolour(sample.image, self.hsv, rng))
        if self.quarter_turns and rng.random() < 0.5:
            sample = _transpose(sample)
        if self.quarter_turns and rng.random() < 0.5:
            sample = _flip(sample, axis=1)
        return _flip(sample, axis=0) if rng.random() < self.flip else sample

    def _arrange(self, parts: Sequence[Sample], size: int, rng: np.random.Generator) -> Sample:
        """Warp each part straight to its place, which spares the double-size canvas."""
        zoom = rng.uniform(1 - self.scale, 1 + self.scale)
        middle = size * (0.5 + rng.uniform(-self.translate, self.translate, 2))
        extents = np.array([part.image.shape[1::-1] for part in parts]) * zoom
        if len(parts) == 1 and max(parts[0].image.shape[:2]) > size:
            low, high = np.zeros((1, 2)), np.full((1, 2), size)
            origins: Floats = _focused(parts, zoom, extents, low, high, rng)
        elif len(parts) == 1:
            low, high = middle - size * zoom / 2, middle + size * zoom / 2
            origins = low[None]
        elif self.focus and rng.random() < self.focus:
            meeting = size * rng.uniform(0.3, 0.7, 2)
            low, high = np.where(_BEFORE, 0, meeting), np.where(_BEFORE, meeting, size)
            origins = _focused(parts, zoom, extents, low, high, rng)
        else:
            low, high = middle - size * zoom, middle + size * zoom
            origins = middle + zoom * size * rng.uniform(-0.5, 0.5, 2) - extents * _BEFORE
        starts = np.maximum(origins, low).round().clip(0, size).astype(int)
        ends = np.minimum(origins + extents, high).round().clip(0, size).astype(int)

        image = np.full((size, size, 3), PADDING, np.uint8)
        for part, origin, start, end in zip(parts, origins, starts, ends, strict=True):
            if (end > start).all():
                # OpenCV counts from pixel centres and boxes from pixel corners.
                x, y = origin - start + (zoom - 1) / 2
                image[start[1] : end[1], start[0] : end[0]] = cv2.warpAffine(
                    part.image,
                    np.array([[zoom, 0, x], [0, zoom, y]]),
                    (end - start).tolist(),
                    borderMode=cv2.BORDER_REPLICATE,
                )

        owner = np.repeat(np.arange(len(parts)), [len(part.labels) for part in parts])
        whole = np.concatenate([part.boxes for part in parts]) * zoom + np.tile(origins, 2)[owner]
        seen = whole.clip(np.tile(starts, 2)[owner], np.tile(ends, 2)[owner])
        sides, areas = boxes.sizes(seen), boxes.areas(seen)
        ignored = np.concatenate([part.ignored for part in parts])
        ignored |= areas <= self.min_visible * boxes.areas(whole)
        ignored |= (sides.min(1) <= MIN_SIDE) | (sides.max(1) >= MAX_ASPECT * sides.min(1))
        labels = np.concatenate([part.labels for part in parts])
        return Sample(image, seen[areas > 0], labels[areas > 0], ignored[areas > 0])


def _focused(
    parts: Sequence[Sample],
    zoom: float,
    extents: Floats,
    low: Floats,
    high: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Where each part goes, so that it fills its cell and shows one of its objects there."""
    chosen = np.tile(extents * rng.random((len(parts), 2)), 2)  # any point, for want of an object
    for i, part in enumerate(parts):
        if len(counted := part.boxes[~part.ignored]):
            chosen[i] = zoom * counted[rng.integers(len(counted))]
    first, last = low - chosen[:, :2], high - chosen[:, 2:]
    origins: Floats = first + (last - first) * rng.random((len(parts), 2))
    return origins.clip(np.minimum(low, high - extents), np.maximum(low, high - extents))


def _recolour(image: Image, limits: Sequence[float], rng: np.random.Generator) -> Image:
    levels = np.arange(256)[:, None] * (1 + rng.uniform(-1, 1, 3) * limits)
    levels[:, 0] %= 180  # OpenCV's hue is in degrees halved
    tables = np.ascontiguousarray(levels.clip(0, 255).T, np.uint8)
    planes = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2HSV))  # only one plane's LUT is vectorised
    changed = cv2.merge([cv2.LUT(*pair) for pair in zip(planes, tables, strict=True)])
    return np.asarray(cv2.cvtColor(changed, cv2.COLOR_HSV2RGB), np.uint8)


def _transpose(sample: Sample) -> Sample:
    image = np.asarray(cv2.transpose(sample.image), np.uint8)
    return sample._replace(image=image, boxes=sample.boxes[:, [1, 0, 3, 2]])


def _flip(sample: Sample, axis: int) -> Sample:
    """Mirror x (axis 0) or y (axis 1) of a square sample."""
    mirrored = sample.boxes.copy()
    mirrored[:, [axis, axis + 2]] = len(sample.image) - sample.boxes[:, [axis + 2, axis]]
    image = np.asarray(cv2.flip(sample.image, 1 - axis), np.uint8)
    return sample._replace(image=image, boxes=mirrored)
