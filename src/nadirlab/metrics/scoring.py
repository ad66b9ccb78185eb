"""Scores of whole scenes under a named protocol."""

from collections.abc import Sequence

import numpy as np

from nadirlab.metrics.curves import average_precision, best_f1
from nadirlab.metrics.matching import Matches, match
from nadirlab.metrics.protocols import SIZES, Protocol, find_protocol
from nadirlab.types import METRICS, Detections, Floats, Objects, Scores


def score(
    truth: Sequence[Objects], found: Sequence[Detections], classes: Sequence[str], protocol: str
) -> Scores:
    """`truth` and `found` have an entry a scene. Means are over the classes that have objects."""
    rules = find_protocol(protocol)
    return summarise(match(truth, found, len(classes), rules), len(truth), classes, rules)


def summarise(
    matches: Sequence[Matches], num_scenes: int, classes: Sequence[str], protocol: Protocol
) -> Scores:
    once = np.ones((1, num_scenes), np.int64)
    tables = {}  # size range -> (classes, 2)
    for size, name in enumerate(SIZES):
        ap = np.vstack([average_precision(part, protocol.recalls, once, size) for part in matches])
        tables[name] = np.column_stack([ap[:, 0], ap.mean(axis=1)])
    point = best_f1(matches, once[0])
    table = np.column_stack([tables.pop("all"), point.precision, point.recall])
    overall = _means(table) or dict.fromkeys(METRICS, 0.0)
    per_class = {name: _means(row[None]) for name, row in zip(classes, table, strict=True)}
    return Scores(
        protocol.name,
        **overall,
        per_class={name: values for name, values in per_class.items() if values},
        by_size={name: values for name, rows in tables.items() if (values := _means(rows))},
    )


def _means(table: Floats) -> dict[str, float]:
    """Each metric's mean over the rows that have objects; empty if none has."""
    rows = table[~np.isnan(table[:, 0])]
    return dict(zip(METRICS, rows.mean(axis=0).tolist(), strict=False)) if len(rows) else {}
