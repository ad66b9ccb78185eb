"""The one matcher: which detection found which object, at every IoU threshold and size range."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from nadirlab.boxes import areas
from nadirlab.metrics.protocols import IOU_THRESHOLDS, SIZES, Protocol
from nadirlab.types import Bools, Detections, Floats, Ints, Objects

MISS, HIT, IGNORED = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Matches:
    """One class's N detections over all scenes, the best first, and its G objects.

    Most detections are near no object and miss at every threshold, so outcomes are kept only
    for the M others.
    """

    rows: Ints  # (N,) indices into all scenes' detections, joined
    scores: Floats  # (N,)
    scenes: Ints  # (N,)
    in_range: Bools  # (sizes, N)
    near: Ints  # (M,) indices of the detections that overlap an object
    outcomes: Ints  # (sizes, thresholds, M)
    found: Ints  # (M,) the object that each hit at IoU 0.5, among all scenes' objects, or -1
    object_scenes: Ints  # (G,)
    counted: Bools  # (sizes, G) in the size range and not ignored

    def outcomes_at_50(self) -> Ints:
        """(N,) at IoU 0.5, over all sizes."""
        outcomes = np.full(len(self.scores), MISS, np.int8)
        outcomes[self.near] = self.outcomes[0, 0]
        return outcomes


def match(
    truth: Sequence[Objects], found: Sequence[Detections], num_classes: int, protocol: Protocol
) -> list[Matches]:
    """An entry a class. `truth` and `found` have an entry a scene."""
    if len(truth) != len(found):
        raise ValueError(f"{len(truth)} scenes have labels but {len(found)} have detections")
    parts = [*truth, Objects.of()]
    objects = Objects(
        np.concatenate([protocol.truth_boxes(part) for part in parts]),
        np.concatenate([part.labels for part in parts]),
        np.concatenate([part.ignored for part in parts]),
        np.concatenate([part.crowd for part in parts]),
    )
    detections = Detections.join(found)
    object_scenes, scenes = _scene_numbers(truth), _scene_numbers(found)
    matches = []
    for own, rows in zip(
        _by_class(objects.labels, num_classes),
        _by_class(detections.labels, num_classes),
        strict=True,
    ):
        own = own[np.lexsort((objects.boxes[own, 0], object_scenes[own]))]
        rows = rows[np.argsort(-detections.scores[rows], kind="stable")]
        boxes, targets = detections.boxes.take(rows, axis=0).astype(np.float64), objects[own]
        in_range = _in_range(boxes)
        counted = _in_range(targets.boxes) & ~targets.ignored & ~targets.crowd
        starts = np.searchsorted(object_scenes[own], np.arange(len(truth) + 1))
        near, outcomes, taken = _match_class(
            boxes, scenes[rows], in_range, targets.boxes, targets.crowd, counted, own,
            starts, IOU_THRESHOLDS, protocol.pascal,
        )  # fmt: skip
        scores = detections.scores[rows].astype(np.float64)
        outcomes = np.ascontiguousarray(outcomes.transpose(1, 2, 0))
        matches.append(
            Matches(
                rows, scores, scenes[rows], in_range, near, outcomes, taken,
                object_scenes[own], counted,
            )
        )  # fmt: skip
    return matches


def _scene_numbers(parts: Sequence[Objects] | Sequence[Detections]) -> Ints:
    return np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def _by_class(labels: Ints, num_classes: int) -> list[Ints]:
    counts = np.bincount(labels, minlength=num_classes)
    if len(counts) > num_classes:
        raise ValueError(f"label {labels.max()} is not one of {num_classes} classes")
    # NumPy sorts narrow integers in linear time.
    order = np.argsort(labels.astype(np.min_scalar_type(num_classes)), kind="stable")
    return list(np.split(order, np.cumsum(counts)[:-1]))


def _in_range(boxes: Floats) -> Bools:
    area = areas(boxes)
    return np.stack([(low <= area) & (area <= high) for low, high in SIZES.values()])


@njit(cache=True, nogil=True)
def _match_class(
    boxes: Floats,
    scenes: Ints,
    in_range: Bools,
    targets: Floats,
    crowd: Bools,
    counted: Bools,
    places: Ints,
    starts: Ints,
    thresholds: Floats,
    pascal: bool,
) -> tuple[Ints, Ints, Ints]:
    """Targets come sorted by scene and left edge; `starts` has each scene's first.

    `places` is their order in the labels, which settles equal IoUs as the reference programs do.
    """
    pixel = 1.0 if pascal else 0.0
    lefts, rightmost = targets[:, 0].copy(), targets[:, 2].copy()
    for scene in range(len(starts) - 1):
        for g in range(starts[scene] + 1, starts[scene + 1]):
            rightmost[g] = max(rightmost[g], rightmost[g - 1])
    taken = np.zeros((len(targets), len(counted), len(thresholds)), np.bool_)
    near, found = np.empty(len(boxes), np.int64), np.empty(len(boxes), np.int64)
    outcomes = np.empty((len(boxes), len(counted), len(thresholds)), np.int8)
    options, ious = np.empty(len(targets), np.int64), np.empty(len(targets))
    m = 0
    for d in range(len(boxes)):
        x0, y0, x1, y1 = boxes[d, 0], boxes[d, 1], boxes[d, 2] + pixel, boxes[d, 3] + pixel
        first, end = starts[scenes[d]], starts[scenes[d] + 1]
        if first == end:
            continue
        count = 0
        for g in range(first + int(np.searchsorted(lefts[first:end], x1)) - 1, first - 1, -1):
            if rightmost[g] + pixel <= x0:
                break
            u0, v0, u1, v1 = lefts[g], targets[g, 1], targets[g, 2] + pixel, targets[g, 3] + pixel
            shared = max(min(x1, u1) - max(x0, u0), 0) * max(min(y1, v1) - max(y0, v0), 0)
            area = (x1 - x0) * (y1 - y0)
            union = area if crowd[g] else area + (u1 - u0) * (v1 - v0) - shared
            if shared > 0 and shared / union >= thresholds[0]:
                options[count], ious[count] = g, shared / union
                count += 1
        if count == 0:
            continue
        for size in range(len(counted)):
            for t in range(len(thresholds)):
                best, best_key = -1, (False, 0.0, 0)
                for i in range(count):
                    g = options[i]
                    if pascal:
                        allowed = ious[i] > thresholds[t]
                        key = (not crowd[g], ious[i], -places[g])
                    else:
                        allowed = ious[i] >= thresholds[t] and (crowd[g] or not taken[g, size, t])
                        key = (counted[size, g], ious[i], places[g])
                    if allowed and key > best_key:
                        best, best_key = g, key
                if best < 0:
                    outcomes[m, size, t] = MISS if in_range[size, d] else IGNORED
                elif not counted[size, best]:
                    outcomes[m, size, t] = IGNORED
                else:
                    outcomes[m, size, t] = MISS if taken[best, size, t] else HIT
                if best >= 0:
                    taken[best, size, t] = True
                if size == 0 and t == 0:
                    found[m] = places[best] if outcomes[m, 0, 0] == HIT else -1
        near[m] = d
        m += 1
    return near[:m].copy(), outcomes[:m], found[:m].copy()
