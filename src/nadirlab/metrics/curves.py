"""Precision and recall from matches, with each scene counted any number of times.

A curve has a point only after the last of several equal scores. No threshold could part them,
and so no result depends on the order of scenes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from nadirlab.metrics.matching import HIT, MISS, Matches
from nadirlab.types import Bools, Floats, Ints


class OperatingPoint(NamedTuple):
    min_score: float
    precision: Floats  # (classes,), NaN for a class without objects
    recall: Floats


def average_precision(
    matches: Matches, recalls: Floats, weights: Ints, size: int = 0, thresholds: int | None = None
) -> Floats:
    """(R, scenes) weights -> (R, thresholds) AP; NaN where the class has no object."""
    return _average_precision(
        matches.scores, matches.scenes, matches.in_range[size], matches.near,
        matches.outcomes[size, :thresholds], matches.object_scenes[matches.counted[size]],
        weights, recalls,
    )  # fmt: skip


def precision_recall(matches: Matches, floors: Floats, weights: Ints) -> tuple[Floats, Floats]:
    """At IoU 0.5, of the detections that score at least each of `floors`."""
    objects = weights[matches.object_scenes[matches.counted[0]]].sum()
    if not objects:
        return np.full(len(floors), np.nan), np.full(len(floors), np.nan)
    outcomes, counts = matches.outcomes_at_50(), weights[matches.scenes]
    kept = np.searchsorted(-matches.scores, -floors, side="right")
    hits, misses = (np.r_[0, np.cumsum(counts * (outcomes == kind))][kept] for kind in (HIT, MISS))
    return hits / np.maximum(hits + misses, 1), hits / objects


def best_f1(matches: Sequence[Matches], weights: Ints) -> OperatingPoint:
    """The one score floor that gives the highest mean F1 over classes; the highest, of equals."""
    hits = [part.scores[part.near[part.outcomes[0, 0] == HIT]] for part in matches]
    floors = np.unique(np.concatenate(hits))[::-1]
    if not len(floors):
        floors = np.zeros(1)
    curves = np.array([precision_recall(part, floors, weights) for part in matches])
    precision, recall = curves[:, 0], curves[:, 1]
    best = np.nansum(precision * recall / np.maximum(precision + recall, 1e-12), axis=0).argmax()
    return OperatingPoint(float(floors[best]), precision[:, best], recall[:, best])


@njit(cache=True, nogil=True)
def _average_precision(
    scores: Floats,
    scenes: Ints,
    in_range: Bools,
    near: Ints,
    outcomes: Ints,
    object_scenes: Ints,
    weights: Ints,
    recalls: Floats,
) -> Floats:
    result = np.full((len(weights), len(outcomes)), np.nan)
    stray = in_range.copy()
    stray[near] = False
    stray_scenes, near_scenes, near_scores = scenes[stray], scenes[near], scores[near]
    strays_ahead = np.searchsorted(-scores[stray], -near_scores, side="right")
    strays = np.empty(len(near), np.int64)
    hits_at, precision_at = np.empty(len(near), np.int64), np.empty(len(near))
    for r in range(len(weights)):
        weight = weights[r]
        objects = weight[object_scenes].sum()
        if objects == 0:
            continue
        total, done = 0, 0
        for m in range(len(near)):
            for i in range(done, strays_ahead[m]):
                total += weight[stray_scenes[i]]
            strays[m], done = total, strays_ahead[m]
        for t in range(len(outcomes)):
            hits, misses, points, last = 0, 0, 0, 0
            for m in range(len(near)):
                hits += weight[near_scenes[m]] * (outcomes[t, m] == HIT)
                misses += weight[near_scenes[m]] * (outcomes[t, m] == MISS)
                if hits > last and (m + 1 == len(near) or near_scores[m + 1] < near_scores[m]):
                    hits_at[points], precision_at[points] = hits, hits / (hits + misses + strays[m])
                    points, last = points + 1, hits
            result[r, t] = _integrate(hits_at[:points], precision_at[:points], objects, recalls)
    return result


@njit(cache=True, nogil=True)
def _integrate(hits: Ints, precision: Floats, objects: int, recalls: Floats) -> float:
    """Each recall is credited with the best precision at that recall or a higher one."""
    area = 0.0
    for i in range(len(hits) - 1, -1, -1):
        if i + 1 < len(hits):
            precision[i] = max(precision[i], precision[i + 1])
        area += precision[i] * (hits[i] - (hits[i - 1] if i else 0))
    if not len(recalls):
        return area / objects
    reached = np.searchsorted(hits / objects, recalls)
    return float(precision[reached[reached < len(hits)]].sum() / len(recalls))
