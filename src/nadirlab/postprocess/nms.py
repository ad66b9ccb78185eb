"""Non-maximum suppression, plain (Eq. 10 of K-CBST YOLO) and smooth (Eq. 11 to 14), in one loop."""

import heapq
import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from nadirlab.errors import UserError
from nadirlab.postprocess.topk import TopK
from nadirlab.types import Detections, Floats, Ints


@dataclass(frozen=True)
class Nms(TopK):
    """Within each class, a box removes the weaker ones that overlap it by `iou` or more."""

    iou: float = 0.5
    candidates: int = 30000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_fractions("iou")
        self._require_counts("candidates")
        if self.iou == 0:
            raise UserError("postprocess.iou is 0, which any two boxes reach; use, say, 0.5.")

    def __call__(self, boxes: Floats, scores: Floats) -> Detections:
        found = self._best(boxes, scores, self.candidates)
        return self._suppress(found, found.labels, smooth=False)

    def _suppress(self, found: Detections, groups: Ints, smooth: bool) -> Detections:
        """Only boxes of one group compete."""
        ranks = np.lexsort((found.boxes[:, 0], groups))
        found = found[ranks]
        scores = found.scores.astype(np.float64)
        kept = _select(
            found.boxes.astype(np.float64), scores, groups[ranks], ranks,
            float(self.iou), float(self.min_score), self.max_detections, smooth,
        )  # fmt: skip
        return Detections(found.boxes, scores.astype(found.scores.dtype), found.labels)[kept]


@njit(cache=True, nogil=True)
def _select(
    boxes: Floats,
    scores: Floats,
    groups: Ints,
    ranks: Ints,
    threshold: float,
    floor: float,
    limit: int,
    smooth: bool,
) -> Ints:
    """Take the best box, lower its rivals' `scores` in place, and repeat. `ranks` break ties.

    Boxes come sorted by group and left edge, so that a box's rivals lie next to it.
    """
    queue = [(-scores[i], ranks[i], i) for i in range(len(scores))]
    heapq.heapify(queue)
    waiting = np.ones(len(scores), np.bool_)
    kept = np.empty(min(limit, len(scores)), np.int64)
    count = 0
    while queue and count < limit:
        queued, rank, best = heapq.heappop(queue)
        if not waiting[best]:
            continue
        if scores[best] < -queued:
            heapq.heappush(queue, (-scores[best], rank, best))
            continue
        waiting[best] = False
        kept[count] = best
        count += 1
        x0, y0, x1, y1 = boxes[best]
        # A box that starts further off than this cannot overlap enough.
        for step, reach in ((-1, (x1 - x0) / threshold), (1, x1 - x0)):
            i = best + step
            while 0 <= i < len(scores) and groups[i] == groups[best]:
                u0, v0, u1, v1 = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
                if abs(u0 - x0) > reach:
                    break
                shared = max(min(x1, u1) - max(x0, u0), 0) * max(min(y1, v1) - max(y0, v0), 0)
                union = (x1 - x0) * (y1 - y0) + (u1 - u0) * (v1 - v0) - shared
                if shared > 0 and shared / union >= threshold and waiting[i]:
                    distance = math.hypot(x0 + x1 - u0 - u1, y0 + y1 - v0 - v1) / 2
                    diagonal = math.hypot(max(x1, u1) - min(x0, u0), max(y1, v1) - min(y0, v0))
                    scores[i] *= distance / diagonal if smooth else 0.0
                    waiting[i] = scores[i] > 0 and scores[i] >= floor
                i += step
    return kept[:count]
