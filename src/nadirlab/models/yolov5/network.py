"""The backbone, the neck and the whole detector."""

import torch
from torch import Tensor, nn

from nadirlab.models.blocks.conv import Conv
from nadirlab.models.blocks.csp import C3
from nadirlab.models.blocks.sppf import SPPF
from nadirlab.models.detector import Detector, Stage, join_upsampled
from nadirlab.models.targets import Targets
from nadirlab.models.yolov5.anchors import fit_anchors
from nadirlab.models.yolov5.head import Head
from nadirlab.models.yolov5.loss import anchor_loss
from nadirlab.types import Floats

# The first layer's channels, which double at each stride, and the units in the shallowest stage.
SCALES = {"n": (16, 1), "s": (32, 1), "m": (48, 2), "l": (64, 3), "x": (80, 4)}


def _stage(inputs: int, outputs: int, repeats: int, stride: int, residual: bool = False) -> Stage:
    return Stage(C3(inputs, outputs, repeats, residual), inputs, outputs, stride)


class Backbone(nn.Module):
    def __init__(self, widths: list[int], depth: int) -> None:
        super().__init__()
        c1, c2, c3, c4, c5 = widths
        self.stem = Conv(3, c1, 6, stride=2)
        self.down2 = Conv(c1, c2, 3, stride=2)
        self.p2 = _stage(c2, c2, depth, 4, residual=True)
        self.down3 = Conv(c2, c3, 3, stride=2)
        self.p3 = _stage(c3, c3, 2 * depth, 8, residual=True)
        self.down4 = Conv(c3, c4, 3, stride=2)
        self.p4 = _stage(c4, c4, 3 * depth, 16, residual=True)
        self.down5 = Conv(c4, c5, 3, stride=2)
        self.p5 = _stage(c5, c5, depth, 32, residual=True)
        self.sppf = Stage(SPPF(c5), c5, c5, 32)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        p2 = self.p2(self.down2(self.stem(images)))
        p3 = self.p3(self.down3(p2))
        p4 = self.p4(self.down4(p3))
        return p3, p4, self.sppf(self.p5(self.down5(p4)))


class Neck(nn.Module):
    def __init__(self, widths: list[int], depth: int) -> None:
        super().__init__()
        c3, c4, c5 = widths
        self.lateral5 = Conv(c5, c4)
        self.top_down4 = _stage(2 * c4, c4, depth, 16)
        self.lateral4 = Conv(c4, c3)
        self.top_down3 = _stage(2 * c3, c3, depth, 8)
        self.down4 = Conv(c3, c3, 3, stride=2)
        self.bottom_up4 = _stage(2 * c3, c4, depth, 16)
        self.down5 = Conv(c4, c4, 3, stride=2)
        self.bottom_up5 = _stage(2 * c4, c5, depth, 32)

    def forward(self, p3: Tensor, p4: Tensor, p5: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        p5 = self.lateral5(p5)
        p4 = self.lateral4(self.top_down4(join_upsampled(p5, p4)))
        p3 = self.top_down3(join_upsampled(p4, p3))
        p4 = self.bottom_up4(torch.cat([self.down4(p3), p4], 1))
        return p3, p4, self.bottom_up5(torch.cat([self.down5(p4), p5], 1))


class YOLOv5(Detector):
    family = "yolov5"

    def __init__(self, scale: str, num_classes: int) -> None:
        super().__init__(scale, num_classes)
        width, depth = SCALES[scale]
        widths = [width * 2**level for level in range(5)]
        self.backbone = Backbone(widths, depth)
        self.neck = Neck(widths[2:], depth)
        self.head = Head(widths[2:], num_classes)

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.head(self.features(images)))

    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        return anchor_loss(raw, self.head.anchors, targets)

    def predict(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.head.decode(self.forward(images))

    def adapt(self, sizes: Floats, seed: int = 0) -> None:
        anchors = self.head.anchors.view(-1, 2).cpu().numpy()
        fitted = fit_anchors(sizes, anchors, seed)
        self.head.anchors.copy_(torch.from_numpy(fitted).view_as(self.head.anchors))
