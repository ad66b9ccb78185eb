"""A picture of a scene with its detections."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from nadirlab.data.drawing import draw_boxes
from nadirlab.data.windows import PADDING, scaled
from nadirlab.types import Detections, Image, Window

LONGEST = 4096  # a larger scene is pictured at this size


class Preview:
    """Put together from the windows that the network sees, so that no scene is read twice."""

    def __init__(self, width: int, height: int) -> None:
        self._scale = min(LONGEST / max(width, height), 1)
        shape = scaled(height, self._scale), scaled(width, self._scale), 3
        self.image: Image = np.full(shape, PADDING, np.uint8)

    def add(self, window: Window, pixels: Image) -> None:
        x, y, width, height = window
        x0, y0, x1, y1 = (round(at * self._scale) for at in (x, y, x + width, y + height))
        if x0 < x1 and y0 < y1:
            shape = x1 - x0, y1 - y0
            self.image[y0:y1, x0:x1] = cv2.resize(pixels, shape, interpolation=cv2.INTER_AREA)

    def save(self, path: Path, found: Detections, classes: Sequence[str]) -> None:
        boxes = found.boxes * self._scale
        picture = draw_boxes(self.image, boxes, found.labels, classes, found.scores)
        path.parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(picture).save(path, "JPEG", quality=90, subsampling=0)
