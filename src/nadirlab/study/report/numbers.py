"""How numbers are written. Scores are shown in percent, and differences in points."""

import math
import statistics
from collections.abc import Sequence

from nadirlab.study.statistics.paired import MOST_SEEDS, ROUNDING

ABSENT = "–"


def percent(value: float | None) -> str:
    return ABSENT if value is None or math.isnan(value) else f"{100 * value:.2f}"


def mean_and_sd(values: Sequence[float]) -> str:
    if len(values) < 2:
        return percent(values[0] if values else None)
    return f"{percent(statistics.fmean(values))} ± {percent(statistics.stdev(values))}"


def points(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ABSENT
    if abs(value) <= ROUNDING:
        return "0.00"
    # Post-processors can differ by very little, which must not read as zero.
    decimals = max(2, -math.floor(math.log10(abs(100 * value))))
    return f"{100 * value:+.{decimals}f}"


def size(value: float | None) -> str:
    """A difference without its sign."""
    return ">100" if value and abs(value) > 1 else points(value).lstrip("+-")


def interval(ends: tuple[float, float] | None) -> str:
    return ABSENT if ends is None else f"[{points(ends[0])}, {points(ends[1])}]"


def p_value(p: float | None) -> str:
    if p is None:
        return ABSENT
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def seeds(count: int | None) -> str:
    if count is None:
        return ABSENT
    return f"{MOST_SEEDS}+" if count >= MOST_SEEDS else str(count)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
