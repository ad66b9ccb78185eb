"""Partial self-attention (Wang et al., YOLOv10, 2024)."""

import torch
from torch import Tensor, nn

from nadirlab.models.blocks.block import Block
from nadirlab.models.blocks.conv import Conv, depthwise


class GlobalAttention(Block):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = channels // 64
        self.key_width = channels // self.heads // 2
        self.qkv = Conv(channels, 2 * channels, linear=True)
        self.proj = Conv(channels, channels, linear=True)
        self.pe = depthwise(channels, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        tokens = self.qkv(x).permute(0, 2, 3, 1).reshape(batch, height * width, self.heads, -1)
        widths = [self.key_width, self.key_width, 2 * self.key_width]
        query, key, value = tokens.transpose(1, 2).split(widths, -1)
        weights = (query * self.key_width**-0.5 @ key.transpose(2, 3)).softmax(-1)

        def as_map(heads: Tensor) -> Tensor:
            return heads.transpose(1, 2).reshape(batch, height, width, channels).permute(0, 3, 1, 2)

        return self.proj(as_map(weights @ value) + self.pe(as_map(value)))


class PSA(Block):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.width = channels // 2
        self.cv1 = Conv(channels, channels)
        self.cv2 = Conv(channels, channels)
        self.attn = GlobalAttention(self.width)
        self.ffn = nn.Sequential(
            Conv(self.width, channels), Conv(channels, self.width, linear=True)
        )

    def forward(self, x: Tensor) -> Tensor:
        bypass, x = self.cv1(x).split(self.width, 1)
        x = x + self.attn(x)
        return self.cv2(torch.cat([bypass, x + self.ffn(x)], 1))
