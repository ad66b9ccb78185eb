"""One training, from plain settings and a dataset to a checkpoint."""

import logging
import math
import signal
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment

from nadirlab.data.photometric import Photometric
from nadirlab.data.samples import Samples
from nadirlab.data.windows import Tiling
from nadirlab.inference.memory import keep_freed_memory
from nadirlab.inference.resolution import scene_sides
from nadirlab.metrics.metric import DetectionMetric
from nadirlab.models.build import build_detector
from nadirlab.models.checkpoint import Checkpoint
from nadirlab.training.clock import Clock, TimedClock
from nadirlab.training.data import DetectionData
from nadirlab.training.hardware import choose_precision
from nadirlab.training.module import DetectionModule
from nadirlab.training.recipe import Recipe
from nadirlab.training.recorder import AtomicCheckpointIO, Recorder, RunFiles
from nadirlab.types import Dataset


@dataclass(frozen=True)
class Resources:
    """What a training runs on, which is no part of its identity."""

    accelerator: str
    devices: int | list[int]
    threads: int
    workers: int
    compiled: bool = False
    progress_bar: bool = False
    save_every_s: float = 60
    seconds: float | None = None  # left of the run's `minutes`


def fit(
    settings: Mapping[str, Any],
    dataset: Dataset,
    files: RunFiles,
    resources: Resources,
    on_row: Callable[[dict[str, float]], None],
) -> None:
    """Train, from the resume point if there is one, and leave the chosen weights in `files`."""
    torch.set_num_threads(resources.threads)
    cv2.setNumThreads(resources.threads if resources.threads > 1 else 0)
    recipe, tiling = Recipe.of(settings["recipe"]), Tiling(**settings["tiling"])
    seed, classes, options = settings["seed"], list(dataset.classes), dict(settings["trainer"])

    photometric = Photometric(recipe.transforms) if recipe.transforms else None
    samples = Samples(
        dataset.splits["train"], tiling, recipe.augment, seed, recipe.balance, photometric
    )
    batches = _batches(len(samples), recipe.batch_size, options.pop("limit_train_batches"))
    clock = _clock(options, batches, recipe, dataset, tiling, resources.seconds)
    data = DetectionData(samples, dataset.splits["val"], recipe, clock, batches, resources.workers)

    detector = build_detector(settings["model"], len(classes), seed)
    if settings["model"]["weights"]:
        from nadirlab.models.weights import load_weights

        load_weights(detector, settings["model"]["weights"], classes)
    detector.adapt(samples.box_sizes(), seed)
    postprocess, metric = settings["postprocess"], DetectionMetric(classes, settings["protocol"])
    module = DetectionModule(
        detector, recipe, clock, tiling, postprocess, metric, seed, resources.compiled
    )

    scenes = dataset.splits["train"]
    seen = {"trained_on": sorted({s.digest for s in scenes}), "scene_sides": scene_sides(scenes)}
    template = Checkpoint(settings["model"], classes, tiling, postprocess, 0, {}, seen)
    recorder = Recorder(files, template, resources.save_every_s, on_row)
    trainer = _trainer(options, resources, recorder)
    resume_point = files.resume_point if files.resume_point.exists() else None
    trainer.fit(module, datamodule=data, ckpt_path=resume_point, weights_only=True)


def _batches(windows: int, batch_size: int, limit: float | None) -> int:
    """An epoch's length; as in Lightning, an int limit is a count and a float a share."""
    batches = math.ceil(windows / batch_size)
    if limit is None:
        return batches
    return max(min(batches, limit if isinstance(limit, int) else int(batches * limit)), 1)


def _clock(
    options: dict[str, Any],
    batches: int,
    recipe: Recipe,
    dataset: Dataset,
    tiling: Tiling,
    seconds: float | None,
) -> Clock:
    """Take the run's length out of the trainer's options: the recorder ends the run."""
    total, steps = options["max_epochs"] * batches, options.pop("max_steps")
    if steps > 0:
        total = (
            steps * recipe.accumulation()
            if total < 0
            else min(total, steps * recipe.accumulation())
        )
    options["max_epochs"] = -1 if seconds is not None else math.ceil(total / batches)
    if seconds is None:
        return Clock(total)
    scored = 2 * dataset.splits["val"] + dataset.splits["test"]
    windows = sum(len(tiling.windows(scene.width, scene.height)) for scene in scored)
    return TimedClock(seconds, windows, recipe.batch_size)


def _trainer(options: Mapping[str, Any], resources: Resources, recorder: Recorder) -> Trainer:
    devices = resources.devices
    several = (len(devices) if isinstance(devices, list) else devices) > 1
    _Manners.quieten()
    return Trainer(
        **{
            **options,
            "precision": choose_precision(options["precision"], resources.accelerator),
            "enable_progress_bar": resources.progress_bar,
            "accelerator": resources.accelerator,
            "devices": devices,
            # Lightning's plain DDP would run the whole command again in each process.
            "strategy": "ddp_spawn" if several else "auto",
            # A launcher, not Lightning, deals with Slurm.
            "plugins": [AtomicCheckpointIO(), LightningEnvironment()],
            "callbacks": [recorder, _Manners(resources.threads)],
            "logger": False,
            "enable_checkpointing": False,
            "enable_model_summary": False,
            "use_distributed_sampler": False,
            "num_sanity_val_steps": 0,
        }
    )


class _Manners(Callback):
    """Sets up each training process, partly against what Lightning does to it."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

    @staticmethod
    def quieten() -> None:
        for name in ("lightning.pytorch", "lightning.fabric"):
            logging.getLogger(name).setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module=r"lightning\.")

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self.quieten()
        keep_freed_memory()
        torch.set_num_threads(self.threads)  # sums depend on the number of threads
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        self.on_sigterm = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        signal.signal(signal.SIGTERM, self.on_sigterm)  # Lightning's would exit with status 0
