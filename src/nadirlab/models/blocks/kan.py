"""Kolmogorov-Arnold convolution with cubic B-splines (Liu et al., 2024; YOLO-KRM, Eq. 2 to 6)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nadirlab.models.blocks.block import Block, require_odd
from nadirlab.models.blocks.conv import batch_norm, fold


def _offsets(x: Tensor, grid_size: int, grid_range: float) -> Tensor:
    """Signed distances to each basis function's centre, in knot steps and float32 or better."""
    count, dtype = grid_size + 3, torch.promote_types(x.dtype, torch.float32)
    centres = torch.arange(count, dtype=dtype, device=x.device) - (count - 1) / 2
    steps = x.to(dtype).permute(0, 2, 3, 1).contiguous() * (grid_size / (2 * grid_range))
    return steps[:, :, :, None] - centres[:, None]


class SplineBasis(torch.autograd.Function):
    """(B, C, H, W) to (B, bases × C, H, W), ordered basis by basis.

    At distance d from its centre a basis is (max(2 − d, 0)³ − 4 max(1 − d, 0)³) / 6. Autograd
    would keep several tensors of the output's size for that; this keeps only the input.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, grid_size: int, grid_range: float) -> Tensor:
        ctx.save_for_backward(x)
        ctx.grid = grid_size, grid_range
        outer = _offsets(x, grid_size, grid_range).abs_().neg_().add_(2).relu_()
        inner = (outer - 1).relu_()
        basis = outer.pow_(3).sub_(inner.pow_(3), alpha=4).mul_(1 / 6)
        return basis.to(x.dtype).flatten(3).permute(0, 3, 1, 2)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (x,) = ctx.saved_tensors
        grid_size, grid_range = ctx.grid
        offsets = _offsets(x, grid_size, grid_range)
        outer = offsets.abs().neg_().add_(2).relu_()
        inner = (outer - 1).relu_()
        slope = outer.mul_(outer).addcmul_(inner, inner, value=-4).mul_(offsets.sign_())
        total = slope.mul_(gradient.permute(0, 2, 3, 1).unflatten(3, (grid_size + 3, -1))).sum(3)
        return (total * (-grid_size / (4 * grid_range))).to(x.dtype).permute(0, 3, 1, 2), None, None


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
        values: Tensor = SplineBasis.apply(x, self.grid_size, self.grid_range)
        return values

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.norm(self.base(F.silu(x)) + self.spline(self.basis(x))))

    def fold_norms(self) -> None:
        self.norm = fold(self.norm, self.base, self.spline)
