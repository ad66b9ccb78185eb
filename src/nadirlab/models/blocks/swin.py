"""A plain and a shifted-window layer (Liu et al., Swin Transformer, 2021; K-CBST, section 3.2)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nadirlab.models.blocks.block import Block


class WindowAttention(nn.Module):
    """Self-attention within windows, on (batch, height, width, channels).

    A shift pads the top and left instead of rolling the map. That gives the same windows as
    the paper's roll and mask, and leaves one thing to mask: the padding.
    """

    offsets: Tensor

    def __init__(self, channels: int, heads: int, window: int, shift: int) -> None:
        super().__init__()
        self.heads, self.window, self.shift = heads, window, shift
        self.qkv = nn.Linear(channels, 3 * channels)
        self.proj = nn.Linear(channels, channels)
        self.position_bias = nn.Parameter(torch.empty(heads, (2 * window - 1) ** 2))
        nn.init.trunc_normal_(self.position_bias, std=0.02)
        token = torch.arange(window**2)
        dy, dx = (at[:, None] - at + window - 1 for at in (token // window, token % window))
        self.register_buffer("offsets", (dy * (2 * window - 1) + dx).flatten(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        batch, height, width, channels = x.shape
        (top, bottom), (left, right) = self._margins(height), self._margins(width)
        side, area = self.window, self.window**2
        rows, columns = (top + height + bottom) // side, (left + width + right) // side

        def windows(tokens: Tensor) -> Tensor:
            padded = F.pad(tokens, (0, 0, left, right, top, bottom))
            tiles = padded.reshape(-1, rows, side, columns, side * tokens.shape[-1])
            return tiles.transpose(2, 3).reshape(-1, area, tokens.shape[-1])

        by_head = windows(self.qkv(x)).unflatten(2, (3 * self.heads, -1)).transpose(1, 2)
        query, key, value = by_head.split(self.heads, 1)
        logits = query * query.shape[-1] ** -0.5 @ key.transpose(2, 3)
        bias = self.position_bias.index_select(1, self.offsets).view(-1, area, area)
        real = windows(bias.new_ones(1, height, width, 1)).view(-1, 1, 1, area)
        bias = bias + (real - 1) * 1e4  # finite, so that float16 and INT8 exports stay finite
        weights = (logits.unflatten(0, (batch, -1)) + bias).softmax(-1).flatten(0, 1)
        mixed = (weights @ value).transpose(1, 2).reshape(batch, rows, columns, side, -1)
        mixed = mixed.transpose(2, 3).reshape(batch, rows * side, columns * side, channels)
        y: Tensor = self.proj(mixed[:, top : top + height, left : left + width].contiguous())
        return y

    def _margins(self, length: int) -> tuple[int, int]:
        before = -self.shift % self.window if length > self.window else 0
        return before, -(before + length) % self.window


class SwinLayer(nn.Module):
    def __init__(self, channels: int, heads: int, window: int, shift: int, hidden: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(channels)
        self.attention = WindowAttention(channels, heads, window, shift)
        self.norm2 = nn.LayerNorm(channels)
        self.expand = nn.Linear(channels, hidden)
        self.reduce = nn.Linear(hidden, channels)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.add(x, self.attention(self.norm1(x)))
        y: Tensor = self.reduce(F.gelu(self.expand(self.norm2(x))))
        return x + y


class SwinPair(Block):
    """By default a head is 32 channels wide, or the next width that divides `channels`."""

    def __init__(
        self, channels: int, window: int = 7, heads: int | None = None, mlp_ratio: float = 4
    ) -> None:
        super().__init__()
        if heads is None:
            heads = max(n for n in range(1, max(channels // 32, 1) + 1) if channels % n == 0)
        if heads < 1 or channels % heads:
            raise ValueError(f"heads must divide the {channels} channels, and {heads} does not")
        if window < 2:
            raise ValueError(f"window must be at least 2, not {window}")
        hidden = round(channels * mlp_ratio)
        self.plain = SwinLayer(channels, heads, window, 0, hidden)
        self.shifted = SwinLayer(channels, heads, window, window // 2, hidden)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.shifted(self.plain(x.permute(0, 2, 3, 1).contiguous()))
        return y.permute(0, 3, 1, 2)
