"""Spatial-channel decoupled downsampling (Wang et al., YOLOv10, 2024)."""

import torch
from torch import Tensor

from nadirlab.models.blocks.block import Block
from nadirlab.models.blocks.conv import Conv, depthwise


class SCDown(Block):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.cv1 = Conv(inputs, outputs)
        self.cv2 = depthwise(outputs, stride=2, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        x = self.cv1(x)
        if x.is_cpu and x.dtype == torch.bfloat16:
            # oneDNN has no fast bfloat16 gradient for it: a tenth of a nano model's step.
            with torch.autocast("cpu", enabled=False):
                return self.cv2(x.to(self.cv2.conv.weight.dtype)).bfloat16()
        return self.cv2(x)
