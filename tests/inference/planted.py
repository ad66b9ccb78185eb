"""Scenes with white patches at known places, and a stand-in network that finds them exactly."""

import numpy as np
from scipy import ndimage

from nadirlab.data.windows import Tiling
from nadirlab.inference.card import Card
from nadirlab.inference.model import assemble

TILING = Tiling(128, 128, 32)
BOXES = [[8, 8, 24, 40], [88, 40, 112, 56], [40, 100, 232, 140], [284, 184, 300, 200]]


class Spotter:
    """Stands in for a network: it boxes white patches, and imagines one thing in the padding."""

    def __init__(self, imagines=True):
        self.batches, self.imagines = [], imagines

    def __call__(self, images):
        self.batches.append(len(images))
        boxes, scores = np.zeros((len(images), 9, 4), "f4"), np.zeros((len(images), 9, 1), "f4")
        for i, image in enumerate(images):
            for j, (y, x) in enumerate(ndimage.find_objects(ndimage.label(image[..., 0] > 200)[0])):
                boxes[i, j], scores[i, j] = (x.start, y.start, x.stop, y.stop), 0.8
            if self.imagines and image[-1, -1, 0] == 114:
                boxes[i, -1], scores[i, -1] = np.array([-2, -2, 0, 0]) + len(image), 0.9
        return boxes, scores


def picture(boxes=BOXES, width=300, height=200):
    image = np.zeros((height, width, 3), np.uint8)
    for x0, y0, x1, y1 in boxes:
        image[y0:y1, x0:x1] = 255
    return image


def spotter(tiling=TILING, name="patch", **info):
    return assemble(Spotter(imagines=False), Card([name], tiling, {"name": "topk"}, 0, info))


def assert_found(boxes, expected=BOXES, within=0.01):
    np.testing.assert_allclose(sorted(np.asarray(boxes).tolist()), sorted(expected), atol=within)
