"""An anchor-free head: each cell gives class logits and a distribution for each box side."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nadirlab.models.blocks.conv import Conv, depthwise
from nadirlab.models.cells import STRIDES, Grid, by_cell

BINS = 16


class Maps(NamedTuple):
    """One head's logits, a map a level."""

    sides: list[Tensor]  # (B, 4 × BINS, H, W): left, top, right, bottom
    classes: list[Tensor]  # (B, classes, H, W)


def _output(inputs: int, outputs: int, bias: float) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, 1)
    assert conv.bias is not None
    nn.init.constant_(conv.bias, bias)
    return conv


class Head(nn.Module):
    """`cv2` holds the box branches and `cv3` the class branches, as in the official files."""

    def __init__(self, widths: Sequence[int], num_classes: int) -> None:
        super().__init__()
        box, hidden = max(4 * BINS, widths[0] // 4), max(widths[0], min(num_classes, 100))
        self.cv2 = nn.ModuleList(
            nn.Sequential(Conv(width, box, 3), Conv(box, box, 3), _output(box, 4 * BINS, 1.0))
            for width in widths
        )
        self.cv3 = nn.ModuleList(
            nn.Sequential(
                nn.Sequential(depthwise(width), Conv(width, hidden)),
                nn.Sequential(depthwise(hidden), Conv(hidden, hidden)),
                _output(hidden, num_classes, math.log(5 / num_classes / (640 / stride) ** 2)),
            )
            for width, stride in zip(widths, STRIDES, strict=True)
        )

    def forward(self, features: list[Tensor]) -> Maps:
        return Maps(
            [branch(level) for branch, level in zip(self.cv2, features, strict=True)],
            [branch(level) for branch, level in zip(self.cv3, features, strict=True)],
        )


def distances(sides: Tensor) -> Tensor:
    """(..., 4 × BINS) logits as (..., 4) expected distances from the cell's centre, in strides."""
    chances = torch.unflatten(sides.float(), -1, (4, BINS)).softmax(-1)
    return (chances * torch.arange(BINS, dtype=chances.dtype, device=sides.device)).sum(-1)


def decode(maps: Maps) -> tuple[Tensor, Tensor]:
    centres, strides = Grid(maps.sides).centres().split(2, 1)
    before, beyond = (distances(by_cell(maps.sides)) * strides).split(2, 2)
    boxes = torch.cat([centres - before, centres + beyond], 2)
    return boxes, by_cell(maps.classes).float().sigmoid()
