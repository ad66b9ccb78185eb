"""Task-aligned assignment (Feng et al., TOOD, 2021), over a flat list of candidate pairs."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nadirlab.models.cells import Pairs
from nadirlab.models.targets import upload

SCORE_POWER, OVERLAP_POWER = 0.5, 6
# A fresh head's boxes are 120 px wide, so a small object's sixth power vanishes beside the
# normaliser's 1e-9, and with it all of its losses. Its best cell gets at least this target.
SMALL_SIDE, SMALL_TARGET = 16, 0.2


class Positives(NamedTuple):
    """A cell that n objects chose is listed n times, each with 1/n of the winner's target."""

    pairs: Tensor  # (K,) indices into the candidate pairs
    targets: Tensor  # (K,) soft targets


def _order_key(values: Tensor) -> Tensor:
    """Integers that sort as these non-negative floats do."""
    return values.abs().view(torch.int32).long()


def assign(
    pairs: Pairs, scores: Tensor, overlaps: Tensor, small: Tensor, top: int, num_cells: int
) -> Positives:
    """`scores` and `overlaps` are each pair's class probability and CIoU; `small` is by object."""
    overlaps = overlaps.clamp(min=0)
    alignment = scores**SCORE_POWER * overlaps**OVERLAP_POWER

    # Sorting by object, then alignment, leaves each object's best where its pairs begin.
    order = ((pairs.objects << 32) - _order_key(alignment)).argsort(stable=True)
    ranks = np.arange(top)
    places = (pairs.counts.cumsum() - pairs.counts)[:, None] + ranks
    chosen = order[upload(places[ranks < pairs.counts[:, None]], order.device)]

    # A contested cell goes to the closest of all the objects that hold it; ties to the first.
    cells, total = pairs.cells[chosen], len(order)
    claims = order.new_zeros(num_cells).index_add_(0, cells, torch.ones_like(cells))[cells]
    bids = (_order_key(overlaps) << 32) + torch.arange(total, 0, -1, device=order.device)
    best_bid = order.new_zeros(num_cells).scatter_reduce_(0, pairs.cells, bids, "amax")[cells]
    chosen = torch.where(claims > 1, total - (best_bid & 0xFFFFFFFF), chosen)

    objects, alignment = pairs.objects[chosen], alignment[chosen]

    def best_of_object(values: Tensor) -> Tensor:
        return values.new_zeros(len(small)).scatter_reduce_(0, objects, values, "amax")[objects]

    best = best_of_object(alignment)
    targets = alignment / (best + 1e-9) * best_of_object(overlaps[chosen])
    targets = torch.maximum(targets, SMALL_TARGET * (small[objects] & (alignment == best)))
    return Positives(chosen, targets / claims)
