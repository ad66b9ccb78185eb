"""A study's progress, read from its run folders, so that it works with every launcher."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from nadirlab.study.job import Job


@contextmanager
def watching(jobs: Sequence[Job]) -> Iterator[None]:
    """Show a bar for each run under way, and a line as soon as one ends."""
    stop = threading.Event()
    watcher = threading.Thread(target=_watch, args=(jobs, stop), daemon=True)
    if not jobs[0].alone:  # a single run has Lightning's bar
        watcher.start()
    try:
        yield
    finally:
        stop.set()
        if watcher.is_alive():
            watcher.join()


def _watch(jobs: Sequence[Job], stop: threading.Event) -> None:
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    label = TextColumn("{task.description}", markup=False)
    shown = console.is_terminal and jobs[0].config["trainer"]["enable_progress_bar"]
    columns = label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not shown) as bars:
        study = bars.add_task("trainings", total=len(jobs))
        left = {
            bars.add_task(f"  {job}, epochs", False, _epochs(job), visible=False): job
            for job in jobs
            if not job.settled()
        }
        last_look = False
        while left and not last_look:
            last_look = stop.wait(1)
            for bar, job in list(left.items()):
                if job.settled():
                    del left[bar]
                    bars.remove_task(bar)
                    console.print(f"[{len(jobs) - len(left)}/{len(jobs)}] {outcome(job)}")
                elif job.run.record.exists():
                    rows = job.run.curve.read_bytes().count(b"\n") if job.run.curve.exists() else 1
                    bars.start_task(bar)
                    bars.update(bar, visible=True, completed=rows - 1)
            bars.update(study, completed=len(jobs) - len(left))


def _epochs(job: Job) -> int | None:
    return None if job.config["minutes"] else job.config["trainer"]["max_epochs"]


def outcome(job: Job) -> str:
    if job.pending():
        cause = job.run.failure.read_text(encoding="utf-8").partition("\n")[0]
        return f"{job} failed: {cause} (details in {job.run.failure})"
    scores = job.run.scores(job.scorings[0].name, "val")
    return f"{job} finished" + (
        f", val mAP50 {scores.map50:.3f} ({scores.protocol})" if scores else ""
    )
