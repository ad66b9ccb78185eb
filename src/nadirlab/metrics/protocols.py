"""The rules by which each benchmark's organisers turn detections into AP."""

from dataclasses import dataclass

import numpy as np

from nadirlab.errors import UserError
from nadirlab.types import Floats, Objects

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
# COCO's ranges of box area in pixels. Both ends belong to a range.
SIZES = {
    "all": (-np.inf, np.inf),
    "small": (-np.inf, 32.0**2),
    "medium": (32.0**2, 96.0**2),
    "large": (96.0**2, np.inf),
}


@dataclass(frozen=True, eq=False)
class Protocol:
    name: str
    # PASCAL's matching: sides are a pixel longer, IoU must exceed the threshold, and a detection
    # whose closest object is taken has no second choice.
    pascal: bool
    recalls: Floats  # where precision is sampled; with none, AP is the area under the curve
    whole_pixels: bool = False

    def truth_boxes(self, objects: Objects) -> Floats:
        """DOTA's evaluator truncates the labels as they are written, even past the image's edge."""
        if not self.whole_pixels:
            return objects.boxes
        if objects.polygons is None:
            return np.trunc(objects.boxes)
        corners = np.trunc(objects.polygons)
        return np.hstack([corners.min(axis=1), corners.max(axis=1)])


# Spelled as the reference programs spell them: their rounding errors decide exact recalls.
_ELEVEN_POINTS = np.arange(0.0, 1.1, 0.1)
PROTOCOLS = {
    "coco": Protocol("coco", pascal=False, recalls=np.linspace(0, 1, 101)),
    "voc": Protocol("voc", pascal=True, recalls=np.empty(0)),
    "voc07": Protocol("voc07", pascal=True, recalls=_ELEVEN_POINTS),
    "dota": Protocol("dota", pascal=True, recalls=_ELEVEN_POINTS, whole_pixels=True),
}


def find_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise UserError(f"There is no protocol {name!r}; use one of {', '.join(PROTOCOLS)}.")
    return PROTOCOLS[name]
