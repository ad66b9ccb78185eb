"""Assignment by anchor shape, and the box, objectness and class losses."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nadirlab.models.cells import STRIDES, Grid, by_cell
from nadirlab.models.ciou import ciou
from nadirlab.models.targets import Targets, upload
from nadirlab.models.yolov5.anchors import MAX_RATIO
from nadirlab.models.yolov5.head import PER_CELL, decode_boxes
from nadirlab.types import Bools, Floats, Ints

LEVEL_WEIGHTS = (4.0, 1.0, 0.4)
BOX_GAIN, OBJECT_GAIN, CLASS_GAIN = 0.05, 1.0, 0.5


def anchor_loss(maps: list[Tensor], anchors: Tensor, targets: Targets) -> dict[str, Tensor]:
    """Every object is tried in 3 levels × 3 cells × 3 anchors, and a mask says which count.

    Shapes therefore depend on the number of objects alone, and the host never waits.
    """
    grid = Grid(maps)
    device, num_classes = grid.device, maps[0].shape[1] // PER_CELL - 5
    numbers, boxes, on_map = (upload(part, device) for part in _nearest_cells(grid, targets))
    ignored = upload(targets.ignored, device).view(-1, 1, 1, 1)
    matched = _matches(upload(targets.boxes, device), anchors)[:, :, None] & on_map[..., None]
    positive = matched & ~ignored  # (T, levels, cells, anchors)
    share = positive / positive.sum((0, 2, 3), keepdim=True).clamp(min=1)  # means within a level

    outputs = by_cell(maps).flatten(0, 1).unflatten(1, (PER_CELL, -1))
    chosen = outputs.index_select(0, numbers.flatten()).float().unflatten(0, numbers.shape)
    in_strides = torch.stack([anchors[level] / stride for level, stride in enumerate(STRIDES)])
    predicted = decode_boxes(chosen[..., :4], boxes.new_zeros(()), 1, in_strides[:, None])
    overlap = ciou(predicted.movedim(-1, 0), boxes[:, :, :, None].movedim(-1, 0))
    box = ((1 - overlap) * share).sum()

    labels = upload(targets.labels, device).view(-1, 1, 1, 1, 1)
    hot = (labels == torch.arange(num_classes, device=device)).float()
    errors = (F.softplus(chosen[..., 5:]) - chosen[..., 5:] * hot).mean(-1)
    classes = (errors * share).sum() * (num_classes > 1)

    slots = (numbers[..., None] * PER_CELL + torch.arange(PER_CELL, device=device)).flatten()

    def highest(values: Tensor) -> Tensor:
        empty = torch.zeros(outputs.shape[0] * PER_CELL, device=device)
        return empty.scatter_reduce_(0, slots, values.flatten().float(), "amax").view(-1, PER_CELL)

    logits = outputs[..., 4].float()
    errors = F.softplus(logits) - logits * highest(overlap.detach() * positive)
    if targets.ignored.any():
        negative = grid.background(targets)[:, None] * (1 - highest(matched & ignored))
        errors = errors * torch.maximum(negative, highest(positive))
    levels = errors.view(grid.batch, -1, PER_CELL).split(grid.sizes, 1)
    objectness = sum(w * level.mean() for w, level in zip(LEVEL_WEIGHTS, levels, strict=True))

    area = grid.sizes[0] * STRIDES[0] ** 2
    return {
        "box": box * (BOX_GAIN * grid.batch),
        "object": objectness * (OBJECT_GAIN * area / 640**2 * grid.batch),
        "class": classes * (CLASS_GAIN * num_classes / 80 * grid.batch),
    }


def _matches(boxes: Tensor, anchors: Tensor) -> Tensor:
    """(T, levels, anchors). An object that no anchor matches gets the nearest in shape."""
    ratio = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1e-3)[:, None, None] / anchors
    worst = torch.maximum(ratio, 1 / ratio).amax(3)
    return (worst < MAX_RATIO) | (worst == worst.amin((1, 2), keepdim=True))


def _nearest_cells(grid: Grid, targets: Targets) -> tuple[Ints, Floats, Bools]:
    """For each (object, level): the cell of its centre, and its nearer neighbour on each axis.

    Returns the cells' numbers, the box from each one's centre in strides, and which ones exist.
    """
    boxes = targets.boxes.numpy()[:, None, None] / np.array(STRIDES)[:, None, None]
    last = np.array(grid.shapes)[:, None] - 1
    middle = (boxes[..., :2] + boxes[..., 2:]) / 2
    own = middle.clip(0, last).astype(np.int64)
    step = np.sign(middle - own - 0.5).astype(np.int64) * np.array([[0, 0], [1, 0], [0, 1]])
    cells = (own + step).clip(0, last)
    exists = (cells != own).any(3)
    exists[:, :, 0] = True
    levels = np.arange(len(STRIDES))[:, None]
    numbers = grid.number(targets.images.numpy()[:, None, None], levels, cells)
    return numbers, (boxes - np.tile(cells + 0.5, 2)).astype(np.float32), exists
