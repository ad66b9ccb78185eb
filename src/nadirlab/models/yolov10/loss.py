"""The class, box and distribution focal losses, summed over the heads."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from nadirlab.models.cells import Grid, by_cell
from nadirlab.models.ciou import ciou
from nadirlab.models.targets import Targets, upload
from nadirlab.models.yolov10.assign import SMALL_SIDE, assign
from nadirlab.models.yolov10.head import BINS, Maps, distances

GAINS = {"box": 7.5, "class": 0.5, "dfl": 1.5}


def aligned_loss(heads: Sequence[tuple[Maps, int]], targets: Targets) -> dict[str, Tensor]:
    """Each head comes with the number of cells that it gives an object."""
    grid = Grid(heads[0][0].sides)
    candidates = Candidates(grid, targets)
    terms = torch.stack([candidates.loss(maps, top) for maps, top in heads]).sum(0)
    return {
        name: term * (gain * grid.batch)
        for (name, gain), term in zip(GAINS.items(), terms, strict=True)
    }


def _corners(reach: Tensor) -> Tensor:
    """(P, 4) distances to the sides as (4, P) corners about the cell's centre."""
    return torch.cat([-reach.T[:2], reach.T[2:]])


class Candidates:
    """The (object, cell) pairs of a batch. They depend on geometry alone, so heads share them."""

    def __init__(self, grid: Grid, targets: Targets) -> None:
        self.background = grid.background(targets)
        targets = targets.select(~targets.ignored)
        self.pairs = grid.inside(targets)
        boxes, labels = upload(targets.boxes, grid.device), upload(targets.labels, grid.device)
        self.small = (boxes[:, 2:] - boxes[:, :2]).amin(1) < SMALL_SIDE
        self.labels = labels.index_select(0, self.pairs.objects)
        centres, strides = grid.centres().index_select(0, self.pairs.cells % grid.size).split(2, 1)
        low, high = boxes.index_select(0, self.pairs.objects).split(2, 1)
        self.reach = torch.cat([centres - low, high - centres], 1) / strides
        self.boxes = _corners(self.reach)

    def loss(self, maps: Maps, top: int) -> Tensor:
        """One head's box, class and DFL terms, without their gains."""
        sides, logits = by_cell(maps.sides).flatten(0, 1), by_cell(maps.classes).flatten(0, 1)
        logits, cells = logits.float(), self.pairs.cells
        true_class = cells * logits.shape[1] + self.labels
        with torch.no_grad():
            if len(cells) < len(sides):  # decode whichever is fewer, pairs or cells
                reach = distances(sides.index_select(0, cells))
            else:
                reach = distances(sides).index_select(0, cells)
            scores = logits.flatten().index_select(0, true_class).sigmoid()
            overlaps = ciou(_corners(reach), self.boxes)
            chosen, weights = assign(self.pairs, scores, overlaps, self.small, top, len(sides))

        # Cross-entropy is softplus(x) − target × x, so no dense target is needed.
        counted = self.background.index_fill(0, cells[chosen], 1)
        classes = (F.softplus(logits).sum(1) * counted).sum()
        classes = classes - (logits.flatten().index_select(0, true_class[chosen]) * weights).sum()

        sides = sides.index_select(0, cells[chosen]).float()
        box = (1 - ciou(_corners(distances(sides)), self.boxes[:, chosen])) * weights

        wanted = self.reach[chosen].clamp(0, BINS - 1.01)[..., None]
        shares = (1 - (wanted - torch.arange(BINS, device=sides.device)).abs()).clamp(min=0)
        dfl = -(sides.unflatten(1, (4, BINS)).log_softmax(2) * shares).sum(2).mean(1) * weights
        return torch.stack([box.sum(), classes, dfl.sum()]) / weights.sum().clamp(min=1)
