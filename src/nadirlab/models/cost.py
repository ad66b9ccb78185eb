"""What a detector costs to run."""

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from nadirlab.models.detector import Detector


def gflops(detector: Detector, size: int) -> float:
    """For inference on one image of `size` × `size`: fused, and without a training head."""
    return forward_gflops(detector.fused().cpu().float(), size)


def forward_gflops(network: nn.Module, size: int) -> float:
    """Twice the multiply-adds of convolutions and linear layers, in billions.

    Products of two activations, as in attention, are left out, as in the published figures.
    """
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, size, size))
    counts = counter.get_flop_counts()["Global"]
    aten = torch.ops.aten
    return float(sum(counts.get(kind, 0) for kind in (aten.convolution, aten.addmm, aten.mm))) / 1e9
