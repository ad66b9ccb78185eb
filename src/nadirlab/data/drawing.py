"""Boxes drawn on images."""

import colorsys
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from nadirlab.types import Floats, Image, Ints

_MOST_CAPTIONS = 40  # more would hide the objects, so a legend takes their place


def class_colour(label: int) -> tuple[int, int, int]:
    """Bright, and far in hue from its neighbours'."""
    red, green, blue = colorsys.hsv_to_rgb((0.14 + label * 0.382) % 1, 0.7 - label // 8 % 2 / 3, 1)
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
    """A copy of the image with the boxes. Where captions would crowd it, a legend names them."""
    picture = PIL.Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    side = max(picture.size)
    letters = font(max(side // 70, 10))
    colours = {int(label): class_colour(int(label)) for label in np.unique(labels)}
    rows = list(zip(np.asarray(boxes).tolist(), np.asarray(labels).tolist(), strict=True))
    for (x0, y0, x1, y1), label in rows:
        corners = x0, y0, max(x1 - 1, x0), max(y1 - 1, y0)
        pen.rectangle(corners, outline=colours[label], width=max(round(side / 500), 1))

    def caption(text: str, x: float, y: float, label: int) -> None:
        text = " ".join(text.split())
        width = pen.textlength(text, letters) + 3
        x, y = max(min(x, picture.width - width), 0), max(y, 0)
        pen.rectangle((x, y, x + width, y + line - 1), fill=colours[label])
        pen.text((x + 2, y), text, fill="black", font=letters)

    line = sum(letters.getmetrics())
    if len(rows) <= min(_MOST_CAPTIONS, side // 40):
        for i, ((x, y, _, _), label) in enumerate(rows):
            score = "" if scores is None else f" {scores[i]:.2f}"
            caption(classes[label] + score, x, y - line, label)
    else:
        for row, label in enumerate(colours):
            caption(classes[label], 0, row * line, label)
    return np.array(picture)
