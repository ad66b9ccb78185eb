"""Score a study's checkpoints under plain NMS and the K-Detector at several k, in one pass each."""

import argparse
from pathlib import Path

import numpy as np

from nadirlab.cli.settings import compose, plain
from nadirlab.data.loading import load_split
from nadirlab.inference.model import load_model
from nadirlab.inference.scenes import detect_scenes
from nadirlab.metrics.scoring import score
from nadirlab.postprocess.nms import Nms
from nadirlab.postprocess.smooth import KDetector

OPTIONS = {"NMS": Nms(), "NMS, `iou=0.6`": Nms(iou=0.6)}
OPTIONS |= {f"k = {k}": KDetector(k_max=k) for k in (1, 2, 4, 8, 16, 32)}


def percents(checkpoint, split, protocol):
    """mAP50 and mAP50:95 under each option."""
    model = load_model(checkpoint)
    if tuple(model.classes) != split.classes:
        raise SystemExit(f"{checkpoint} and the dataset have different classes")
    results = detect_scenes(model.network, split.scenes, model.tiling, list(OPTIONS.values()))
    truth = [scene.objects for scene in split.scenes]
    scores = [score(truth, found, split.classes, protocol) for found in zip(*results, strict=True)]
    return [(100 * each.map50, 100 * each.map50_95) for each in scores]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("settings", nargs="+", help="the data and split, as for `evaluate`")
    arguments = parser.parse_args()
    config = compose("evaluate", ["checkpoint=unused", *arguments.settings])
    split = load_split(plain(config.data), config.split)
    checkpoints = sorted(arguments.study.glob("runs/*/best.ckpt"))
    if not checkpoints:
        parser.error(f"{arguments.study} holds no runs")
    table = np.array([percents(file, split, config.protocol) for file in checkpoints])
    print(f"{len(checkpoints)} checkpoints, {len(split.scenes)} scenes, {config.protocol}\n")
    print("| | mAP50 | Change | mAP50:95 | Change |\n|---|---|---|---|---|")
    for name, scores in zip(OPTIONS, table.swapaxes(0, 1), strict=True):
        cells = [
            f"{values.mean():.2f} | {change.mean():+.2f} ± {change.std(ddof=1):.2f}"
            for values, change in zip(scores.T, (scores - table[:, 0]).T, strict=True)
        ]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
