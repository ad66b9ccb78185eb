"""Spatial-channel decoupled downsampling (Wang et al., YOLOv10, 2024)."""

from torch import Tensor

from nadirlab.models.blocks.block import Block
from nadirlab.models.blocks.conv import Conv, depthwise


class SCDown(Block):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.cv1 = Conv(inputs, outputs)
        self.cv2 = depthwise(outputs, stride=2, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.cv2(self.cv1(x))
