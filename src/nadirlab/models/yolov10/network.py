"""The backbone, the neck and the whole detector."""

import copy
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from nadirlab.models.blocks.cib import CIB
from nadirlab.models.blocks.conv import Conv
from nadirlab.models.blocks.csp import Bottleneck, C2f
from nadirlab.models.blocks.psa import PSA
from nadirlab.models.blocks.scdown import SCDown
from nadirlab.models.blocks.sppf import SPPF
from nadirlab.models.detector import Detector, Stage, join_upsampled
from nadirlab.models.targets import Targets
from nadirlab.models.yolov10.head import Head, Maps, decode
from nadirlab.models.yolov10.loss import aligned_loss


class Scale(NamedTuple):
    widths: tuple[int, int, int, int, int]  # at strides 2 to 32
    depth: int  # units in the shallowest stage
    compact: tuple[str, ...]  # the stages whose units are CIBs
    large_kernel: bool = False

    def stage(self, name: str, inputs: int, outputs: int, residual: bool = False) -> Stage:
        unit: Callable[[int], nn.Module] = partial(Bottleneck, first_kernel=3, residual=residual)
        if name in self.compact:
            unit = partial(CIB, large_kernel=self.large_kernel)
        repeats = self.depth * (2 if name in ("p3", "p4") else 1)
        return Stage(C2f(inputs, outputs, repeats, unit), inputs, outputs, 2 ** int(name[-1]))


_DEEP = ("p5", "bottom_up4", "bottom_up5")
SCALES = {
    "n": Scale((16, 32, 64, 128, 256), 1, ("bottom_up5",), large_kernel=True),
    "s": Scale((32, 64, 128, 256, 512), 1, ("p5", "bottom_up5"), large_kernel=True),
    "m": Scale((48, 96, 192, 384, 576), 2, _DEEP),
    "b": Scale((64, 128, 256, 512, 512), 2, (*_DEEP, "top_down4")),
    "l": Scale((64, 128, 256, 512, 512), 3, (*_DEEP, "top_down4")),
    "x": Scale((80, 160, 320, 640, 640), 3, (*_DEEP, "top_down4", "p4")),
}


class Backbone(nn.Module):
    def __init__(self, scale: Scale) -> None:
        super().__init__()
        c1, c2, c3, c4, c5 = scale.widths
        self.stem = Conv(3, c1, 3, stride=2)
        self.down2 = Conv(c1, c2, 3, stride=2)
        self.p2 = scale.stage("p2", c2, c2, residual=True)
        self.down3 = Conv(c2, c3, 3, stride=2)
        self.p3 = scale.stage("p3", c3, c3, residual=True)
        self.down4 = SCDown(c3, c4)
        self.p4 = scale.stage("p4", c4, c4, residual=True)
        self.down5 = SCDown(c4, c5)
        self.p5 = scale.stage("p5", c5, c5, residual=True)
        self.sppf = Stage(SPPF(c5), c5, c5, 32)
        self.psa = Stage(PSA(c5), c5, c5, 32)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        p2 = self.p2(self.down2(self.stem(images)))
        p3 = self.p3(self.down3(p2))
        p4 = self.p4(self.down4(p3))
        return p3, p4, self.psa(self.sppf(self.p5(self.down5(p4))))


class Neck(nn.Module):
    def __init__(self, scale: Scale) -> None:
        super().__init__()
        c3, c4, c5 = scale.widths[2:]
        self.top_down4 = scale.stage("top_down4", c5 + c4, c4)
        self.top_down3 = scale.stage("top_down3", c4 + c3, c3)
        self.down4 = Conv(c3, c3, 3, stride=2)
        self.bottom_up4 = scale.stage("bottom_up4", c3 + c4, c4)
        self.down5 = SCDown(c4, c4)
        self.bottom_up5 = scale.stage("bottom_up5", c4 + c5, c5)

    def forward(self, p3: Tensor, p4: Tensor, p5: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        p4 = self.top_down4(join_upsampled(p5, p4))
        p3 = self.top_down3(join_upsampled(p4, p3))
        p4 = self.bottom_up4(torch.cat([self.down4(p3), p4], 1))
        return p3, p4, self.bottom_up5(torch.cat([self.down5(p4), p5], 1))


class YOLOv10(Detector):
    """The one-to-many head trains the features; the one-to-one head only reads them."""

    family = "yolov10"

    def __init__(self, scale: str, num_classes: int) -> None:
        super().__init__(scale, num_classes)
        self.backbone = Backbone(SCALES[scale])
        self.neck = Neck(SCALES[scale])
        self.one_to_one = Head(SCALES[scale].widths[2:], num_classes)
        self.one_to_many: Head | None = copy.deepcopy(self.one_to_one)

    def forward(self, images: Tensor) -> dict[str, Maps]:
        features = self.features(images)
        raw = {"one_to_one": self.one_to_one([level.detach() for level in features])}
        if self.one_to_many is not None:
            raw["one_to_many"] = self.one_to_many(features)
        return raw

    def loss(self, raw: dict[str, Maps], targets: Targets) -> dict[str, Tensor]:
        return aligned_loss([(raw["one_to_many"], 10), (raw["one_to_one"], 1)], targets)

    def predict(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return decode(self.one_to_one(self.features(images)))

    def fused(self) -> Self:
        fused = super().fused()
        fused.one_to_many = None
        return fused
