"""Coordinate attention (Hou et al., 2021)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nadirlab.models.blocks.block import Block
from nadirlab.models.blocks.conv import Conv


class CoordinateAttention(Block):
    def __init__(self, channels: int, reduction: int = 32) -> None:
        super().__init__()
        hidden = max(channels // reduction, 8)
        self.reduce = Conv(channels, hidden, linear=True)
        self.rows = nn.Conv2d(hidden, channels, 1)
        self.columns = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        strips = torch.cat([x.mean(3), x.mean(2)], 2)[..., None]
        rows, columns = F.hardswish(self.reduce(strips)).split(list(x.shape[2:]), 2)
        x = x * torch.sigmoid(self.rows(rows))
        return x * torch.sigmoid(self.columns(columns)).transpose(2, 3)
