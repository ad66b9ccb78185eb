"""A study's results, put to its tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np

from nadirlab.errors import UserError
from nadirlab.study.resampling import percentile_interval, resampled_scores
from nadirlab.study.results import Outcome, Results
from nadirlab.study.statistics.contrasts import Contrast, against_reference, module_effects
from nadirlab.study.statistics.paired import PairedTest, correct, paired_test
from nadirlab.types import METRICS, Floats

Value = TypeVar("Value", float, Floats)


class Finding(NamedTuple):
    contrast: Contrast
    test: PairedTest
    images: tuple[float, float] | None = None  # the bootstrap's interval, on the primary metric


@dataclass(frozen=True)
class Analysis:
    results: Results
    reference: str
    metric: str  # the primary one, on which verdicts are given
    over_images: bool = True  # add the bootstrap's intervals, which need the runs' detections

    @classmethod
    def load(
        cls,
        study: Path,
        split: str = "test",
        reference: str | None = None,
        metric: str | None = None,
    ) -> Self:
        results = Results.load(study, split)
        variants = results.variants
        if reference is None:
            # A single run, or a few variants picked from a grid, may have no baseline.
            planned = results.manifest.reference
            reference = planned if planned in variants else variants[0]
        if reference not in variants:
            raise UserError(f"There is no variant {reference!r}; use one of {', '.join(variants)}.")
        metric = results.manifest.metric if metric is None else metric
        if metric not in METRICS:
            raise UserError(f"There is no metric {metric!r}; use one of {', '.join(METRICS)}.")
        return cls(results, reference, metric)

    @cached_property
    def comparisons(self) -> list[Finding]:
        """One family: every variant against the reference."""
        return self.comparisons_on(self.metric)

    @cached_property
    def effects(self) -> list[Finding]:
        """Another: the grid's main effects and interactions, or its steps."""
        return self._family(module_effects(self.results.switches), self.metric)

    @property
    def headline(self) -> list[Finding]:
        """The verdict on each module. All come from one family."""
        findings = self.effects or self.comparisons
        return [finding for finding in findings if finding.contrast.kind != "interaction"]

    def comparisons_on(self, metric: str) -> list[Finding]:
        return self._family(against_reference(self.results.variants, self.reference), metric)

    def differences(self, contrast: Contrast, value: Callable[[Outcome], Value]) -> list[Value]:
        """The contrast at each seed that can be paired."""
        differences: list[Value] = []
        for block in self.results.blocks(contrast.weights):
            terms = [weight * value(block[v]) for v, weight in contrast.weights.items()]
            differences.append(np.sum(terms, axis=0))
        return differences

    def _family(self, contrasts: Sequence[Contrast], metric: str) -> list[Finding]:
        tests = [
            paired_test(self.differences(contrast, lambda o: self.results.value(o, metric)))
            for contrast in contrasts
        ]
        wanted = self.over_images and metric == self.metric
        images = [self._bootstrap(contrast) if wanted else None for contrast in contrasts]
        return list(map(Finding, contrasts, correct(tests), images))

    def _bootstrap(self, contrast: Contrast) -> tuple[float, float] | None:
        return percentile_interval(np.array(self.differences(contrast, self._resampled)))

    @cached_property
    def _resampled(self) -> Callable[[Outcome], Floats]:
        return cache(lambda outcome: resampled_scores(self.results, outcome, self.metric))
