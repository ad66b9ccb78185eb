"""K-Means over box centres, as section 3.3.1 of K-CBST YOLO describes it."""

import numpy as np
from numba import njit

from nadirlab.types import Floats, Ints

MAX_ROUNDS = 30


def fit_means(points: Floats, k: int) -> Floats:
    """(N, 2) points -> (k, 2) means, or as many as there are distinct points. Always the same."""
    points = np.ascontiguousarray(points, np.float64)
    distinct = np.unique(points.view(np.complex128))
    chosen = np.random.default_rng(0).choice(distinct, min(k, len(distinct)), replace=False)
    return _refine(points, np.stack([chosen.real, chosen.imag], axis=1))


@njit(cache=True, nogil=True)
def nearest(points: Floats, means: Floats) -> Ints:
    """The index of the mean that is closest to each point."""
    clusters = np.zeros(len(points), np.int64)
    for i in range(len(points)):
        least = np.inf
        for j in range(len(means)):
            distance = (points[i, 0] - means[j, 0]) ** 2 + (points[i, 1] - means[j, 1]) ** 2
            if distance < least:
                least, clusters[i] = distance, j
    return clusters


@njit(cache=True, nogil=True)
def _refine(points: Floats, means: Floats) -> Floats:
    for _ in range(MAX_ROUNDS):
        sums, counts = np.zeros_like(means), np.zeros(len(means))
        for i, cluster in enumerate(nearest(points, means)):
            sums[cluster, 0] += points[i, 0]
            sums[cluster, 1] += points[i, 1]
            counts[cluster] += 1
        moved = False
        for j in np.flatnonzero(counts):
            x, y = sums[j, 0] / counts[j], sums[j, 1] / counts[j]
            moved |= x != means[j, 0] or y != means[j, 1]
            means[j, 0], means[j, 1] = x, y
        if not moved:
            break
    return means
