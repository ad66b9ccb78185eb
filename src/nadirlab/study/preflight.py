"""Checks that take seconds, made before a sweep that may take days."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from lightning import Trainer

from nadirlab.data.photometric import Photometric
from nadirlab.errors import UserError
from nadirlab.metrics.metric import DetectionMetric
from nadirlab.models.build import build_detector
from nadirlab.models.probe import check_modules
from nadirlab.postprocess import build_postprocessor
from nadirlab.study.job import Job
from nadirlab.types import Dataset

_ACCELERATORS = ("auto", "cpu", "gpu", "cuda", "mps")
_PRECISIONS = ("32", "16", "16-mixed", "bf16", "bf16-mixed")
# Trainer options that a run sets itself, and what to use in their place.
_TAKEN = {
    "accumulate_grad_batches": "recipe.accumulate_to",
    "strategy": "trainer.devices",
    "num_nodes": "a launcher, with one node for each run",
    "logger": "logger=",
    "max_time": "minutes=",
    "fast_dev_run": "budget=smoke",
    "overfit_batches": "data.limit",
    "val_check_interval": "trainer.check_val_every_n_epoch",
    "min_epochs": "trainer.max_epochs",
    "min_steps": "trainer.max_steps",
    "callbacks": "your own Trainer, with nadirlab.training.module.DetectionModule",
}


def check_jobs(jobs: Sequence[Job], dataset: Dataset) -> None:
    for job in {job.variant: job for job in jobs}.values():
        settings, model = job.settings, job.settings["model"]
        _check_trainer(job)
        _check_resources(job.config["resources"])
        DetectionMetric(dataset.classes, settings["protocol"])
        for scoring in job.scorings:
            build_postprocessor(scoring.postprocess)
        if settings["recipe"]["transforms"]:
            Photometric(settings["recipe"]["transforms"])
        check_modules(model, len(dataset.classes), settings["tiling"]["size"])
        if model["weights"]:
            from nadirlab.models.weights import load_weights

            detector = build_detector(model, len(dataset.classes))
            report = load_weights(detector, model["weights"], dataset.classes)
            print(f"{job.variant}: {report}", file=sys.stderr)


def _check_trainer(job: Job) -> None:
    options = job.settings["trainer"]
    for key in options:
        if key in _TAKEN:
            raise UserError(f"trainer.{key} is not for setting here; use {_TAKEN[key]}.")
        if key not in inspect.signature(Trainer).parameters:
            raise UserError(f"Lightning's Trainer has no option {key}.")
    devices = options["devices"]
    count = len(devices) if isinstance(devices, list) else devices
    if not isinstance(count, int) or count < 1:
        raise UserError(f"trainer.devices is {devices}; give a count or a list, as in 2 or [0,2].")
    if job.settings["recipe"]["batch_size"] % count:
        raise UserError(f"Set recipe.batch_size to a multiple of the {count} devices.")
    if count > 1 and job.config["minutes"] is not None:
        raise UserError("Devices must agree on a run's length: drop minutes= or trainer.devices.")
    if options["accelerator"] not in _ACCELERATORS:
        choices = ", ".join(_ACCELERATORS)
        raise UserError(f"trainer.accelerator is {options['accelerator']}; use one of {choices}.")
    precision = options["precision"]
    if precision != "auto" and str(precision).removesuffix("-true") not in _PRECISIONS:
        raise UserError(f"trainer.precision is {precision}; use auto, 32, bf16-mixed or 16-mixed.")


def _check_resources(wanted: Mapping[str, Any]) -> None:
    for key, least in {"threads": 1, "workers": 0}.items():
        if wanted[key] != "auto" and not (isinstance(wanted[key], int) and wanted[key] >= least):
            raise UserError(f"resources.{key} is {wanted[key]}; use auto or a count from {least}.")
