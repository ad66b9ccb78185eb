"""A metric under many resamples of the scenes, from one matching."""

from collections.abc import Sequence

import numpy as np

from nadirlab.errors import UserError
from nadirlab.metrics.curves import average_precision, best_f1
from nadirlab.metrics.matching import match
from nadirlab.metrics.protocols import find_protocol
from nadirlab.types import METRICS, Detections, Floats, Ints, Objects


def resampled(
    truth: Sequence[Objects],
    found: Sequence[Detections],
    classes: Sequence[str],
    protocol: str,
    metric: str,
    weights: Ints,
) -> Floats:
    """(R,) values: what `score` gives when scene s is listed `weights[r, s]` times.

    A resample without any object gives NaN.
    """
    if metric not in METRICS:
        raise UserError(f"There is no metric {metric!r}; use one of {', '.join(METRICS)}.")
    weights = np.ascontiguousarray(weights, np.int64)
    if weights.ndim != 2 or weights.shape[1] != len(truth):
        raise ValueError(f"weights of shape {weights.shape} do not fit {len(truth)} scenes")
    rules = find_protocol(protocol)
    matches = match(truth, found, len(classes), rules)
    if metric in ("precision", "recall"):
        values = np.column_stack([getattr(best_f1(matches, row), metric) for row in weights])
    else:
        count = 1 if metric == "map50" else None
        tables = [average_precision(part, rules.recalls, weights, 0, count) for part in matches]
        values = np.mean(tables, axis=2)
    return np.asarray(np.ma.masked_invalid(values).mean(axis=0).filled(np.nan))
