"""The labelled objects of a batch, and their way to the device."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Targets(NamedTuple):
    """One row an object. These stay on the host, where reading them waits for no device."""

    images: Tensor  # (T,) int64 index into the batch
    boxes: Tensor  # (T, 4) float32 xyxy in input pixels
    labels: Tensor  # (T,) int64
    ignored: Tensor  # (T,) bool: neither a positive nor a negative

    def select(self, keep: Tensor) -> "Targets":
        return Targets(*(field[keep] for field in self))


def upload(values: Tensor | NDArray[Any], device: torch.device) -> Tensor:
    """Copy to `device` without waiting for the work that is queued there."""
    if isinstance(values, np.ndarray):
        values = torch.from_numpy(np.ascontiguousarray(values))
    if device.type == "cuda":
        return values.pin_memory().to(device, non_blocking=True)
    return values.to(device)
