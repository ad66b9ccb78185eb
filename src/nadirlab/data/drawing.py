"""Boxes drawn on images."""

import colorsys
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from nadirlab.types import Floats, Image, Ints

_MOST_CAPTIONS = 40  # more would hide the objects, so a legend takes their place


class _Caption(NamedTuple):
    text: str
    corners: tuple[float, float, float, float]
    colour: tuple[int, int, int]


def class_colour(label: int) -> tuple[int, int, int]:
    """Bright, and far in hue from its neighbours'."""
    hue = (0.14 + label * 0.382) % 1
    paler = 0.6 < hue < 0.78 or label // 8 % 2  # pure blue is too dark to carry black text
    red, green, blue = colorsys.hsv_to_rgb(hue, 0.45 if paler else 0.85, 1)
    return round(red * 255), round(green * 255), round(blue * 255)


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which covers far more scripts than Pillow's, found without importing it."""
    package = find_spec("matplotlib")
    assert package and package.origin
    folder = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf"
    return ImageFont.truetype(folder / "DejaVuSans.ttf", size)


def draw_boxes(
    image: Image, boxes: Floats, labels: Ints, classes: Sequence[str], scores: Floats | None = None
) -> Image:
    """A copy of the image with the boxes. Where captions would collide, a legend names them."""
    picture = PIL.Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    side = min(max(picture.size), 1400)  # objects do not grow with the scene
    letters = font(max(side // 70, 10))
    colours = {int(label): class_colour(int(label)) for label in np.unique(labels)}
    rows = list(zip(np.asarray(boxes).tolist(), np.asarray(labels).tolist(), strict=True))
    for (x0, y0, x1, y1), label in rows:
        corners = x0, y0, max(x1 - 1, x0), max(y1 - 1, y0)
        pen.rectangle(corners, outline=colours[label], width=max(round(side / 500), 1))

    line = sum(letters.getmetrics())

    def caption(text: str, x: float, y: float, label: int) -> _Caption:
        text = " ".join(text.split())
        width = pen.textlength(text, letters) + 3
        x, y = max(min(x, picture.width - width), 0), max(y, 0)
        return _Caption(text, (x, y, x + width, y + line - 1), colours[label])

    few = rows if len(rows) <= _MOST_CAPTIONS else []
    marks = [""] * len(few) if scores is None else [f"{score:.2f}" for score in scores[: len(few)]]
    spots = [
        (mark, x, y - line, label) for mark, ((x, y, *_), label) in zip(marks, few, strict=True)
    ]
    captions = [caption(f"{classes[label]} {mark}", x, y, label) for mark, x, y, label in spots]
    if len(_apart(captions)) < len(rows):
        legend = [caption(classes[label], 0, i * line, label) for i, label in enumerate(colours)]
        captions = _apart(legend + [caption(*spot) for spot in spots if spot[0]])
    for text, corners, colour in captions:
        pen.rectangle(corners, fill=colour)
        pen.text((corners[0] + 2, corners[1]), text, fill="black", font=letters)
    return np.array(picture)


def _apart(captions: list[_Caption]) -> list[_Caption]:
    """Those that cover no earlier one."""
    kept: list[_Caption] = []
    for caption in captions:
        x0, y0, x1, y1 = caption.corners
        if not any(x0 < c and a < x1 and y0 < d and b < y1 for _, (a, b, c, d), _ in kept):
            kept.append(caption)
    return kept
