"""Merging the detections of a scene's windows, so that a seam gives neither doubles nor losses.

A detection is one window's *view* of an object. A side of a view is *cut* where it reaches an edge
of its window that is no edge of the scene. Views of one window are never compared: the
post-processor has already judged them.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from nadirlab.boxes import sizes
from nadirlab.types import Bools, Detections, Floats, Ints, Window

SAME_IOU = 0.5
# The pieces of a long slanted object have boxes that agree only in part.
SAME_IOU_BOTH_CUT = 0.2
# A network's box for a cut object may stop this short of the edge: pixels, and a share of its side.
MARGIN, MARGIN_SHARE = 3.0, 0.05
_OUTWARDS = np.array([-1.0, -1.0, 1.0, 1.0])


def merge_windows(
    windows: Sequence[Window], found: Sequence[Detections], width: int, height: int
) -> Detections:
    """`found` has an entry a window, in the scene's pixels. The result has the best first."""
    views = Detections.join(found)
    if len(windows) < 2 or not len(views):
        return views
    frames = np.array([(w.x, w.y, w.x + w.width, w.y + w.height) for w in windows], np.float64)
    neighbours = KDTree(frames[:, :2]).query_pairs(
        sizes(frames).max(), p=np.inf, output_type="ndarray"
    )
    frames = np.where(frames * _OUTWARDS >= (0, 0, width, height), np.inf * _OUTWARDS, frames)
    homes = np.repeat(np.arange(len(windows)), [len(part) for part in found])
    groups = _same_objects(views, homes, frames, neighbours)

    order = np.lexsort((-views.scores, groups))
    views, homes = views[order], homes[order]
    _, starts, groups = np.unique(groups[order], return_index=True, return_inverse=True)
    extents, seen = _hulls(views.boxes, starts), _hulls(frames[homes], starts)
    merged = Detections(extents.copy(), views.scores[starts], views.labels[starts])
    # Where windows hold the whole object, the best of their views replaces the joined pieces.
    whole = np.flatnonzero(~_cut(extents[groups], frames[homes]).any(axis=1))
    owners, best = np.unique(groups[whole], return_index=True)
    merged.boxes[owners], merged.scores[owners] = (
        views.boxes[whole[best]],
        views.scores[whole[best]],
    )
    merged = merged[~_seen_better(extents, _cut(extents, seen), homes[starts], frames, neighbours)]
    return merged[np.argsort(-merged.scores, kind="stable")]


def _cut(boxes: Floats, frames: Floats) -> Bools:
    """(N, 4): the sides that come near the frame's edge, or pass it."""
    margins = np.tile(MARGIN + MARGIN_SHARE * sizes(boxes), 2)
    return np.asarray((frames - boxes) * _OUTWARDS < margins)


def _hulls(boxes: Floats, starts: Ints) -> Floats:
    lows, highs = boxes[:, :2], boxes[:, 2:]
    return np.hstack([np.minimum.reduceat(lows, starts), np.maximum.reduceat(highs, starts)])


def _seen_better(boxes: Floats, cut: Bools, homes: Ints, frames: Floats, neighbours: Ints) -> Bools:
    """The fragments that another window holds with fewer sides cut. That window's word stands."""
    better = np.zeros(len(boxes), bool)
    fragments = np.flatnonzero(cut.any(axis=1))
    fragments = fragments[np.argsort(homes[fragments])]
    by_home = np.split(fragments, np.searchsorted(homes[fragments], np.arange(1, len(frames))))
    for home, other in np.vstack([neighbours, neighbours[:, ::-1]]):
        if len(own := by_home[home]):
            inside = ((frames[other] - boxes[own]) * _OUTWARDS >= 0).all(axis=1)
            here, there = cut[own], _cut(boxes[own], frames[other])
            better[own] |= inside & (there <= here).all(axis=1) & (there < here).any(axis=1)
    return better


def _same_objects(views: Detections, homes: Ints, frames: Floats, neighbours: Ints) -> Ints:
    """A group number a view. A group has at most one view from each window."""
    cut = _cut(views.boxes, frames[homes])
    # Cut sides reach a pixel past the edge, so that pieces meet even where windows only touch.
    edges = frames[homes] + _OUTWARDS
    boxes, limits = np.where(cut, edges, views.boxes), np.where(cut, edges, np.inf * _OUTWARDS)
    uncut = np.asarray(~cut.any(axis=1))
    starts = np.searchsorted(homes, np.arange(len(frames) + 1))
    links, ious = _links(boxes, limits, views.labels, uncut, starts, frames, neighbours)
    # Overlap tells true neighbours apart; the scores keep a weak duplicate from taking the link.
    strength = ious**4 * np.sqrt(np.abs(views.scores[links].prod(axis=1)))
    order = np.lexsort((links[:, 1], links[:, 0], -strength, ~uncut[links].all(axis=1)))
    return _group(links[order], homes, uncut)


@njit(cache=True, nogil=True)
def _links(
    boxes: Floats,
    limits: Floats,
    labels: Ints,
    uncut: Bools,
    starts: Ints,
    frames: Floats,
    neighbours: Ints,
) -> tuple[Ints, Floats]:
    """The (L, 2) pairs of views that may be one object, and their IoU where both could see."""
    links = []
    ious = []
    for first, second in neighbours:
        others = _reaching(boxes, starts[second], starts[second + 1], frames[first])
        for a in _reaching(boxes, starts[first], starts[first + 1], frames[second]):
            for b in others:
                if labels[a] != labels[b]:
                    continue
                shared = _shared(boxes, a, boxes, b)
                if shared > 0:
                    union = _shared(boxes, a, limits, b) + _shared(boxes, b, limits, a) - shared
                    if shared / union >= (SAME_IOU if uncut[a] or uncut[b] else SAME_IOU_BOTH_CUT):
                        links.extend([a, b])
                        ious.append(shared / union)
    return np.array(links).reshape(-1, 2), np.array(ious)


@njit(cache=True, nogil=True)
def _reaching(boxes: Floats, start: int, end: int, frame: Floats) -> list[int]:
    frames = frame.reshape(1, 4)
    return [i for i in range(start, end) if _shared(boxes, i, frames, 0) > 0]


@njit(cache=True, nogil=True)
def _shared(these: Floats, a: int, those: Floats, b: int) -> float:
    width = min(these[a, 2], those[b, 2]) - max(these[a, 0], those[b, 0])
    height = min(these[a, 3], those[b, 3]) - max(these[a, 1], those[b, 1])
    return float(max(width, 0.0) * max(height, 0.0))


@njit(cache=True, nogil=True)
def _group(links: Ints, homes: Ints, uncut: Bools) -> Ints:
    """Follow the links in order, unless one would join what are known to be two objects."""
    groups = np.arange(len(homes))
    ring = np.arange(len(homes))  # each view's next in its group
    has_uncut = uncut.copy()
    for a, b in links:
        if has_uncut[groups[a]] and has_uncut[groups[b]] and not (uncut[a] and uncut[b]):
            continue
        if not _share_a_window(ring, homes, a, b):
            has_uncut[groups[a]] |= has_uncut[groups[b]]
            view = b
            while groups[view] != groups[a]:
                groups[view], view = groups[a], ring[view]
            ring[a], ring[b] = ring[b], ring[a]
    return groups


@njit(cache=True, nogil=True)
def _share_a_window(ring: Ints, homes: Ints, a: int, b: int) -> bool:
    """Whether the two views' groups do. It builds no list: there can be millions of links."""
    i, j = a, b
    while homes[i] != homes[j]:
        j = ring[j]
        if j == b:
            i = ring[i]
            if i == a:
                return False
    return True
