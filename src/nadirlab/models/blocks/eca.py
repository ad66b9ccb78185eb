"""Efficient channel attention (Wang et al., 2020)."""

import math

import torch
from torch import Tensor, nn

from nadirlab.models.blocks.block import Block


def channel_conv(channels: int, gamma: float, b: float) -> nn.Conv1d:
    """A convolution along the channels, of the odd size that YOLO-KRM's Eq. 10 gives."""
    size = int((math.log2(channels) + b) / gamma) | 1
    return nn.Conv1d(1, 1, size, padding=size // 2, bias=False)


class ECA(Block):
    def __init__(self, channels: int, gamma: float = 2, b: float = 1) -> None:
        super().__init__()
        self.mix = channel_conv(channels, gamma, b)

    def forward(self, x: Tensor) -> Tensor:
        gate = torch.sigmoid(self.mix(x.mean((2, 3))[:, None]))
        return x * gate[:, 0, :, None, None]
