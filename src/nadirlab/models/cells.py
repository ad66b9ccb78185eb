"""The cells of the three output maps, numbered by image, then level, row and column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nadirlab.models.targets import Targets, upload
from nadirlab.types import Ints

STRIDES = (8, 16, 32)


class Pairs(NamedTuple):
    """(object, cell) pairs, grouped by object."""

    objects: Tensor  # (P,)
    cells: Tensor  # (P,)
    counts: Ints  # (T,) pairs of each object, on the host


def by_cell(maps: Sequence[Tensor]) -> Tensor:
    """(B, C, H, W) maps as one (B, cells, C) tensor."""
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], 1)


class Grid:
    """The geometry of a batch's output maps."""

    def __init__(self, maps: Sequence[Tensor]) -> None:
        self.device = maps[0].device
        self.batch = maps[0].shape[0]
        self.shapes = [(level.shape[3], level.shape[2]) for level in maps]  # (width, height)
        self.sizes = [width * height for width, height in self.shapes]
        self.size = sum(self.sizes)

    def centres(self) -> Tensor:
        """(cells, 3): the x and y of one image's cell centres in pixels, and their strides."""
        levels = []
        for (width, height), stride in zip(self.shapes, STRIDES, strict=True):
            xs, ys = (torch.arange(n, device=self.device) + 0.5 for n in (width, height))
            x, y = torch.meshgrid(xs, ys, indexing="xy")
            levels.append(torch.stack([x, y, torch.ones_like(x)], 2).flatten(0, 1) * stride)
        return torch.cat(levels)

    def number(self, images: Ints, levels: Ints, xy: Ints) -> Ints:
        starts, widths = np.cumsum([0, *self.sizes]), np.array(self.shapes)[:, 0]
        numbers: Ints = (
            images * self.size + starts[levels] + xy[..., 1] * widths[levels] + xy[..., 0]
        )
        return numbers

    def inside(self, targets: Targets) -> Pairs:
        """Each object with the cells whose centres lie strictly inside it.

        One that holds no centre gets the nearest cells of the finest level. The host counts
        the pairs and the device lists them, so memory follows their number and nothing waits.
        """
        boxes = targets.boxes.numpy()[:, None] / np.array(STRIDES)[:, None]  # (T, levels, 4)
        shapes = np.array(self.shapes)
        first = np.floor(boxes[..., :2] + 0.5).clip(0, shapes).astype(np.int64)
        extent = (np.ceil(boxes[..., 2:] - 0.5).clip(0, shapes).astype(np.int64) - first).clip(0)
        missed = (extent.prod(2).sum(1) == 0)[:, None] & (extent[:, 0] == 0)
        middle = ((boxes[:, 0, :2] + boxes[:, 0, 2:]) / 2).clip(0, shapes[0] - 1)
        first[:, 0][missed], extent[:, 0][missed] = middle[missed], 1

        counts = extent.prod(2)
        corner = self.number(targets.images.numpy()[:, None], np.arange(len(STRIDES)), first)
        start = counts.cumsum().reshape(counts.shape) - counts
        columns = np.broadcast_arrays(
            counts, np.arange(len(counts))[:, None], start, corner, extent[..., 0], shapes[:, 0]
        )
        table = upload(np.stack(columns).reshape(len(columns), -1), self.device)
        total = int(counts.sum())
        rectangle = torch.repeat_interleave(table[0], output_size=total)
        objects, starts, corners, spans, widths = (
            column.index_select(0, rectangle) for column in table[1:]
        )
        rank = torch.arange(total, device=self.device) - starts
        return Pairs(objects, corners + rank + rank // spans * (widths - spans), counts.sum(1))

    def background(self, targets: Targets) -> Tensor:
        """(batch × cells,): 0 under an ignored object, and 1 where a cell may be a negative."""
        weights = torch.ones(self.batch * self.size, device=self.device)
        if targets.ignored.any():
            weights.index_fill_(0, self.inside(targets.select(targets.ignored)).cells, 0)
        return weights
