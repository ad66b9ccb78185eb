"""Time the scoring of DIOR's test split with 100 detections an image, beside two peers."""

import argparse
import contextlib
import io
import time
from pathlib import Path

import hotcoco
import numpy as np
import torch
from torchmetrics.detection import MeanAveragePrecision

from nadirlab.boxes import areas, sizes
from nadirlab.data.loading import load_split
from nadirlab.metrics.bootstrap import resampled
from nadirlab.metrics.metric import DetectionMetric
from nadirlab.metrics.scoring import score
from nadirlab.types import Detections


def made_up(objects, num_classes, rng):
    """Up to three noisy boxes an object, which score higher, and strays to make up 100."""
    picks = rng.permutation(np.repeat(np.arange(len(objects)), 3))[:80]
    near = objects.boxes[picks]
    near = near + np.tile(sizes(near), 2) * rng.normal(0, 0.08, near.shape)
    corners = rng.uniform(0, 700, (100 - len(picks), 2))
    strays = np.hstack([corners, corners + rng.uniform(5, 100, corners.shape)])
    scores = np.r_[rng.random(len(near)), rng.random(len(strays)) ** 4]
    labels = np.r_[objects.labels[picks], rng.integers(num_classes, size=len(strays))]
    return Detections(np.vstack([near, strays]).astype("f4"), scores.astype("f4"), labels)


def ours(truth, found, classes):
    return lambda: score(truth, found, classes, "coco").map50_95


def our_metric(truth, found, classes):
    def run():
        metric = DetectionMetric(classes, "coco")
        metric.update(found, truth)
        return metric.compute()["map50_95"].item()

    return run


def with_hotcoco(truth, found, classes):
    rows = [
        (i, label, box, area)
        for i, part in enumerate(truth)
        for label, box, area in zip(part.labels, xywh(part.boxes), areas(part.boxes), strict=True)
    ]
    labels = hotcoco.COCO({
        "images": [{"id": i, "width": 800, "height": 800} for i in range(len(truth))],
        "categories": [{"id": i, "name": name} for i, name in enumerate(classes)],
        "annotations": [
            {"id": n, "image_id": i, "category_id": int(label), "bbox": box.tolist(),
             "area": float(area), "iscrowd": 0}
            for n, (i, label, box, area) in enumerate(rows, 1)
        ],
    })  # fmt: skip
    table = np.vstack(
        [
            np.column_stack([np.full(len(part), i), xywh(part.boxes), part.scores, part.labels])
            for i, part in enumerate(found)
        ]
    )

    def run():
        evaluation = hotcoco.COCOeval(labels, labels.load_res(table), "bbox")
        with contextlib.redirect_stdout(io.StringIO()):
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
        return evaluation.stats[0]

    return run


def with_torchmetrics(truth, found, classes):
    detections = [{k: torch.from_numpy(v) for k, v in vars(part).items()} for part in found]
    labels = [{"boxes": torch.tensor(o.boxes), "labels": torch.tensor(o.labels)} for o in truth]

    def run():
        metric = MeanAveragePrecision(backend="faster_coco_eval")
        metric.update(detections, labels)
        return metric.compute()["map"].item()

    return run


def xywh(boxes):
    return np.hstack([boxes[:, :2], sizes(boxes.astype(float))])


def timed(run, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = run()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="DIOR's folder; its images are not needed")
    settings = {"_target_": "nadirlab.data.readers.dior.read", "root": parser.parse_args().root}
    split = load_split(settings, "test", images=False)
    rng, classes = np.random.default_rng(0), split.classes
    truth = [scene.objects for scene in split.scenes]
    found = [made_up(objects, len(classes), rng) for objects in truth]
    print(f"{len(truth):,} images, {sum(map(len, truth)):,} objects")
    for scorer in (ours, our_metric):
        scorer(truth[:99], found[:99], classes)()  # loads the compiled loops
    for scorer, repeats in (ours, 3), (our_metric, 3), (with_hotcoco, 3), (with_torchmetrics, 1):
        seconds, value = timed(scorer(truth, found, classes), repeats)
        print(f"{scorer.__name__:18} {seconds:6.2f} s   mAP50:95 {value:.6f}", flush=True)
    weights = rng.multinomial(len(truth), np.full(len(truth), 1 / len(truth)), 1000)
    seconds, _ = timed(lambda: resampled(truth, found, classes, "coco", "map50", weights), 1)
    print(f"1,000 resamples of mAP50: {seconds:.2f} s")


if __name__ == "__main__":
    main()
