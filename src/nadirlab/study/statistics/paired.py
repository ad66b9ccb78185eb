"""Paired t-tests over seeds, Holm's correction, and what a study of this size can detect."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from nadirlab.types import Floats

ALPHA = 0.05
POWER = 0.8
ROUNDING = 1e-7  # scores are fractions that may have passed through float32
MOST_SEEDS = 1000

Verdict = Literal["helps", "hurts", "inconclusive"]


@dataclass(frozen=True)
class PairedTest:
    """A two-sided test of the seeds' differences. What cannot be worked out is None."""

    n: int
    mean: float | None = None
    sd: float | None = None
    interval: tuple[float, float] | None = None  # 95%, for this test alone
    t: float | None = None
    p: float | None = None
    p_holm: float | None = None
    family: int = 1  # how many tests `p_holm` is corrected for

    @property
    def verdict(self) -> Verdict:
        if self.p_holm is None or self.mean is None or self.p_holm > ALPHA:
            return "inconclusive"
        return "helps" if self.mean > 0 else "hurts"

    @property
    def detectable(self) -> float | None:
        """The smallest true difference that this many seeds find with `POWER`."""
        if self.p is None or self.sd is None:
            return None
        shift = special.nctdtrinc(self.n - 1, 1 - POWER, _critical(self.n, self.family))
        return float(shift * self.sd / np.sqrt(self.n))

    @property
    def seeds_needed(self) -> int | None:
        """To find a true difference of the observed size with `POWER`; `MOST_SEEDS` at most."""
        if self.p is None or self.sd is None or self.mean is None:
            return None
        effect, counts = abs(self.mean) / self.sd, range(2, MOST_SEEDS)
        return 2 + bisect_left(counts, True, key=lambda n: power(effect, n, self.family) >= POWER)


def paired_test(differences: ArrayLike) -> PairedTest:
    """Test one difference a seed. One seed, or differences that do not vary, give no p."""
    values = np.asarray(differences, np.float64)
    n = len(values)
    if n < 2:
        return PairedTest(n, float(values[0]) if n else None)
    mean, sd = float(values.mean()), float(values.std(ddof=1))
    if sd <= ROUNDING:
        return PairedTest(n, mean, sd)
    error = sd / n**0.5
    margin, t = _critical(n, 1) * error, mean / error
    p = float(2 * special.stdtr(n - 1, -abs(t)))
    return PairedTest(n, mean, sd, (mean - margin, mean + margin), t, p, p)


def correct(tests: Sequence[PairedTest]) -> list[PairedTest]:
    """Holm's correction over one family.

    A test that still lacks seeds counts with p = 1, so that an unfinished study is held to the
    finished one's standard. One whose differences do not vary tests nothing, and is left out.
    """
    members = [i for i, test in enumerate(tests) if test.p is not None or test.n < 2]
    p_values = [1.0 if (p := tests[i].p) is None else p for i in members]
    adjusted = dict(zip(members, holm(p_values).tolist(), strict=True))
    return [
        replace(test, p_holm=None if test.p is None else adjusted[i], family=len(members))
        for i, test in enumerate(tests)
    ]


def holm(p_values: ArrayLike) -> Floats:
    values = np.asarray(p_values, np.float64)
    order = np.argsort(values)
    stepped = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(stepped, 1.0)[np.argsort(order)]


def power(effect: float, n: int, family: int) -> float:
    """The chance that a true gain of `effect` standard deviations passes Holm's first step."""
    missed = special.nctdtr(n - 1, effect * n**0.5, _critical(n, family))
    return 1.0 if np.isnan(missed) else float(1 - missed)  # SciPy gives NaN where it underflows


def _critical(n: int, family: int) -> float:
    return float(special.stdtrit(n - 1, 1 - ALPHA / family / 2))
