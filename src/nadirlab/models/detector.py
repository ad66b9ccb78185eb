"""What both detector families offer."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nadirlab.models.blocks.block import Block
from nadirlab.models.targets import Targets
from nadirlab.types import Floats


class Stage(Block):
    """A block of the backbone or neck, and the slot after it."""

    def __init__(self, block: nn.Module, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.block = block
        self.after = nn.Sequential()
        self.inputs, self.outputs, self.stride = inputs, outputs, stride

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.after(self.block(x))
        return y


def join_upsampled(coarse: Tensor, fine: Tensor) -> Tensor:
    return torch.cat([F.interpolate(coarse, scale_factor=2.0), fine], 1)


class Detector(nn.Module, ABC):
    """Images are (B, 3, H, W) RGB from 0 to 1, with sides that are multiples of 32."""

    family: str
    backbone: nn.Module
    neck: nn.Module

    def __init__(self, scale: str, num_classes: int) -> None:
        super().__init__()
        self.scale, self.num_classes = scale, num_classes
        self.filled: dict[str, str] = {}  # a slot module's path, to "<name> at <place>"

    def features(self, images: Tensor) -> list[Tensor]:
        """The neck's maps, at strides 8, 16 and 32."""
        images = images.contiguous(memory_format=torch.channels_last)
        return list(self.neck(*self.backbone(images)))

    @abstractmethod
    def forward(self, images: Tensor) -> Any:
        """The heads' raw outputs, for `loss`."""

    @abstractmethod
    def loss(self, raw: Any, targets: Targets) -> dict[str, Tensor]:
        """Terms with their gains, times the batch size. Their sum is what training lowers."""

    @abstractmethod
    def predict(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Float32 boxes (B, N, 4), xyxy in input pixels, and scores (B, N, classes)."""

    def adapt(self, sizes: Floats, seed: int = 0) -> None:
        """Suit the head to the training set's (T, 2) box sizes, in input pixels."""

    def fused(self) -> Self:
        """A copy for inference only, with its batch norms folded."""
        fused = copy.deepcopy(self)
        for block in list(fused.modules()):
            if isinstance(block, Block):
                block.fold_norms()
        return fused.eval().requires_grad_(False)

    def stages(self) -> dict[str, Stage]:
        layers = [*self.backbone.named_children(), *self.neck.named_children()]
        return {name: layer for name, layer in layers if isinstance(layer, Stage)}
