"""The compact inverted block (Wang et al., YOLOv10, 2024)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nadirlab.models.blocks.block import Block
from nadirlab.models.blocks.conv import Conv, depthwise


class LargeKernel(Block):
    """A depthwise 7×7 beside a depthwise 3×3, which fold into one 7×7."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = depthwise(channels, 7, linear=True)
        self.conv1: Conv | None = depthwise(channels, 3, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.conv(x) if self.conv1 is None else self.conv(x) + self.conv1(x))

    @torch.no_grad()
    def fold_norms(self) -> None:
        if self.conv1 is None:
            return
        self.conv.fold_norms()
        self.conv1.fold_norms()
        large, small = self.conv.conv, self.conv1.conv
        assert large.bias is not None and small.bias is not None
        large.weight.add_(F.pad(small.weight, (2, 2, 2, 2)))
        large.bias.add_(small.bias)
        self.conv1 = None


class CIB(Block):
    def __init__(self, channels: int, large_kernel: bool = False) -> None:
        super().__init__()
        wide = 2 * channels
        self.cv1 = nn.Sequential(
            depthwise(channels),
            Conv(channels, wide),
            LargeKernel(wide) if large_kernel else depthwise(wide),
            Conv(wide, channels),
            depthwise(channels),
        )
        self.after = nn.Sequential()

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.after(self.cv1(x))
        return x + y
