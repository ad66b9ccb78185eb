"""Mirroring runs on Weights & Biases. Nothing that goes wrong there reaches a training."""

import csv
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nadirlab.data.images import read_image
from nadirlab.data.windows import pad, rescale
from nadirlab.study.job import Job, Scoring
from nadirlab.types import METRICS, Dataset, Detections, Scene, Scores

PATIENCE_S = 30  # with a service that does not answer
OVERLAYS, OVERLAY_SIDE = 4, 800
_SIDES = ("minX", "minY", "maxX", "maxY")


def logged_in() -> bool:
    """Whether W&B finds a key; this neither prompts nor asks the network."""
    return bool(_wandb().login(prompt=False, verify=False))


def _wandb() -> Any:
    os.environ.update(WANDB_ERROR_REPORTING="false", WANDB_SILENT="true")
    import wandb

    return wandb


@contextmanager
def shielded() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error).partition("\n")[0]  # the rest may be a whole error page
        print(f"W&B failed, which changes no result: {cause}", file=sys.stderr)


@contextmanager
def start_run(settings: Mapping[str, Any], folder: Path, **details: Any) -> Iterator[Any]:
    """A W&B run that ends with its true exit code: offline if need be, None if even that fails."""
    wandb = _wandb()
    mode = os.environ.get("WANDB_MODE", "auto") if settings["mode"] == "auto" else settings["mode"]
    if mode in ("auto", "online"):
        mode = "offline"
        with shielded():
            mode = "online" if logged_in() else "offline"
    run, exit_code = None, 1
    for attempt in dict.fromkeys([mode, "offline"]):
        with shielded():
            if run is None and attempt != mode:
                wandb.teardown()  # the failed start still holds the run's id
            run = run or wandb.init(
                project=settings["project"],
                entity=settings["entity"],
                dir=folder,
                mode=attempt,
                resume="allow" if attempt == "online" else None,
                reinit="create_new",
                settings=wandb.Settings(
                    init_timeout=PATIENCE_S,
                    finish_timeout=4 * PATIENCE_S,
                    console="off",
                    disable_git=True,
                    x_disable_stats=attempt != "online",
                    x_disable_meta=attempt != "online",
                    x_save_requirements=False,
                ),
                **details,
            )
    try:
        yield run
        exit_code = 0
    finally:
        if run is not None:
            with shielded():
                run.finish(exit_code)


@dataclass(frozen=True)
class Tracker:
    """One variant at one seed. With no W&B run it does nothing."""

    job: Job
    scoring: Scoring
    dataset: Dataset
    run: Any = None

    def log_row(self, row: Mapping[str, float]) -> None:
        if self.run is not None:
            with shielded():
                self.run.log(dict(row), step=int(row["epoch"]), commit=True)

    def log_curve(self) -> None:
        """Replay the training that this variant shares with the plain one."""
        with self.job.run.curve.open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                self.log_row({key: float(value) for key, value in row.items() if value})

    def log_result(self, splits: Mapping[str, Scores]) -> None:
        if self.run is None:
            return
        wandb = _wandb()
        with shielded():
            for split, scores in splits.items():
                rows = [[name, *(of[m] for m in METRICS)] for name, of in scores.per_class.items()]
                self.run.log({f"{split}/per_class": wandb.Table(["class", *METRICS], rows)})
                self.run.summary.update({f"{split}/{m}": getattr(scores, m) for m in METRICS})
            if "val" in splits:
                found = self.job.run.detections(self.scoring.name, "val")
                scenes = self.dataset.splits["val"]
                shown = list(zip(scenes, found, strict=True))[:: -(-len(scenes) // OVERLAYS)]
                images = [_overlay(*pair, self.dataset.classes) for pair in shown]
                self.run.log({"val/examples": images})
            if self.job.config["logger"]["log_model"] and self.scoring == self.job.scorings[0]:
                self.run.log_artifact(self.job.run.best, name=f"model-{self.run.id}", type="model")


def _overlay(scene: Scene, found: Detections, classes: Sequence[str]) -> Any:
    """The scene with its labels and its surer detections, as layers that W&B can switch."""
    extent, objects = max(scene.width, scene.height), scene.objects
    found = found[np.argsort(-found.scores)[: 2 * len(objects) + 10]]
    layers = {
        "labels": (objects.boxes, objects.labels, np.ones(len(objects))),
        "detections": (found.boxes, found.labels, found.scores),
    }
    boxes = {
        name: {
            "class_labels": dict(enumerate(classes)),
            "box_data": [
                {
                    "position": dict(zip(_SIDES, (box / extent).tolist(), strict=True)),
                    "class_id": int(label),
                    "scores": {"score": float(score)},
                }
                for box, label, score in zip(*columns, strict=True)
            ],
        }
        for name, columns in layers.items()
    }
    # W&B shows a list of images properly only if they are of one size.
    image = pad(rescale(read_image(scene.path), OVERLAY_SIDE / extent), OVERLAY_SIDE)
    return _wandb().Image(image, caption=scene.name, boxes=boxes, file_type="jpg")


@contextmanager
def tracking(job: Job, scoring: Scoring, token: str, dataset: Dataset) -> Iterator[Tracker]:
    config, seed = job.config, job.settings["seed"]
    if config["logger"]["name"] != "wandb":
        yield Tracker(job, scoring, dataset)
        return
    switches = [*config["model"]["modules"], *config["study"]["postprocessors"], *scoring.switches]
    flat = {
        "study": config["study"]["name"],
        "variant": scoring.variant,
        "seed": seed,
        "dataset": dataset.name,
        "protocol": config["protocol"],
        "budget": config["budget"]["name"],
        **{f"model/{key}": config["model"][key] for key in ("family", "scale")},
        **{f"switch/{name}": name in scoring.switches for name in switches},
        **{f"recipe/{key}": value for key, value in config["recipe"].items()},
        **{f"postprocess/{key}": value for key, value in scoring.postprocess.items()},
    }
    details = {"group": flat["study"], "name": f"{scoring.variant}-seed{seed}", "config": flat}
    run_id = f"{token}-{scoring.name}"
    with start_run(config["logger"], job.study, id=run_id, job_type="train", **details) as run:
        yield Tracker(job, scoring, dataset, run)
