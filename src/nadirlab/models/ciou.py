"""Complete IoU (Zheng et al., 2020)."""

import math

import torch
from torch import Tensor

EPSILON = 1e-7


def ciou(first: Tensor, second: Tensor) -> Tensor:
    """Of xyxy boxes given coordinate first, as (4, ...), so that every step runs over rows."""
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    (w1, h1), (w2, h2) = first[2:] - first[:2], second[2:] - second[:2]
    shared_width, shared_height = (low[2:] - high[:2]).clamp(min=0)
    shared = shared_width * shared_height
    iou = shared / (w1 * h1 + w2 * h2 - shared + EPSILON)
    gap = first - second
    distance = (gap[:2] + gap[2:]).square().sum(0) / 4
    diagonal = (high[2:] - low[:2]).square().sum(0) + EPSILON
    angle = torch.atan(w2 / (h2 + EPSILON)) - torch.atan(w1 / (h1 + EPSILON))
    aspect = 4 / math.pi**2 * angle.square()
    weight = (aspect / (1 - iou + aspect + EPSILON)).detach()
    complete: Tensor = iou - distance / diagonal - weight * aspect
    return complete
