"""`run.json`: what a run was made from, and on what."""

import platform
import uuid
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

import torch

from nadirlab.files import write_json
from nadirlab.study.job import Job
from nadirlab.study.resources import first_device
from nadirlab.study.runs import FORMAT, read_versioned
from nadirlab.training.fit import Resources
from nadirlab.training.hardware import choose_precision
from nadirlab.types import Dataset

LIBRARIES = ("nadirlab", "torch", "lightning", "torchmetrics", "numpy", "numba", "cv2", "PIL")


def record_start(job: Job, dataset: Dataset, resources: Resources) -> str:
    """Add this start to the run's record, and return the token that its W&B ids are made from."""
    if job.run.record.exists():
        record = read_versioned(job.run.record)
    else:
        record = {
            "format": FORMAT,
            "token": uuid.uuid4().hex[:10],
            "config": job.config,
            "fingerprint": dataset.fingerprint,
            "code": job.code,
            "starts": [],
            "splits": {name: [s.name for s in scenes] for name, scenes in dataset.splits.items()},
        }
    record["starts"].append(_start(job, resources))
    write_json(job.run.record, record)
    return str(record["token"])


def _start(job: Job, resources: Resources) -> dict[str, Any]:
    device = first_device(resources)
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
        "libraries": {
            module.__name__: module.__version__ for module in map(import_module, LIBRARIES)
        },
        "system": platform.platform(),
        "processor": f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}",
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "precision": choose_precision(job.config["trainer"]["precision"], resources.accelerator),
        **asdict(resources),
    }
