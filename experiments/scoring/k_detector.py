"""Time an image through YOLOv5s at 800 px, under plain NMS and under the K-Detector."""

import argparse
import time
from pathlib import Path

import numpy as np

from nadirlab.data.images import read_image
from nadirlab.data.windows import pad, rescale
from nadirlab.inference.network import TorchNetwork
from nadirlab.models.build import build_detector
from nadirlab.postprocess import build_postprocessor

SIZE, CLASSES = 800, 20


def crowded(count, rng):
    """Outputs like a trained model's on a car park: one class, and nine boxes an object."""
    middles = np.repeat(rng.uniform(0, SIZE, (count // 9 + 1, 2)), 9, axis=0)[:count]
    boxes, scores = np.zeros((39375, 4), "f4"), np.zeros((39375, CLASSES), "f4")
    boxes[:count] = np.hstack([middles - 10, middles + 10]) + rng.normal(0, 1.5, (count, 4))
    scores[:count, 0] = rng.uniform(0.01, 1, count)
    return boxes, scores


def median_ms(function, *arguments):
    times = []
    for _ in range(21):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    image = read_image(parser.parse_args().image)
    batch = pad(rescale(image, SIZE / max(image.shape[:2])), SIZE)[None]
    spec = {"family": "yolov5", "scale": "s", "weights": None, "modules": {}}
    network = TorchNetwork(build_detector(spec, CLASSES).fused())
    network_ms = median_ms(network, batch)
    print(f"network {network_ms:.1f} ms")
    rng = np.random.default_rng(0)
    cases = [
        ("the network's own", 2500, [part[0] for part in network(batch)]),
        ("crowded", 2500, crowded(2500, rng)),
        ("crowded", 30000, crowded(30000, rng)),
    ]
    for name, count, (boxes, scores) in cases:
        floor = min(0.001, float(np.sort(scores, axis=None)[-count]))
        shared = {"candidates": count, "min_score": floor}
        plain, smooth = (
            median_ms(build_postprocessor({"name": kind, **shared}), boxes, scores)
            for kind in ("nms", "smooth")
        )
        print(
            f"{count:6,} candidates, {name}: NMS {plain:.2f} ms, K-Detector {smooth:.2f} ms, "
            f"{(smooth - plain) / (network_ms + plain):+.1%} an image"
        )


if __name__ == "__main__":
    main()
