"""Handing a study's jobs to the Hydra launcher that the settings name."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import hydra
import joblib
import psutil
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from joblib.externals.loky.process_executor import TerminatedWorkerError
from omegaconf import DictConfig, open_dict

from nadirlab.cli.settings import quote_path
from nadirlab.cli.sweep import Point
from nadirlab.errors import UserError
from nadirlab.files import write_text
from nadirlab.study.job import Job, Machine, execute

# Hydra's own are one hour and no requeue, which would lose every real training.
SUBMITIT_DEFAULTS = {"timeout_min": 240, "max_num_timeout": 100, "cpus_per_task": 8}
GPU_REQUESTS = ("gpus_per_node", "gpus_per_task", "gres")
QUIET = ["hydra/hydra_logging=none", "hydra/job_logging=none", "hydra.output_subdir=null"]


def launcher_name(config: DictConfig) -> str:
    return str(config.hydra.runtime.choices["hydra/launcher"])


def launch(point: Point, jobs: Sequence[Job], wait: bool, pooled: bool = False) -> None:
    """Run the jobs. Without `wait`, those that another process is working on are passed over."""
    try:
        _hand_over(point, jobs, wait, pooled)
    except TerminatedWorkerError as error:
        left = [job for job in jobs if not job.settled()]
        if len(jobs) == 1:
            cause = "Its process was killed or crashed; the usual cause is too little memory."
            write_text(jobs[0].run.failure, f"{cause}\n\n{error}")
            return
        # One worker's death ends the pool, so each run that was under way is tried on its own.
        suspects = [job for job in left if job.run.record.exists()] or left[:1]
        others = [job for job in left if job not in suspects]
        for group in filter(None, [*([job] for job in suspects), others]):
            launch(point, group, wait, pooled=True)
    except RuntimeError as error:
        if not type(error).__module__.startswith("submitit"):
            raise
        raise UserError(
            f"{str(error).strip()}\nAny other jobs go on. `nadirlab report` shows what has "
            "finished, and this command finishes the rest."
        ) from error


def _hand_over(point: Point, jobs: Sequence[Job], wait: bool, pooled: bool) -> None:
    """`pooled` keeps even a lone job out of this process."""
    output = quote_path(f"output={jobs[0].study}")
    overrides = [*(word for word in point.overrides if not word.startswith("output=")), output]
    folders = ["hydra.sweep.dir=${output}", "hydra.sweep.subdir=."]
    config = hydra.compose("train", [*overrides, *QUIET, *folders], return_hydra_config=True)
    machine = Machine.here()
    if launcher_name(config).startswith("submitit"):
        _complete_submitit(config, overrides)
        machine, wait = replace(machine, detached=True), True
    else:
        from nadirlab.training.hardware import require_gpus

        require_gpus(config.trainer.accelerator, jobs[0].config["trainer"]["devices"])
    if launcher_name(config) == "joblib":
        at_once = _at_once(config, len(jobs))
        workers = 2 if pooled and len(jobs) == 1 else at_once
        config.hydra.launcher.update(n_jobs=workers, batch_size="1")
        machine = replace(machine, runs_at_once=at_once)

    context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks())
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=context, task_function=partial(_task, jobs, machine, wait), config=config
    )
    own = [word for word in overrides if not word.lstrip("+~").startswith("hydra")]
    for result in launcher.launch([[*own, f"+job={i}"] for i in range(len(jobs))], 0):
        _ = result.return_value  # raises what a job could not record itself


def _task(jobs: Sequence[Job], machine: Machine, wait: bool, config: DictConfig) -> None:
    execute(jobs[config.job], machine, wait)


def _at_once(config: DictConfig, jobs: int) -> int:
    """One run for each GPU, or on CPUs as many as cores and memory allow."""
    if config.hydra.launcher.n_jobs > 0:
        return int(min(config.hydra.launcher.n_jobs, jobs))
    import torch

    devices = config.trainer.devices
    if devices != 1 or config.trainer.accelerator not in ("auto", "cpu", "gpu", "cuda"):
        return 1
    if config.trainer.accelerator != "cpu" and torch.cuda.device_count():
        return min(torch.cuda.device_count(), jobs)
    threads = 1 if config.resources.threads == "auto" else config.resources.threads
    by_memory = psutil.virtual_memory().available // (config.budget.run_gb * 1e9)
    return max(int(min(joblib.cpu_count() // threads, by_memory, jobs)), 1)


def _complete_submitit(config: DictConfig, overrides: Sequence[str]) -> None:
    """Replace the plugin's defaults, but nothing that the user has set."""
    theirs = hydra.compose(
        "train", [f"hydra/launcher={launcher_name(config)}"], return_hydra_config=True
    ).hydra.launcher
    settings = config.hydra.launcher
    with open_dict(settings):
        for key, value in SUBMITIT_DEFAULTS.items():
            typed = any(word.startswith(f"hydra.launcher.{key}=") for word in overrides)
            if key in theirs and settings[key] == theirs[key] and not typed:
                settings[key] = value
    if config.trainer.accelerator != "cpu" and not any(map(settings.get, GPU_REQUESTS)):
        print("The jobs ask for no GPU; hydra.launcher.gpus_per_node=1 would.", file=sys.stderr)
