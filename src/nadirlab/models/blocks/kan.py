"""Kolmogorov-Arnold convolution with cubic B-splines (Liu et al., 2024; YOLO-KRM, Eq. 2 to 6)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nadirlab.models.blocks.block import Block, require_odd
from nadirlab.models.blocks.conv import batch_norm, fold

PIECE = 2**17  # basis values that a CPU works on at once, so that they stay in its cache


def _offsets(x: Tensor, count: int, step: float) -> Tensor:
    """(N, C) to (N, count, C) signed distances to the bases' centres, in knot steps."""
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    centres = torch.arange(count, dtype=x.dtype, device=x.device) - (count - 1) / 2
    return (x / step)[:, None] - centres[:, None]


def _values(x: Tensor, count: int, step: float) -> Tensor:
    outer = _offsets(x, count, step).abs_().neg_().add_(2).relu_()
    inner = (outer - 1).relu_()
    return outer.pow_(3).sub_(inner.pow_(3), alpha=4).mul_(1 / 6).flatten(1).to(x.dtype)


def _gradient(x: Tensor, upstream: Tensor, count: int, step: float) -> Tensor:
    offsets = _offsets(x, count, step)
    outer = offsets.abs().neg_().add_(2).relu_()
    inner = (outer - 1).relu_()
    slopes = outer.mul_(outer).sub_(inner.mul_(inner), alpha=4).copysign_(offsets)
    return slopes.mul_(upstream.unflatten(1, (count, -1))).sum(1).mul_(-0.5 / step).to(x.dtype)


def _by_pixel(function: Callable[..., Tensor], width: int, *maps: Tensor) -> Tensor:
    """Apply a function of (pixels, channels) rows, giving a map of `width` channels."""
    batch, _, height, columns = maps[0].shape
    rows = [each.permute(0, 2, 3, 1).flatten(0, 2) for each in maps]
    tracing = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    if torch.compiler.is_compiling() or tracing or not rows[0].is_cpu:
        result = function(*rows)
    else:
        result = rows[0].new_empty(len(rows[0]), width)
        length = max(PIECE // max(width, rows[-1].shape[1]), 1)
        for piece, *inputs in zip(*(each.split(length) for each in (result, *rows)), strict=True):
            piece.copy_(function(*inputs))
    return result.view(batch, height, columns, width).permute(0, 3, 1, 2)


class SplineBasis(torch.autograd.Function):
    """(B, C, H, W) to (B, count × C, H, W), ordered basis by basis and computed in float32.

    At d knot steps from its centre a basis is (max(2 − d, 0)³ − 4 max(1 − d, 0)³) / 6. Autograd
    would keep several tensors of the output's size for that; this keeps only the input.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, count: int, step: float) -> Tensor:
        ctx.save_for_backward(x)
        ctx.count, ctx.step = count, step
        return _by_pixel(lambda rows: _values(rows, count, step), count * x.shape[1], x)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        (x,) = ctx.saved_tensors
        gradient = partial(_gradient, count=ctx.count, step=ctx.step)
        return _by_pixel(gradient, x.shape[1], x, upstream), None, None


class KANConv(Block):
    """Every connection is w · SiLU(x) plus a spline of x; batch norm and SiLU follow the sum.

    The splines have `grid_size` fixed intervals from −`grid_range` to `grid_range`.
    """

    def __init__(
        self, channels: int, kernel_size: int = 3, grid_size: int = 5, grid_range: float = 1.0
    ) -> None:
        super().__init__()
        require_odd("kernel_size", kernel_size)
        if grid_size < 1 or grid_range <= 0:
            raise ValueError("grid_size and grid_range must be positive")
        self.kernel_size, self.grid_size, self.grid_range = kernel_size, grid_size, grid_range
        expanded, padding = (grid_size + 3) * channels, kernel_size // 2
        self.base = nn.Conv2d(channels, channels, kernel_size, padding=padding, bias=False)
        self.spline = nn.Conv2d(expanded, channels, kernel_size, padding=padding, bias=False)
        self.norm: nn.Module = batch_norm(channels)

    def basis(self, x: Tensor) -> Tensor:
        step = 2 * self.grid_range / self.grid_size
        values: Tensor = SplineBasis.apply(x, self.grid_size + 3, step)
        return values

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.norm(self.base(F.silu(x)) + self.spline(self.basis(x))))

    def fold_norms(self) -> None:
        self.norm = fold(self.norm, self.base, self.spline)
