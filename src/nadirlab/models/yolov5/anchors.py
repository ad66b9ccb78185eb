"""Fitting anchors to a dataset: k-means, then hill climbing."""

import numpy as np
from scipy.cluster.vq import kmeans

from nadirlab.types import Floats

MAX_RATIO = 4.0  # an anchor matches a box whose sides are within this factor of its own
GOOD_RECALL = 0.98
MIN_SIDE = 2.0
MAX_BOXES = 10_000  # a sample this large settles nine anchors, and bounds the time


def best_fit(sizes: Floats, anchors: Floats) -> Floats:
    """For each box, the ratio of its worse side to its best anchor's: 1 is a perfect fit."""
    widths, heights = (sizes[:, axis] / anchors[:, axis, None] for axis in (0, 1))
    worst = np.minimum(np.minimum(widths, heights), 1 / np.maximum(widths, heights))
    return np.asarray(worst.max(0))


def recall(sizes: Floats, anchors: Floats) -> float:
    """The share of boxes that some anchor matches."""
    return float((best_fit(sizes, anchors) > 1 / MAX_RATIO).mean())


def fit_anchors(sizes: Floats, anchors: Floats, seed: int) -> Floats:
    """(9, 2) anchors sorted by area, or the given ones unless new ones match more boxes."""
    random = np.random.default_rng(seed)
    sizes = np.asarray(sizes, np.float64).reshape(-1, 2)
    sizes = sizes[(sizes > 0).all(1)]
    sizes = (sizes * random.uniform(0.9, 1.1, (len(sizes), 1))).astype(np.float32)
    usable = random.permutation(sizes[(sizes >= MIN_SIDE).any(1)])[:MAX_BOXES]
    if not len(usable) or recall(sizes, anchors) > GOOD_RECALL:
        return anchors
    fitted = _climb(usable, _cluster(usable, len(anchors), random), random)
    if recall(sizes, fitted) <= recall(sizes, anchors):
        return anchors
    return fitted[np.argsort(fitted.prod(1))]


def _cluster(sizes: Floats, count: int, random: np.random.Generator) -> Floats:
    spread = sizes.std(0).clip(1e-3)
    centres, _ = kmeans(sizes / spread, min(count, len(sizes)), iter=30, rng=random)
    # Few distinct boxes give fewer centres; the climb pulls the repeats apart.
    return np.resize(centres * spread, (count, 2)).clip(MIN_SIDE).astype(np.float32)


def _climb(sizes: Floats, anchors: Floats, random: np.random.Generator) -> Floats:
    def fitness(anchors: Floats) -> float:
        fit = best_fit(sizes, anchors)
        return float((fit * (fit > 1 / MAX_RATIO)).mean())

    best = fitness(anchors)
    for _ in range(1000):
        mutates = random.random(anchors.shape) < 0.9
        factor = 1 + mutates * random.random() * 0.1 * random.standard_normal(anchors.shape)
        trial = (anchors * factor.clip(0.3, 3)).clip(MIN_SIDE).astype(np.float32)
        if (score := fitness(trial)) > best:
            anchors, best = trial, score
    return anchors
