"""Squeeze-and-excitation (Hu et al., 2018)."""

import torch
from torch import Tensor, nn

from nadirlab.models.blocks.block import Block


class SE(Block):
    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(channels // reduction, 1)
        self.reduce = nn.Linear(channels, hidden)
        self.expand = nn.Linear(hidden, channels)

    def forward(self, x: Tensor) -> Tensor:
        gate = torch.sigmoid(self.expand(self.reduce(x.mean((2, 3))).relu()))
        return x * gate[:, :, None, None]
