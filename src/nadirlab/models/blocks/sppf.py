"""Spatial pyramid pooling (He et al., 2015), as three pools in series."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nadirlab.models.blocks.block import Block
from nadirlab.models.blocks.conv import Conv


class SPPF(Block):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.cv1 = Conv(channels, channels // 2)
        self.cv2 = Conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.cv1(x)]
        for _ in range(3):
            maps.append(F.max_pool2d(maps[-1], 5, stride=1, padding=2))
        return self.cv2(torch.cat(maps, 1))
