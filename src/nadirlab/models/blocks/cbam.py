"""Convolutional block attention (Woo et al., 2018; K-CBST, Eq. 1 to 7)."""

import torch
from torch import Tensor, nn

from nadirlab.models.blocks.block import Block, require_odd


class CBAM(Block):
    def __init__(self, channels: int, reduction: int = 16, kernel_size: int = 7) -> None:
        super().__init__()
        require_odd("kernel_size", kernel_size)
        hidden = max(channels // reduction, 1)
        self.reduce = nn.Linear(channels, hidden)
        self.expand = nn.Linear(hidden, channels)
        self.spatial = nn.Conv2d(2, 1, kernel_size, padding=kernel_size // 2)

    def forward(self, x: Tensor) -> Tensor:
        pooled = torch.stack([x.mean((2, 3)), x.amax((2, 3))], 1)  # Eq. 1 and 2
        gate = torch.sigmoid(self.expand(self.reduce(pooled).relu()).sum(1))  # Eq. 3
        x = x * gate[:, :, None, None]  # Eq. 4
        pooled = torch.stack([x.mean(1), x.amax(1)], 1)  # Eq. 5 and 6
        return x * torch.sigmoid(self.spatial(pooled))  # Eq. 7
