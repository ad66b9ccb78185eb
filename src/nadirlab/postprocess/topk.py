"""The best (box, class) pairs: YOLOv10's NMS-free output, and the first step of NMS."""

from dataclasses import dataclass

import numpy as np

from nadirlab.errors import UserError
from nadirlab.types import Detections, Floats


@dataclass(frozen=True)
class TopK:
    min_score: float = 0.001
    max_detections: int = 3000  # in one window

    def __post_init__(self) -> None:
        self._require_fractions("min_score")
        self._require_counts("max_detections")

    def __call__(self, boxes: Floats, scores: Floats) -> Detections:
        return self._best(boxes, scores, self.max_detections)

    def _best(self, boxes: Floats, scores: Floats, count: int) -> Detections:
        """Best first; equal scores keep the network's order. A box may come with many classes."""
        flat = scores.ravel()
        pairs = np.flatnonzero(flat >= self.min_score)
        if len(pairs) > count:
            passed = flat[pairs]
            pairs = pairs[passed >= np.partition(passed, -count)[-count]]
        pairs = pairs[np.argsort(-flat[pairs], kind="stable")[:count]]
        rows, labels = np.divmod(pairs, scores.shape[1])
        best = Detections(boxes[rows], flat[pairs], labels)
        return best[np.flatnonzero(np.isfinite(best.boxes).all(axis=1))]

    def _require_fractions(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if not isinstance(value, int | float) or not 0 <= value <= 1:
                raise UserError(f"{name} is {value!r}; use a number from 0 to 1.")

    def _require_counts(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if not isinstance(value, int) or value < 1:
                raise UserError(f"postprocess.{name} is {value!r}; use a whole number from 1 up.")
