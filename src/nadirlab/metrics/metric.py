"""The protocols as a torchmetrics Metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from nadirlab.metrics.protocols import find_protocol
from nadirlab.metrics.scoring import score
from nadirlab.types import METRICS, Detections, Floats, Objects


class DetectionMetric(Metric):
    """mAP50, mAP50:95, precision and recall of whole scenes.

    Under DDP give each scene to exactly one rank; a rank may get none. States stay on the host.
    """

    is_differentiable = False
    higher_is_better = True
    full_state_update = False
    counts: list[Tensor]  # a scene: its detections, its objects
    found: list[Tensor]  # a detection: box, score, label
    truth: list[Tensor]  # an object: box, label, ignored, crowd

    def __init__(self, classes: Sequence[str], protocol: str, **kwargs: Any) -> None:
        super().__init__(**{"dist_sync_fn": _gather, **kwargs})
        self.classes, self.protocol = tuple(classes), find_protocol(protocol)
        for name in ("counts", "found", "truth"):
            self.add_state(name, default=[], dist_reduce_fx="cat")

    def update(self, found: Sequence[Detections], truth: Sequence[Objects]) -> None:
        for seen, objects in zip(found, truth, strict=True):
            boxes = self.protocol.truth_boxes(objects)
            self.counts.append(_flat([len(seen)], [len(objects)]))
            self.found.append(_flat(seen.boxes, seen.scores, seen.labels))
            self.truth.append(_flat(boxes, objects.labels, objects.ignored, objects.crowd))

    def compute(self) -> dict[str, Tensor]:
        ends = _rows(self.counts, 2).astype(np.int64).cumsum(axis=0)
        found = [
            Detections.of(rows[:, :4], rows[:, 4], rows[:, 5])
            for rows in np.split(_rows(self.found, 6), ends[:, 0])[:-1]
        ]
        truth = [
            Objects(rows[:, :4], rows[:, 4].astype(np.int64), rows[:, 5] > 0, rows[:, 6] > 0)
            for rows in np.split(_rows(self.truth, 7), ends[:, 1])[:-1]
        ]
        scores = score(truth, found, self.classes, self.protocol.name)
        return {name: torch.tensor(getattr(scores, name), dtype=torch.float64) for name in METRICS}


def _flat(*columns: Any) -> Tensor:
    return torch.from_numpy(np.column_stack(columns).astype(np.float64).ravel())


def _rows(state: list[Tensor] | Tensor, width: int) -> Floats:
    """A state is a list until it is synchronised, and one tensor after."""
    parts = [state] if isinstance(state, Tensor) else state
    return np.concatenate([np.empty(0), *(part.cpu().numpy() for part in parts)]).reshape(-1, width)


def _gather(state: Tensor, group: Any = None) -> list[Tensor]:
    """As objects: an empty rank's stand-in has another dtype, which all_gather cannot take."""
    gathered = [state] * torch.distributed.get_world_size(group)
    torch.distributed.all_gather_object(gathered, state.cpu(), group)
    return gathered
