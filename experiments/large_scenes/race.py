"""Time one 4,096 px scene through nadirlab and through SAHI with Ultralytics.

Each contender has a process of its own, and goes from an array in memory to merged detections.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import offline

from nadirlab import Predictor

MIN_SCORE, THREADS, RUNS = 0.25, len(os.sched_getaffinity(0)), 3
OURS = ["best.ckpt", "model.onnx", "model.xml", "model_int8.xml"]
PEERS = ["peer.pt", "peer_openvino_model", "peer_int8_openvino_model"]


def sahi(path, batch_size):
    offline.keep_peers_offline(path.parent)
    import torch
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained(
        "ultralytics", str(path), device="cpu", confidence_threshold=MIN_SCORE, image_size=1024
    )
    model.model.overrides["nms"] = False  # the one-to-one head, which we run

    def detect(image):
        torch.set_num_threads(THREADS)  # loading a model leaves it a core short
        # Without its extra pass over the whole scene, which we do not make either.
        return get_sliced_prediction(
            image, model, 1024, 1024, perform_standard_pred=False, verbose=0, batch_size=batch_size
        ).object_prediction_list

    return detect


def measure(path, batch_size):
    image = np.load(path.with_name("scene.npy"))
    detect = sahi(path, batch_size) if path.name in PEERS else Predictor(path, min_score=MIN_SCORE)
    detect(image)
    times, cpu = [], time.process_time()
    for _ in range(RUNS):
        start = time.perf_counter()
        found = detect(image)
        times.append(time.perf_counter() - start)
    cores = (time.process_time() - cpu) / sum(times)
    print(
        f"{path.name:26} {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f}), "
        f"{cores:.1f} cores busy, {len(found)} detections"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what prepare.py wrote")
    parser.add_argument("--only", choices=OURS + PEERS)
    parser.add_argument("--peer-batch", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.only:
        measure(arguments.folder.resolve() / arguments.only, arguments.peer_batch)
    else:
        for name in OURS + PEERS:
            environment = os.environ | {"OMP_NUM_THREADS": str(THREADS)}
            subprocess.run([sys.executable, *sys.argv, "--only", name], env=environment, check=True)
