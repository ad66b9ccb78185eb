"""A job: one training and its scorings, done by whichever process takes the run's lock."""

import errno
import multiprocessing
import os
import sys
import threading
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psutil
from filelock import FileLock, Timeout

from nadirlab.errors import UserError
from nadirlab.files import atomic, write_text
from nadirlab.study.manifest import Manifest
from nadirlab.study.runs import Run


@dataclass(frozen=True)
class Scoring:
    name: str
    variant: str  # the table's row
    switches: list[str]
    postprocess: dict[str, Any]


@dataclass(frozen=True)
class Job:
    study: Path
    run: Run
    variant: str
    settings: dict[str, Any]  # what `training.fit` takes
    config: dict[str, Any]  # everything, resolved
    fingerprint: str  # of the data, when the study was planned
    code: dict[str, str]  # likewise
    scorings: list[Scoring]
    illustrated: bool  # draws the report's pictures
    alone: bool  # a single run, and no study

    def __str__(self) -> str:
        return f"{self.variant}, seed {self.settings['seed']}"

    def pending(self) -> list[Scoring]:
        return [scoring for scoring in self.scorings if not self.run.scored(scoring.name)]

    def settled(self) -> bool:
        return not self.pending() or self.run.failure.exists()


@dataclass(frozen=True)
class Machine:
    """How a job was launched."""

    launcher_pid: int
    started: float
    folder: Path
    import_paths: list[str]
    runs_at_once: int = 1
    detached: bool = False  # it outlives the command, so the last job writes the report

    @classmethod
    def here(cls) -> Self:
        return cls(os.getpid(), psutil.Process().create_time(), Path.cwd(), sys.path.copy())


def execute(job: Job, machine: Machine, wait: bool) -> None:
    """Do what is left of the job. A failure is recorded, and only a full disk stops the study."""
    os.chdir(machine.folder)
    sys.path += [path for path in machine.import_paths if path not in sys.path]
    if multiprocessing.get_start_method() == "loky":  # joblib's, which cannot start loader workers
        multiprocessing.set_start_method("spawn", force=True)
    if not machine.detached and os.getpid() != machine.launcher_pid:
        _end_with(machine.launcher_pid)
    try:
        with job.run.lock().acquire(timeout=-1 if wait else 0.5):
            if not job.settled():
                _attempt(job, machine)
    except Timeout:
        return
    if machine.detached:
        _report_if_last(job)


def _attempt(job: Job, machine: Machine) -> None:
    from nadirlab.study.work import work  # torch, which a finished study does without

    try:
        work(job, machine)
    except Exception as error:
        details = traceback.format_exc()
        if any(f"[Errno {code}]" in details for code in (errno.ENOSPC, errno.EDQUOT)):
            # Launchers catch exceptions and go on; they let an exit through.
            sys.exit(f"Error: the disk is full ({job.run.folder}). Free some and run this again.")
        cause = str(error) if isinstance(error, UserError) else details.strip().splitlines()[-1]
        write_text(job.run.failure, f"{' '.join(cause.split())}\n\n{details}")


def _end_with(pid: int) -> None:
    """A pool's worker would go on training after its study was killed."""

    def watch() -> None:
        while os.getppid() == pid:
            time.sleep(0.2)
        os._exit(1)

    if not any(thread.name == "orphan-watch" for thread in threading.enumerate()):
        threading.Thread(target=watch, name="orphan-watch", daemon=True).start()


def _report_if_last(job: Job) -> None:
    cells = Manifest.load(job.study).cells
    runs = [(Run(job.study / cell.run), cell.scoring) for cell in cells]
    if all(run.scored(scoring) or run.failure.exists() for run, scoring in runs):
        publish(job.study, job.config["logger"])


def publish(study: Path, logger: dict[str, Any]) -> None:
    """Write the report, and mirror it on W&B unless that already holds these results."""
    from nadirlab.study.report import write_report

    mirrored = study / "wandb" / "results.csv"
    with FileLock(study / ".lock"):
        write_report(study, study)
        results = (study / "results.csv").read_bytes()
        if logger["name"] == "wandb" and not (
            mirrored.exists() and mirrored.read_bytes() == results
        ):
            from nadirlab.study.summary import log_summary

            log_summary(study, logger)
            with atomic(mirrored) as scratch:
                scratch.write_bytes(results)
