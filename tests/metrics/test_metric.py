import json
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import torch
from tests.metrics.literal import CLASSES, scenes

from nadirlab.metrics.metric import DetectionMetric
from nadirlab.metrics.scoring import score
from nadirlab.types import METRICS, Detections, Objects

TRUTH, FOUND = scenes(3, count=9, crowds=True, ties=True)
SHARES = [(slice(0, None, 2), slice(1, None, 2)), (slice(None), slice(0)), (slice(0), slice(None))]


def computed(metric):
    return {name: value.item() for name, value in metric.compute().items()}


def expected(protocol):
    return {name: getattr(score(TRUTH, FOUND, CLASSES, protocol), name) for name in METRICS}


def test_the_metric_gives_the_scores_and_resets():
    metric = DetectionMetric(CLASSES, "dota")
    metric.update(FOUND[:4], TRUTH[:4])
    metric.update(FOUND[4:], TRUTH[4:])
    assert computed(metric) == expected("dota")
    metric.reset()
    metric.update([Detections.of()], [Objects.of()])
    assert computed(metric) == dict.fromkeys(METRICS, 0)


def test_two_processes_score_like_one_even_if_one_is_empty(tmp_path):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.metrics.test_metric", str(rank), str(tmp_path)],
            cwd=Path(__file__).parents[2],
            env={**os.environ, "GLOO_SOCKET_IFNAME": loopback},
        )
        for rank in range(2)
    ]
    try:
        assert [rank.wait(180) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    for rank in range(2):
        assert json.loads((tmp_path / f"{rank}.json").read_text()) == [expected("coco")] * 3


def run_rank(rank, folder):
    store = torch.distributed.FileStore(str(folder / "store"), 2)
    torch.distributed.init_process_group(
        "gloo", store=store, rank=rank, world_size=2, timeout=timedelta(seconds=120)
    )
    metric, results = DetectionMetric(CLASSES, "coco"), []
    for shares in SHARES:
        for found, truth in zip(FOUND[shares[rank]], TRUTH[shares[rank]], strict=True):
            metric.update([found], [truth])
        results.append(computed(metric))
        metric.reset()
    (folder / f"{rank}.json").write_text(json.dumps(results))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    run_rank(int(sys.argv[1]), Path(sys.argv[2]))
