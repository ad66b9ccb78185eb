"""What a job does while it holds its run's lock: train, then score the chosen checkpoint."""

import csv
import statistics
import time
from collections.abc import Sequence

import numpy as np
import torch

from nadirlab.data.images import read_image
from nadirlab.data.loading import load_dataset
from nadirlab.data.windows import Tiling, crop, pad, rescale
from nadirlab.errors import UserError
from nadirlab.files import write_json
from nadirlab.inference.network import TorchNetwork
from nadirlab.inference.scenes import detect_scenes
from nadirlab.metrics.scoring import score
from nadirlab.models.checkpoint import Checkpoint
from nadirlab.models.cost import gflops
from nadirlab.postprocess import Postprocessor, build_postprocessor
from nadirlab.study.code import code_behind, differences
from nadirlab.study.job import Job, Machine, Scoring
from nadirlab.study.pictures import draw_examples
from nadirlab.study.provenance import record_start
from nadirlab.study.resources import allot, first_device
from nadirlab.study.tracking import tracking
from nadirlab.training.fit import fit
from nadirlab.training.recorder import RunFiles
from nadirlab.types import Dataset, Scene, Scores

LATENCY_WINDOWS = 5


def work(job: Job, machine: Machine) -> None:
    run, dataset = job.run, _as_planned(job)
    with allot(job, machine) as resources:
        token = record_start(job, dataset, resources)
        pending = job.pending()
        with tracking(job, job.scorings[0], token, dataset) as tracker:
            if not run.cost.exists():
                files = RunFiles(run.curve, run.best, run.resume_point)
                fit(job.settings, dataset, files, resources, tracker.log_row)
                _close_training(job)
            run.resume_point.unlink(missing_ok=True)
            torch.set_num_threads(resources.threads)
            results = _score(job, pending, dataset, first_device(resources))
            if job.scorings[0] in pending:
                tracker.log_result(results[0][0])
    for scoring, (scores, latency) in zip(pending, results, strict=True):
        if scoring != job.scorings[0]:
            with tracking(job, scoring, token, dataset) as tracker:
                tracker.log_curve()
                tracker.log_result(scores)
        run.save_scores(scoring.name, scores, latency)


def _as_planned(job: Job) -> Dataset:
    if changed := differences(job.code, code_behind(job.settings["model"])):
        raise UserError(f"{', '.join(changed)} changed while this job waited. Run the study again.")
    dataset = load_dataset(job.config["data"])
    if dataset.fingerprint != job.fingerprint:
        raise UserError("The dataset changed while this job waited. Run the study again.")
    return dataset


def _close_training(job: Job) -> None:
    checkpoint = Checkpoint.load(job.run.best)
    detector = checkpoint.build(trust=True)
    with job.run.curve.open(encoding="utf-8") as file:
        *_, last = csv.DictReader(file)
    cost = {
        "parameters": sum(parameter.numel() for parameter in detector.parameters()),
        "gflops": gflops(detector, checkpoint.tiling.size),
        "train_seconds": float(last["seconds"]),
    }
    write_json(job.run.cost, cost)


def _score(
    job: Job, scorings: Sequence[Scoring], dataset: Dataset, device: torch.device
) -> list[tuple[dict[str, Scores], float]]:
    """Each scoring's scores by split and its latency, from one pass of the network."""
    checkpoint = Checkpoint.load(job.run.best)
    detector, tiling = checkpoint.build(trust=True).fused().to(device), checkpoint.tiling
    network = TorchNetwork(detector)
    rules = {s.name: build_postprocessor(s.postprocess, checkpoint.step) for s in scorings}
    scores: dict[str, dict[str, Scores]] = {name: {} for name in rules}
    for split in ("val", "test"):
        if not (scenes := dataset.splits[split]):
            continue
        truth = [scene.objects for scene in scenes]
        job.run.save_truth(split, scenes)
        by_scene = detect_scenes(network, scenes, tiling, list(rules.values()))
        for name, found in zip(rules, zip(*by_scene, strict=True), strict=True):
            job.run.save_detections(name, split, found)
            scores[name][split] = score(truth, found, dataset.classes, job.settings["protocol"])
        if job.illustrated:
            folder = job.run.pictures / split
            draw_examples(detector, scenes, dataset.classes, tiling, rules, folder)
    timed = dataset.splits["train"][:LATENCY_WINDOWS]
    latencies = _latencies_ms(network, list(rules.values()), timed, tiling)
    return list(zip(scores.values(), latencies, strict=True))


def _latencies_ms(
    network: TorchNetwork, rules: Sequence[Postprocessor], scenes: Sequence[Scene], tiling: Tiling
) -> list[float]:
    """Median time for one window. The rules share the network's time, so its noise cancels."""
    seconds = []
    for scene in scenes:
        pixels = crop(read_image(scene.path), tiling.windows(scene.width, scene.height)[0])
        image = pad(rescale(pixels, tiling.scale(scene.width, scene.height)), tiling.size)
        marks = [time.perf_counter()]
        boxes, class_scores = network(image[None])
        marks.append(time.perf_counter())
        for rule in rules:
            rule(boxes[0], class_scores[0])
            marks.append(time.perf_counter())
        seconds.append(np.diff(marks))
    forward, *own = (1000 * statistics.median(column) for column in zip(*seconds, strict=True))
    return [float(forward + rule) for rule in own]
