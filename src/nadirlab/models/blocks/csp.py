"""Cross-stage partial blocks (Wang et al., CSPNet, 2020): YOLOv5's C3 and YOLOv10's C2f.

Children keep the names that they have in the official weight files.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from nadirlab.models.blocks.block import Block
from nadirlab.models.blocks.conv import Conv


class Bottleneck(Block):
    def __init__(self, channels: int, first_kernel: int, residual: bool) -> None:
        super().__init__()
        self.cv1 = Conv(channels, channels, first_kernel)
        self.cv2 = Conv(channels, channels, 3)
        self.after = nn.Sequential()
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.after(self.cv2(self.cv1(x)))
        return x + y if self.residual else y


class C3(Block):
    """Half of the channels pass through a chain of units, and half go round it."""

    def __init__(self, inputs: int, outputs: int, repeats: int, residual: bool) -> None:
        super().__init__()
        half = outputs // 2
        self.cv1 = Conv(inputs, half)
        self.cv2 = Conv(inputs, half)
        self.cv3 = Conv(2 * half, outputs)
        self.m = nn.Sequential(*(Bottleneck(half, 1, residual) for _ in range(repeats)))

    def forward(self, x: Tensor) -> Tensor:
        return self.cv3(torch.cat([self.m(self.cv1(x)), self.cv2(x)], 1))


class C2f(Block):
    """As C3, but every unit's output reaches the merge. `unit` builds one from its width."""

    def __init__(
        self, inputs: int, outputs: int, repeats: int, unit: Callable[[int], nn.Module]
    ) -> None:
        super().__init__()
        self.width = outputs // 2
        self.cv1 = Conv(inputs, 2 * self.width)
        self.cv2 = Conv((2 + repeats) * self.width, outputs)
        self.m = nn.Sequential(*(unit(self.width) for _ in range(repeats)))

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.cv1(x).split(self.width, 1))
        for unit in self.m:
            parts.append(unit(parts[-1]))
        return self.cv2(torch.cat(parts, 1))
