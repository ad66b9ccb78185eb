"""One 1×1 convolution a level, with three anchors a cell."""

import math

import torch
from torch import Tensor, nn

from nadirlab.models.cells import STRIDES, Grid, by_cell

COCO_ANCHORS = (
    ((10, 13), (16, 30), (33, 23)),
    ((30, 61), (62, 45), (59, 119)),
    ((116, 90), (156, 198), (373, 326)),
)
PER_CELL = 3


def decode_boxes(logits: Tensor, centres: Tensor, strides: Tensor | int, anchors: Tensor) -> Tensor:
    """(..., 4) logits as xyxy boxes, in the units of the cells' centres and the anchors."""
    shift, growth = (2 * logits.sigmoid()).split(2, -1)
    middle, half = centres + (shift - 1) * strides, growth.square() * (anchors / 2)
    return torch.cat([middle - half, middle + half], -1)


class Head(nn.Module):
    """Channels run anchor by anchor: x, y, width, height, objectness, then the classes."""

    anchors: Tensor  # (levels, 3, 2) widths and heights in pixels

    def __init__(self, widths: list[int], num_classes: int) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.tensor(COCO_ANCHORS, dtype=torch.float32))
        self.m = nn.ModuleList()
        for width, stride in zip(widths, STRIDES, strict=True):
            conv = nn.Conv2d(width, PER_CELL * (5 + num_classes), 1)
            assert conv.bias is not None
            bias = conv.bias.detach().view(PER_CELL, -1)
            bias[:, 4] += math.log(8 / (640 / stride) ** 2)
            bias[:, 5:] += math.log(0.6 / (num_classes - 0.99999))
            self.m.append(conv)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [conv(level) for conv, level in zip(self.m, features, strict=True)]

    def decode(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        grid = Grid(maps)
        slots = by_cell(maps).float().unflatten(2, (PER_CELL, -1))
        centres, strides = grid.centres()[:, None].split(2, -1)
        anchors = [self.anchors[level].expand(n, -1, -1) for level, n in enumerate(grid.sizes)]
        boxes = decode_boxes(slots[..., :4], centres, strides, torch.cat(anchors))
        scores = slots[..., 4:5].sigmoid()
        if slots.shape[-1] > 6:  # a lone class has no class loss, so its logit means nothing
            scores = scores * slots[..., 5:].sigmoid()
        return boxes.flatten(1, 2), scores.flatten(1, 2)
