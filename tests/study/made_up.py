"""Study folders with made-up scores, for testing the report without training."""

from dataclasses import replace

import numpy as np

from nadirlab.files import write_json, write_text
from nadirlab.study.manifest import Cell, Manifest
from nadirlab.study.runs import Run
from nadirlab.types import Scores

FACTORIAL = {
    "baseline": [],
    "st": ["swin"],
    "cbam": ["cbam"],
    "cbst": ["swin", "cbam"],
    "kdetector": ["kdetector"],
    "st+kdetector": ["swin", "kdetector"],
    "cbam+kdetector": ["cbam", "kdetector"],
    "cbst+kdetector": ["swin", "cbam", "kdetector"],
}
CUMULATIVE = {
    "baseline": [],
    "kan": ["kan"],
    "kan+rfa": ["kan", "rfa"],
    "kan+rfa+mlca": ["kan", "rfa", "mlca"],
}
GAINS = {"swin": 0.03, "cbam": -0.02, "kan": 0.03, "mlca": -0.02}
VAL_OFFSET = -0.3  # far from any test score


def noisy(switches, seeds=5, noise=0.004):
    """mAP50 by variant and seed: a level that each seed shares, the gains, and noise."""
    rng = np.random.default_rng(0)
    level = rng.normal(0.7, 0.02, seeds)
    return {
        variant: list(level + sum(GAINS.get(s, 0) for s in on) + rng.normal(0, noise, seeds))
        for variant, on in switches.items()
    }


def scores(map50, classes):
    def four(value):
        return {
            "map50": value,
            "map50_95": value**2,
            "precision": value + 0.05,
            "recall": value - 0.05,
        }

    per_class = {name: four(map50 * (1 + 0.1 * i)) for i, name in enumerate(classes)}
    return Scores("coco", **four(map50), per_class=per_class)


def make_study(folder, values, switches=None, splits=("val", "test"), conditions=None, **fields):
    """`values` holds each variant's test mAP50 by seed: None for a run not yet started, and a
    string for the cause of a failed one."""
    manifest = Manifest(
        name="ablation",
        dataset="nwpu",
        classes=["airplane", "ship"],
        origins={"train": "60% of all", "val": "20% of all", "test": "the last 20%"},
        leaks=[],
        protocol="coco",
        setup={"model": "yolov5", "scale": "n", "budget": "cpu", "epochs": 3, "weights": None},
        reference="baseline",
        metric="map50",
        cells=[],
        fingerprints={"val": "of val", "test": "of test"},
    )
    manifest = replace(manifest, **fields)
    for i, (variant, by_seed) in enumerate(values.items()):
        on = switches[variant] if switches else [variant] * (variant != "baseline")
        for seed, value in enumerate(by_seed):
            condition = (conditions or {}).get((variant, seed), "same")
            cell = Cell(variant, seed, f"runs/{i}-{seed}", "nms-0", on, condition)
            manifest.cells.append(cell)
            if value is not None:
                _make_run(Run(folder / cell.run), value, manifest.classes, splits, len(on))
    manifest.save(folder)
    return folder


def _make_run(run, value, classes, splits, modules):
    write_json(run.record, {"format": 1})
    if isinstance(value, str):
        write_text(run.failure, f"{value}\nTraceback")
        return
    rows = [f"{e},{10 * e},{3 / (e + 1)},{(value + VAL_OFFSET) * (e + 1) / 3}" for e in range(3)]
    write_text(run.curve, "\n".join(["epoch,step,train/loss,val/map50", *rows]))
    cost = {"parameters": 1_770_000 + 100_000 * modules, "gflops": 4.2, "train_seconds": 600}
    write_json(run.cost, cost)
    by_split = {s: scores(value + VAL_OFFSET * (s == "val"), classes) for s in splits}
    run.save_scores("nms-0", by_split, latency_ms=12.5)
