"""Sharing a machine's cores and GPUs between the runs that it works on at once."""

import gc
import itertools
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import joblib
import torch
from filelock import FileLock, Timeout

from nadirlab.study.job import Job, Machine
from nadirlab.training.fit import Resources
from nadirlab.training.hardware import choose_accelerator

MAX_WORKERS = 12


@contextmanager
def allot(job: Job, machine: Machine) -> Iterator[Resources]:
    wanted, trainer = job.config["resources"], job.config["trainer"]
    accelerator, devices = choose_accelerator(trainer["accelerator"]), trainer["devices"]
    processes = len(devices) if isinstance(devices, list) else devices
    cores = max(joblib.cpu_count() // (machine.runs_at_once * processes), 1)
    on_cpu = accelerator == "cpu"
    # Sums depend on the number of threads, so a study's must not depend on its launcher.
    threads = (cores if job.alone else 1) if on_cpu else min(cores, 4)
    workers = 0 if on_cpu else min(cores - 1, MAX_WORKERS)
    seconds = job.config["minutes"] and 60 * job.config["minutes"]
    if seconds and job.alone and not machine.detached:
        seconds -= time.time() - machine.started
    with ExitStack() as stack:
        if accelerator == "cuda" and devices == 1 and machine.runs_at_once > 1:
            devices = [_lease_gpu(job, machine, stack)]
        if accelerator == "cuda":  # while the lease holds: our next run may get another GPU
            stack.callback(torch.cuda.empty_cache)
            stack.callback(gc.collect)
        yield Resources(
            accelerator=accelerator,
            devices=devices,
            threads=threads if wanted["threads"] == "auto" else wanted["threads"],
            workers=workers if wanted["workers"] == "auto" else wanted["workers"],
            compiled=wanted["compile"],
            progress_bar=job.alone and trainer["enable_progress_bar"],
            save_every_s=wanted["save_every_s"],
            seconds=seconds,
        )


def first_device(resources: Resources) -> torch.device:
    if resources.accelerator != "cuda":
        return torch.device(resources.accelerator)
    return torch.device("cuda", resources.devices[0] if isinstance(resources.devices, list) else 0)


def _lease_gpu(job: Job, machine: Machine, stack: ExitStack) -> int:
    """The least used GPU. There are as many places as runs at once, so one is always free."""
    gpus = torch.cuda.device_count()
    for place in itertools.cycle(range(gpus * math.ceil(machine.runs_at_once / gpus))):
        with suppress(Timeout):
            lock = FileLock(job.study / ".gpus" / f"{machine.launcher_pid}-{place}", timeout=0.01)
            stack.enter_context(lock)
            break
    return place % gpus
