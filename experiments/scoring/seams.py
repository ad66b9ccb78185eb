"""What seams cost a trained detector: large generated scenes, taken whole and by window."""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np

from nadirlab.cli.settings import compose, plain
from nadirlab.data.loading import load_split
from nadirlab.data.windows import Tiling
from nadirlab.inference.model import load_model
from nadirlab.inference.scenes import detect_scenes
from nadirlab.metrics.scoring import score
from nadirlab.postprocess.nms import Nms
from nadirlab.types import Detections

SIDE = 768


def scene_wide_nms(windows, found, width, height):
    """The usual way, at the threshold of DOTA's devkit."""
    every = Detections.join(found)
    scores = np.eye(every.labels.max() + 1)[every.labels] * every.scores[:, None]
    return Nms(iou=0.3, max_detections=len(every))(every.boxes, scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="trained on data=generated")
    model = load_model(parser.parse_args().checkpoint)
    data = ["data=generated", f"data.size={SIDE}", "data.train=1", "data.val=1", "data.test=20"]
    split = load_split(plain(compose("score", ["detections=none", *data]).data), "test")
    truth = [scene.objects for scene in split.scenes]
    print(f"{sum(map(len, truth)):,} objects")

    def show(name, tiling):
        results = detect_scenes(model.network, split.scenes, tiling, [model.postprocessor])
        s = score(truth, [found for [found] in results], split.classes, "coco")
        print(f"{name:28} mAP50 {s.map50:.4f}  mAP50:95 {s.map50_95:.4f}")

    show("whole, no seams", Tiling(SIDE))
    for overlap in (64, 16):
        show(f"overlap {overlap}, ours", Tiling(256, 256, overlap))
        with patch("nadirlab.inference.scenes.merge_windows", scene_wide_nms):
            show(f"overlap {overlap}, scene-wide NMS", Tiling(256, 256, overlap))


if __name__ == "__main__":
    main()
