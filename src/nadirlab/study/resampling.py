"""Each cell's score on bootstrap resamples of the images. All cells see the same resamples."""

import hashlib
import sys
from functools import lru_cache

import numpy as np

from nadirlab.files import atomic, cache_folder
from nadirlab.study.results import Outcome, Results
from nadirlab.types import Floats, Ints

RESAMPLES = 1000
MANY_IMAGES = 2000  # with more, a quarter of the resamples keeps the cost to seconds a cell
FEWEST_IMAGES = 20  # with fewer, percentile intervals are far too narrow


def resampled_scores(results: Results, outcome: Outcome, metric: str) -> Floats:
    """(RESAMPLES,), with NaN for those that are not drawn or hold no object."""
    run, scoring, scores = outcome.run, outcome.cell.scoring, outcome.splits[results.split]
    # Other detections would give other scores, so the scores stand for them in the key.
    key = repr((str(run.folder.resolve()), scoring, results.split, scores, metric, RESAMPLES))
    kept = cache_folder() / "bootstrap" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npy"
    if kept.exists():
        return np.asarray(np.load(kept))
    try:
        truth, found = run.truth(results.split), run.detections(scoring, results.split)
    except FileNotFoundError:
        truth, found = [], []
    values = np.full(RESAMPLES, np.nan)
    if len(truth) < FEWEST_IMAGES:
        return values
    if len(truth) > MANY_IMAGES:
        cell = outcome.cell
        print(f"Resampling the images for {cell.variant}, seed {cell.seed}", file=sys.stderr)

    from nadirlab.metrics.bootstrap import resampled  # loads the compiled matcher

    classes, weights = results.manifest.classes, resamples(len(truth))
    values[: len(weights)] = resampled(truth, found, classes, scores.protocol, metric, weights)
    with atomic(kept) as scratch:
        np.save(scratch, values)
    return values


@lru_cache(maxsize=1)
def resamples(images: int) -> Ints:
    """(resamples, images): how often each resample draws each image."""
    rng = np.random.default_rng(0)
    count = RESAMPLES // 4 if images > MANY_IMAGES else RESAMPLES
    draws = (rng.integers(images, size=images) for _ in range(count))
    return np.stack([np.bincount(draw, minlength=images) for draw in draws])


def percentile_interval(differences: Floats) -> tuple[float, float] | None:
    """95% over resamples for the mean over seeds, from (seeds, RESAMPLES)."""
    if not len(differences) or np.isnan(means := differences.mean(0)).all():
        return None
    low, high = np.nanpercentile(means, [2.5, 97.5])
    return float(low), float(high)
