"""Receptive-field attention convolution (Zhang et al., 2023; YOLO-KRM, Eq. 9)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nadirlab.models.blocks.block import Block, require_odd
from nadirlab.models.blocks.conv import Conv, depthwise


class RFAConv(Block):
    """Each channel becomes k² features, one for each tap, which attention weighs.

    Features are ordered tap by tap. That turns the paper's grouped convolutions into a product
    and a depthwise convolution, and its k×k convolution of stride k over tiles into a 1×1.
    """

    def __init__(self, channels: int, kernel_size: int = 3) -> None:
        super().__init__()
        require_odd("kernel_size", kernel_size)
        self.kernel_size, self.taps = kernel_size, kernel_size**2
        # As PyTorch starts a 1×1 convolution with one input a group.
        self.attention = nn.Parameter(torch.empty(self.taps, channels).uniform_(-1, 1))
        self.features = depthwise(self.taps * channels, kernel_size, linear=True)
        self.merge = Conv(self.taps * channels, channels, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        pooled = F.avg_pool2d(x, self.kernel_size, stride=1, padding=self.kernel_size // 2)
        logits = pooled.permute(0, 2, 3, 1)[:, :, :, None] * self.attention.to(x.dtype)
        weights = logits.softmax(3, dtype=x.dtype).flatten(3).permute(0, 3, 1, 2)
        features = self.features(torch.cat([x] * self.taps, 1)).relu_()
        return self.merge(features * weights).relu_()
