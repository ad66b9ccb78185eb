"""What a detector missed, invented and confused, at IoU 0.5 and the score floor of best F1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nadirlab.metrics.curves import best_f1
from nadirlab.metrics.matching import MISS, Matches, match
from nadirlab.metrics.protocols import Protocol
from nadirlab.types import Bools, Detections, Ints, Objects


@dataclass(frozen=True, eq=False)
class Mistakes:
    min_score: float
    missed: list[Objects]  # an entry a scene
    false: list[Detections]
    confusion: Ints  # [true class, detected class]; the last row and column are the background


def find_mistakes(
    truth: Sequence[Objects],
    found: Sequence[Detections],
    matches: Sequence[Matches],
    protocol: Protocol,
) -> Mistakes:
    floor = best_f1(matches, np.ones(len(truth), np.int64)).min_score
    unfound = np.concatenate([~part.ignored & ~part.crowd for part in truth])
    wrong = np.zeros(sum(map(len, found)), bool)
    background = len(matches)
    confusion = np.zeros((background + 1, background + 1), np.int64)
    for label, part in enumerate(matches):
        kept = part.scores >= floor
        hits = part.found[kept[part.near] & (part.found >= 0)]
        unfound[hits], confusion[label, label] = False, len(hits)
        wrong[part.rows[kept & (part.outcomes_at_50() == MISS)]] = True
    missed = [part[keep] for part, keep in zip(truth, _split(unfound, truth), strict=True)]
    false = [part[keep] for part, keep in zip(found, _split(wrong, found), strict=True)]

    # A false detection that would have hit a missed object, but for its class, is a confusion.
    [blind] = match(
        [replace(part, labels=np.zeros_like(part.labels)) for part in missed],
        [replace(part, labels=np.zeros_like(part.labels)) for part in false],
        1,
        protocol,
    )
    true, detected = (np.concatenate([part.labels for part in side]) for side in (missed, false))
    objects, rows = blind.found[blind.found >= 0], blind.rows[blind.near[blind.found >= 0]]
    differ = true[objects] != detected[rows]
    objects, rows = objects[differ], rows[differ]
    np.add.at(confusion, (true[objects], detected[rows]), 1)
    np.add.at(confusion[:, background], np.delete(true, objects), 1)
    np.add.at(confusion[background], np.delete(detected, rows), 1)
    return Mistakes(floor, missed, false, confusion)


def _split(flags: Bools, parts: Sequence[Objects] | Sequence[Detections]) -> list[Bools]:
    return list(np.split(flags, np.cumsum([len(part) for part in parts])[:-1]))
