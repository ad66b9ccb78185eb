"""Time and peak memory of detection, scoring and merging, at 1× and 10× the work."""

import argparse
import time
import tracemalloc
from pathlib import Path

import numpy as np

from nadirlab.data.loading import load_split
from nadirlab.data.windows import Tiling
from nadirlab.inference.network import TorchNetwork
from nadirlab.inference.scenes import detect_scenes, place
from nadirlab.metrics.scoring import score
from nadirlab.models.build import build_detector
from nadirlab.postprocess.merge import merge_windows
from nadirlab.postprocess.nms import Nms
from nadirlab.types import Detections


def measure(name, size, function, *arguments):
    """Memory is that of Python and NumPy, taken in a first pass; PyTorch's is one batch's."""
    tracemalloc.start()
    function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    start = time.perf_counter()
    result = function(*arguments)
    print(f"{name:10} {size:28} {time.perf_counter() - start:7.3f} s {peak / 2**20:7.1f} MiB")
    return result


def car_park(columns, rows):
    """Windows of 1024 px that each see some 1,000 objects."""
    width, height = 824 * columns + 200, 824 * rows + 200
    windows = Tiling(1024, 1024, 200).windows(width, height)
    found = []
    for window in windows:
        corners = np.mgrid[-1:33, -1:33].reshape(2, -1).T * 32.0 - np.array(window[:2]) % 32
        ones = np.ones(len(corners))
        found.append(place(Detections.of(np.hstack([corners, corners + 20]), ones, ones), window))
    return windows, found, width, height


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="a DOTA folder; its first five scenes are used")
    settings = {"_target_": "nadirlab.data.readers.dota.read", "root": parser.parse_args().root}
    split = load_split(settings, "all")
    spec = {"family": "yolov5", "scale": "n", "weights": None, "modules": {}}
    network = TorchNetwork(build_detector(spec, len(split.classes)).fused())

    def detect(scenes):
        results = detect_scenes(network, scenes, Tiling(512, 1024, 200), [Nms(min_score=0)])
        return [found for [found] in results]

    scenes = split.scenes[:5]
    truth, found = [scene.objects for scene in scenes], detect(scenes)
    score(truth, found, split.classes, "dota")
    merge_windows(*car_park(2, 2))
    for times in (1, 10):
        measure("detection", f"{5 * times} scenes", detect, scenes * times)
    for times in (2, 20):
        size = f"{sum(map(len, found)) * times:,} detections"
        measure("scoring", size, score, truth * times, found * times, split.classes, "dota")
    for columns, rows in (6, 10), (24, 25):
        measure("merging", f"{columns * rows} windows", merge_windows, *car_park(columns, rows))


if __name__ == "__main__":
    main()
