"""The bootstrap over images: whether its intervals cover, and what a report costs with it."""

import argparse
import contextlib
import io
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from nadirlab.metrics.bootstrap import resampled
from nadirlab.metrics.scoring import score
from nadirlab.study.manifest import Cell, Manifest
from nadirlab.study.report import write_report
from nadirlab.study.resampling import percentile_interval, resamples
from nadirlab.study.runs import Run
from nadirlab.types import Detections, Objects, Scene


def random_boxes(rng, count):
    corners = rng.uniform(0, 760, (count, 2))
    return np.hstack([corners, corners + rng.uniform(20, 60, (count, 2))]).astype(np.float32)


def draw_scene(rng, classes, objects, skills, false_alarms):
    """A scene of one class and its own difficulty, and what a detector of each skill finds."""
    count, difficulty = rng.geometric(1 / objects), rng.normal()
    truth = Objects.of(random_boxes(rng, count), np.full(count, rng.integers(classes)))
    found = []
    for skill in skills:
        near = truth.boxes + rng.normal(0, 2, (count, 4)).astype(np.float32)
        logits = np.r_[
            rng.normal(skill - difficulty + rng.normal(0, 0.5), 1, count),
            rng.normal(-3, 1.5, false_alarms),
        ]
        boxes = np.vstack([near, random_boxes(rng, false_alarms)]).astype(np.float32)
        labels = np.r_[truth.labels, rng.integers(classes, size=false_alarms)]
        found.append(Detections(boxes, (1 / (1 + np.exp(-logits))).astype(np.float32), labels))
    return truth, *found


def coverage(trials):
    rng, classes = np.random.default_rng(0), list("abcde")
    scenes = [draw_scene(rng, len(classes), 5, (0.5, 1.0), 20) for _ in range(30_000)]
    truth, *found = zip(*scenes, strict=True)
    worse, better = (score(truth, part, classes, "coco").map50 for part in found)
    print(f"True difference {better - worse:.4f}\n| Images | Coverage |")
    for images in (20, 50, 160):
        covered = 0
        for _ in range(trials):
            truth, *found = zip(*(scenes[i] for i in rng.choice(len(scenes), images)), strict=True)
            a, b = (resampled(truth, f, classes, "coco", "map50", resamples(images)) for f in found)
            low, high = percentile_interval((b - a)[None])
            covered += low <= better - worse <= high
        print(f"| {images} | {covered / trials:.1%} |", flush=True)


def cost(images, classes, objects, cells, metric):
    rng, names = np.random.default_rng(0), [f"class {i}" for i in range(classes)]
    drawn = [draw_scene(rng, classes, objects, [1.0], 300 - objects) for _ in range(images)]
    truth, found = zip(*drawn, strict=True)
    scores = score(truth, found, names, "coco")
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder)
        os.environ["NADIRLAB_CACHE"] = str(study / "cache")
        run = Run(study / "run")
        run.save_truth("test", [Scene("", Path(), 800, 800, part) for part in truth])
        run.save_detections("0", "test", found)
        listed = [Cell(f"v{i % 8}", i // 8, "run", str(i), [], "") for i in range(cells)]
        for cell in listed:
            run.save_scores(cell.scoring, {"test": scores}, 0.0)
            if cell.scoring != "0":
                kept = run.folder / "scores"
                (kept / f"{cell.scoring}.test.npz").hardlink_to(kept / "0.test.npz")
        Manifest("cost", "", names, {}, [], "coco", {}, "v0", metric, listed).save(study)
        for label in ("first", "again"):
            start = time.perf_counter()
            with contextlib.redirect_stdout(io.StringIO()):
                write_report(study, study)
            print(f"{label}: {time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["coverage", "nwpu", "dior"])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--cells", type=int, default=40)
    parser.add_argument("--metric", default="map50")
    options = parser.parse_args()
    if options.job == "coverage":
        coverage(options.trials)
    else:
        size = {"nwpu": (160, 10, 5), "dior": (11_738, 20, 11)}[options.job]
        cost(*size, options.cells, options.metric)
