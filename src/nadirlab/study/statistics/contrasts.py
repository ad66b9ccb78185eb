"""The questions that a set of variants can answer, each as a weighted sum of their scores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Literal

Kind = Literal["variant", "main effect", "interaction", "step"]


@dataclass(frozen=True)
class Contrast:
    name: str
    kind: Kind
    weights: dict[str, float]  # by variant; they sum to zero
    against: str = ""  # the variant that is subtracted, where there is only one


def against_reference(variants: Sequence[str], reference: str) -> list[Contrast]:
    return [
        Contrast(variant, "variant", {variant: 1, reference: -1}, reference)
        for variant in variants
        if variant != reference
    ]


def module_effects(switches: Mapping[str, Collection[str]]) -> list[Contrast]:
    """Effects for a full factorial grid, steps for a cumulative one, and otherwise none."""
    grid = {variant: frozenset(on) for variant, on in switches.items()}
    if len(grid) < 3 or len(set(grid.values())) < len(grid):
        return []
    always = frozenset.intersection(*grid.values())
    in_order = dict.fromkeys(name for on in switches.values() for name in on)
    factors = [name for name in in_order if name not in always]
    return _factorial(grid, factors) if len(grid) == 2 ** len(factors) else _steps(grid, factors)


def _factorial(grid: Mapping[str, frozenset[str]], factors: Sequence[str]) -> list[Contrast]:
    """On minus off, or a difference of such differences, averaged over the other factors."""
    contrasts = []
    for order in range(1, len(factors) + 1):
        share = 2.0 ** (order - len(factors))
        kind: Kind = "main effect" if order == 1 else "interaction"
        for chosen in combinations(factors, order):
            weights = {name: share * (-1) ** len(set(chosen) - on) for name, on in grid.items()}
            contrasts.append(Contrast(" × ".join(chosen), kind, weights))
    return contrasts


def _steps(grid: Mapping[str, frozenset[str]], factors: Sequence[str]) -> list[Contrast]:
    contrasts = []
    for before, after in pairwise(sorted(grid, key=lambda variant: len(grid[variant]))):
        if not grid[before] < grid[after]:
            return []
        added = "+".join(name for name in factors if name in grid[after] - grid[before])
        contrasts.append(Contrast(added, "step", {after: 1, before: -1}, before))
    return contrasts
