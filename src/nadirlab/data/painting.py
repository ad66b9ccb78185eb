"""Painting an aerial-looking scene: fields, water, roads and clutter, then the objects.

Each class has its own colour and shape, and is drawn at any heading, so that it stays itself
under flips and turns.
"""

from collections.abc import Sequence
from typing import NamedTuple, SupportsInt

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from nadirlab.data.listing import Labels
from nadirlab.types import Floats, Image

Colour = tuple[int, int, int]


class Kind(NamedTuple):
    lengths: tuple[int, int]  # in pixels
    layers: Sequence[tuple[Colour, ArrayLike]]  # outlines of unit length; the first is the body
    ground: Colour  # what a group of them stands on


def _mirrored(*half: tuple[float, float]) -> Floats:
    return np.array([*half, *((x, -y) for x, y in reversed(half))])


def _oblong(left: float, right: float, half_width: float) -> Floats:
    return _mirrored((left, half_width), (right, half_width))


def _disc(radius: float) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    return np.stack([radius * np.cos(angles), radius * np.sin(angles)], 1)


_WATER, _ASPHALT = (38, 72, 98), (88, 88, 92)
_FIELDS = ((86, 112, 62), (112, 126, 74), (140, 128, 92), (120, 100, 74), (70, 96, 58))
_AIRFRAME = _mirrored(
    *((0.5, 0.03), (0.38, 0.1), (0.16, 0.1), (-0.06, 0.48), (-0.2, 0.48)),
    *((-0.12, 0.1), (-0.32, 0.08), (-0.42, 0.22), (-0.5, 0.22)),
)
_HULL = _mirrored((0.5, 0), (0.24, 0.19), (-0.5, 0.17))
_KINDS = {
    "airplane": Kind((28, 48), [((242, 244, 248), _AIRFRAME)], _ASPHALT),
    "ship": Kind(
        (26, 46), [((236, 96, 200), _HULL), ((110, 40, 96), _oblong(-0.36, -0.14, 0.1))], _WATER
    ),
    "storage tank": Kind(
        (16, 32), [((244, 206, 58), _disc(0.5)), ((170, 132, 30), _disc(0.16))], (126, 120, 108)
    ),
    "swimming pool": Kind(
        (22, 40),
        [((170, 236, 240), _oblong(-0.5, 0.5, 0.32)), ((30, 190, 240), _oblong(-0.43, 0.43, 0.25))],
        (96, 128, 72),
    ),
    "vehicle": Kind(
        (16, 24),
        [((226, 40, 36), _oblong(-0.5, 0.5, 0.29)), ((90, 24, 28), _oblong(0.12, 0.26, 0.22))],
        _ASPHALT,
    ),
}
CLASSES = tuple(_KINDS)


def paint_scene(rng: Generator, size: int) -> tuple[Image, Labels]:
    """A square scene with scattered objects and, half the time, a tight group of one class."""
    image, labels = _landscape(rng, size), Labels()
    for _ in range(max(round((size / 256) ** 2), 1)):
        if rng.random() < 0.5:
            _group(image, labels, rng)
        for _ in range(rng.integers(3, 9)):
            name = CLASSES[rng.integers(len(CLASSES))]
            length, heading = rng.uniform(*_KINDS[name].lengths), rng.uniform(0, 2 * np.pi)
            _place(image, labels, name, rng.uniform(16, size - 16, 2), length, heading, rng)
    grain = rng.integers(-5, 6, (size, size, 1))
    return np.clip(image * rng.uniform(0.88, 1.08) + grain, 0, 255).astype(np.uint8), labels


def _landscape(rng: Generator, size: int) -> Image:
    image = np.full((size, size, 3), _FIELDS[0], np.uint8)
    area, heading = (size / 256) ** 2, rng.uniform(0, np.pi)

    def scatter(count: SupportsInt, colour: Colour, outline: Floats, least: int, most: int) -> None:
        for _ in range(round(int(count) * area)):
            points = _moved(outline, rng.uniform(0, size, 2), rng.uniform(least, most), heading)
            _fill(image, points, colour + rng.normal(0, 5, 3))

    for colour in _FIELDS * 2:
        scatter(2, colour, _oblong(-0.5, 0.5, rng.uniform(0.2, 0.5)), 50, 130)
    scatter(rng.integers(2), _WATER, _disc(0.5) * rng.uniform(0.85, 1.15, (20, 1)), 70, 170)
    for turn in rng.integers(2, size=rng.integers(1, 4)):
        centre, course = rng.uniform(0, size, 2), heading + turn * np.pi / 2 + rng.normal(0, 0.1)
        for colour, width in ((_ASPHALT, rng.uniform(3, 6)), ((150, 150, 144), 0.2)):
            _fill(image, _moved(_oblong(-2 * size, 2 * size, width), centre, 1, course), colour)
    scatter(rng.integers(2, 7), (132, 124, 120), _oblong(-0.5, 0.5, 0.35), 9, 24)  # roofs
    scatter(rng.integers(1, 5), (128, 92, 76), _oblong(-0.5, 0.5, 0.3), 9, 22)
    scatter(rng.integers(8, 30), (42, 70, 42), _disc(0.5), 5, 13)  # trees
    mottle = cv2.resize(rng.normal(0, 4, (size // 12, size // 12)), (size, size))
    return np.asarray(np.clip(image + mottle[..., None], 0, 255), np.uint8)


def _group(image: Image, labels: Labels, rng: Generator) -> None:
    """Rows of one class, as in a car park, a tank farm or a marina."""
    name = CLASSES[rng.integers(len(CLASSES))]
    shortest, longest = _KINDS[name].lengths
    length, heading = rng.uniform(shortest, (shortest + longest) / 2), rng.uniform(0, 2 * np.pi)
    step = np.ptp(_moved(_KINDS[name].layers[0][1], np.zeros(2), length, heading), axis=0) + 4
    shape = np.maximum(rng.uniform(60, min(125, len(image)), 2) // step, 1).astype(int)
    corner = rng.uniform(0, len(image) - shape * step)
    _fill(image, corner + shape * step * (_oblong(-0.55, 0.55, 0.55) + 0.5), _KINDS[name].ground)
    for cell in np.ndindex(*shape):
        if rng.random() < 0.85:
            _place(image, labels, name, corner + step * np.add(cell, 0.5), length, heading, rng)


def _place(
    image: Image,
    labels: Labels,
    name: str,
    centre: Floats,
    length: float,
    heading: float,
    rng: Generator,
) -> None:
    """Draw and label one object, unless it would leave the scene or touch another."""
    layers = [
        (colour, _moved(shape, centre, length, heading)) for colour, shape in _KINDS[name].layers
    ]
    body = layers[0][1]
    low, high = body.min(0) - 0.5, body.max(0) + 0.5  # smoothing widens a shape by half a pixel
    others = np.reshape(labels.boxes, (-1, 4))
    touching = ((others[:, :2] < high + 1) & (others[:, 2:] > low - 1)).all(1).any()
    if touching or low.min() < 0 or high.max() > len(image):
        return
    _fill(image, body + 1.2, (36, 40, 40))  # its shadow
    tint = rng.normal(0, 7, 3)
    for colour, points in layers:
        _fill(image, points, colour + tint)
    labels.add(name, np.round([*low, *high], 1).tolist())


def _moved(outline: ArrayLike, centre: Floats, length: float, heading: float) -> Floats:
    cos, sin = np.cos(heading), np.sin(heading)
    moved: Floats = np.asarray(outline) @ np.array([[cos, sin], [-sin, cos]]) * length + centre
    return moved


def _fill(image: Image, points: Floats, colour: ArrayLike) -> None:
    sixteenths = np.round((points - 0.5) * 16).astype(np.int32)  # OpenCV counts from pixel centres
    cv2.fillPoly(image, [sixteenths], np.clip(colour, 0, 255).tolist(), cv2.LINE_AA, shift=4)
