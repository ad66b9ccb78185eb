"""Score one checkpoint under plain NMS and the K-Detector at several k, from one network pass."""

import argparse
from pathlib import Path

from nadirlab.cli.settings import compose, plain
from nadirlab.data.loading import load_split
from nadirlab.inference.model import load_model
from nadirlab.inference.scenes import detect_scenes
from nadirlab.metrics.scoring import score
from nadirlab.postprocess.nms import Nms
from nadirlab.postprocess.smooth import KDetector


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="+", help="as for `nadirlab evaluate`")
    config = compose("evaluate", parser.parse_args().settings)
    model, split = load_model(Path(config.checkpoint)), load_split(plain(config.data), config.split)
    if tuple(model.classes) != split.classes:
        parser.error("the checkpoint and the dataset have different classes")
    options = {f"nms, iou={iou}": Nms(iou=iou) for iou in (0.5, 0.6)}
    options["nms, candidates=2500"] = Nms(candidates=2500)
    options |= {f"smooth, k={k}": KDetector(k_max=k) for k in (1, 2, 4, 8, 16, 32)}
    results = detect_scenes(model.network, split.scenes, model.tiling, list(options.values()))
    truth = [scene.objects for scene in split.scenes]
    for name, found in zip(options, zip(*results, strict=True), strict=True):
        scores = score(truth, found, split.classes, config.protocol)
        print(f"{name:22} mAP50 {scores.map50:.4f}  mAP50:95 {scores.map50_95:.4f}")


if __name__ == "__main__":
    main()
