"""Put the report's tests to simulated studies whose true effects are known."""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

from nadirlab.study.analysis import Analysis
from nadirlab.study.manifest import Cell, Manifest
from nadirlab.study.results import Outcome, Results
from nadirlab.study.runs import Run
from nadirlab.study.statistics.paired import POWER, power
from nadirlab.types import Scores

LEVEL_SD = 0.02  # what all variants share at one seed
NOISE_SD = 0.005  # what each training adds
MODULES = ("swin", "cbam", "kdetector")
DESIGNS = {
    "factorial": [
        [name for name, on in zip(MODULES, flags, strict=True) if on]
        for flags in product([False, True], repeat=3)
    ],
    "cumulative": [["kan", "rfa", "mlca"][:count] for count in range(4)],
}
NOISES = {  # each with a variance of one
    "normal": lambda rng: rng.normal(),
    "heavy-tailed": lambda rng: rng.standard_t(3) / 3**0.5,
    "skewed": lambda rng: 1 - rng.exponential(),
}


def simulated(rng, design, seeds, noise="normal", gain=lambda on: 0.0):
    """A study held in memory. The K-Detector's cells share a training, and most of its noise."""
    outcomes = []
    for seed in range(seeds):
        level, trainings = rng.normal(0.7, LEVEL_SD), {}
        for on in DESIGNS[design]:
            trained = "+".join(name for name in on if name != "kdetector")
            value = trainings.setdefault(trained, level + NOISE_SD * NOISES[noise](rng)) + gain(on)
            if "kdetector" in on:
                value += NOISE_SD / 10 * NOISES[noise](rng)
            cell = Cell("+".join(on) or "baseline", seed, trained, "", on, "")
            scores = Scores("coco", value, value, value, value, {})
            outcomes.append(Outcome(cell, Run(Path(trained)), {"test": scores}))
    cells = [outcome.cell for outcome in outcomes]
    manifest = Manifest("simulated", "", [], {}, [], "coco", {}, "baseline", "map50", cells)
    return Analysis(Results(manifest, "test", outcomes), "baseline", "map50", over_images=False)


def without_effect(rng, studies, design, seeds, noise):
    """The share of studies with a false alarm, by family, and of intervals that hold zero."""
    rows = []
    for _ in range(studies):
        study = simulated(rng, design, seeds, noise)
        families = study.headline, study.effects, study.comparisons
        alarms = [any(f.test.verdict != "inconclusive" for f in family) for family in families]
        intervals = [f.test.interval for f in study.effects + study.comparisons if f.test.interval]
        rows.append([*alarms, any(alarms), np.mean([low <= 0 <= high for low, high in intervals])])
    return np.mean(rows, axis=0)


def with_effect(rng, studies, seeds, wanted):
    """Plant, in one variant of the factorial grid, the gain that should be found at `wanted`."""
    size = brentq(lambda effect: power(effect, seeds, family=7) - wanted, 0, 50)
    gain = size * NOISE_SD * 2**0.5
    rows = []
    for _ in range(studies):
        study = simulated(rng, "factorial", seeds, gain=lambda on: gain * (on == ["swin"]))
        (test,) = (f.test for f in study.comparisons if f.contrast.name == "swin")
        rows.append([test.verdict == "helps", test.interval[0] <= gain <= test.interval[1]])
    return size, *np.mean(rows, axis=0)


def main(studies):
    rng = np.random.default_rng(0)
    print("| Design | Seeds | Noise | Verdicts | Effects | Comparisons | Either | Coverage |")
    cases = [(design, seeds, "normal") for design in DESIGNS for seeds in (2, 3, 5)]
    for case in [*cases, ("factorial", 5, "heavy-tailed"), ("factorial", 5, "skewed")]:
        shares = [f"{share:.1%}" for share in without_effect(rng, studies, *case)]
        print("|", " | ".join([*map(str, case), *shares]), "|", flush=True)
    print("\n| Seeds | Gain (sd) | Predicted | Found | Coverage |")
    for seeds, wanted in product((3, 5, 10), (0.5, POWER)):
        size, found, covered = with_effect(rng, studies, seeds, wanted)
        print(f"| {seeds} | {size:.2f} | {wanted:.0%} | {found:.1%} | {covered:.1%} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=5000)
    main(parser.parse_args().studies)
