"""The K-Detector: adaptive K-Means, then smooth NMS within each cluster.

Section 3.3 of K-CBST YOLO, Remote Sensing 2024, 16(16), 2885, doi 10.3390/rs16162885.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nadirlab.boxes import centres
from nadirlab.postprocess.kmeans import fit_means, nearest
from nadirlab.postprocess.nms import Nms
from nadirlab.types import Detections, Floats, Ints


class Regions(NamedTuple):
    """A window's K-Means regions: each place belongs to the nearest of `means`."""

    points: Floats  # (N, 2) the centres of the candidates, the best first
    clusters: Ints  # (N,) indices into means
    means: Floats  # (k, 2)


@dataclass(frozen=True)
class KDetector(Nms):
    """A box lowers the scores of weaker ones that overlap it and share its class and cluster."""

    clustered: int = 2500  # the means are fitted to this many of the best candidates
    k_init: int = 1
    k_max: int = 2
    k_period: int = 50  # the paper's ΔT, in optimiser steps
    step: int | None = None  # None stands for the end of the schedule

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_counts("clustered", "k_init", "k_max", "k_period")

    @property
    def k(self) -> int:
        """Eq. 8. Once that reaches k_max, so does Eq. 9, rounded up to a whole number."""
        if self.step is None:
            return self.k_max
        return min(self.k_init + math.ceil(self.step / self.k_period) + 1, self.k_max)

    def __call__(self, boxes: Floats, scores: Floats) -> Detections:
        found = self._best(boxes, scores, self.candidates)
        groups = found.labels * self.k + self._cluster(found).clusters
        return self._suppress(found, groups, smooth=True)

    def regions(self, boxes: Floats, scores: Floats) -> Regions:
        """The clustering that a call with these arguments uses, for the paper's Figure 8."""
        return self._cluster(self._best(boxes, scores, self.candidates))

    def _cluster(self, found: Detections) -> Regions:
        points = centres(found.boxes.astype(np.float64))
        means = fit_means(points[: self.clustered], self.k)
        return Regions(points, nearest(points, means), means)
