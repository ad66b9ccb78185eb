"""Mixed local channel attention (Wan et al., 2023; YOLO-KRM, section 3.2)."""

import torch
from torch import Tensor

from nadirlab.models.blocks.block import Block
from nadirlab.models.blocks.eca import channel_conv


def _averaging(inputs: int, outputs: int, like: Tensor) -> Tensor:
    """Adaptive average pooling along one axis, as an (outputs, inputs) matrix.

    Unlike the pooling layer, it exports to ONNX and has a deterministic backward on CUDA.
    """
    span = inputs * outputs
    starts = torch.arange(0, span, outputs, device=like.device)
    gap = starts - torch.arange(0, span, inputs, device=like.device)[:, None]
    overlaps = ((gap > -outputs) & (gap < inputs)).to(like.dtype)
    return overlaps / overlaps.sum(1, keepdim=True)


def _resize(x: Tensor, height: int, width: int) -> Tensor:
    """Adaptive average pooling of (batch, height, width, channels), to a smaller or larger map."""
    rows = _averaging(x.shape[1], height, x).expand(x.shape[0], -1, -1) @ x.flatten(2)
    rows = rows.reshape(-1, *x.shape[2:])
    cells = _averaging(x.shape[2], width, x).expand(rows.shape[0], -1, -1) @ rows
    return cells.view(-1, height, width, x.shape[3])


class MLCA(Block):
    def __init__(
        self,
        channels: int,
        local_size: int = 5,
        local_weight: float = 0.5,
        gamma: float = 2,
        b: float = 2,
    ) -> None:
        super().__init__()
        if local_size < 1 or not 0 <= local_weight <= 1:
            raise ValueError("local_size must be positive, and local_weight from 0 to 1")
        self.local_size, self.local_weight = local_size, local_weight
        self.mix_global = channel_conv(channels, gamma, b)
        self.mix_local = channel_conv(channels, gamma, b)

    def forward(self, x: Tensor) -> Tensor:
        batch, _, height, width = x.shape
        cells = _resize(x.permute(0, 2, 3, 1), self.local_size, self.local_size)
        whole = torch.sigmoid(self.mix_global(cells.mean((1, 2))[:, None]))[:, None]
        local = torch.sigmoid(self.mix_local(cells.reshape(batch, 1, -1))).view_as(cells)
        gate = self.local_weight * local + (1 - self.local_weight) * whole
        return x * _resize(gate, height, width).permute(0, 3, 1, 2)
