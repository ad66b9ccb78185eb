"""The convolution, batch norm and SiLU unit that both detectors are made of."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nadirlab.models.blocks.block import Block


def batch_norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, eps=1e-3, momentum=0.03)


@torch.no_grad()
def fold(norm: nn.Module, first: nn.Conv2d, *others: nn.Conv2d) -> nn.Identity:
    """Move `norm` into the bias-free convolutions whose sum it follows; return its stand-in."""
    if isinstance(norm, nn.BatchNorm2d):
        assert norm.running_mean is not None and norm.running_var is not None
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        for conv in (first, *others):
            conv.weight.mul_(scale.view(-1, 1, 1, 1))
        first.bias = nn.Parameter(norm.bias - norm.running_mean * scale)
    return nn.Identity()


class Conv(Block):
    """`linear` leaves out the SiLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel_size: int = 1,
        stride: int = 1,
        groups: int = 1,
        linear: bool = False,
    ) -> None:
        super().__init__()
        padding = (kernel_size - 1) // 2
        self.conv = nn.Conv2d(
            inputs, outputs, kernel_size, stride, padding, groups=groups, bias=False
        )
        self.bn: nn.Module = batch_norm(outputs)
        self.linear = linear

    def forward(self, x: Tensor) -> Tensor:
        x = self.bn(self.conv(x))
        # In place only without autograd, which would have to copy the input first.
        return x if self.linear else F.silu(x, inplace=not x.requires_grad)

    def fold_norms(self) -> None:
        self.bn = fold(self.bn, self.conv)


def depthwise(channels: int, kernel_size: int = 3, stride: int = 1, linear: bool = False) -> Conv:
    return Conv(channels, channels, kernel_size, stride, groups=channels, linear=linear)
