"""What happens once for a whole study, before its jobs are launched and after."""

import shutil
import sys
import uuid
from dataclasses import replace

from filelock import FileLock, Timeout

from nadirlab.data.loading import summary
from nadirlab.data.pixels import PixelCache
from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.study.code import differences
from nadirlab.study.job import Job, publish
from nadirlab.study.plan import Plan
from nadirlab.study.progress import outcome
from nadirlab.study.runs import read_versioned

RESUME_COPIES = 5  # of the weights: live, averaged, best, and the optimiser's two moments
DETECTION_BYTES = 15_000  # compressed, for one window under one post-processor


def prepare(plan: Plan) -> None:
    """Find every fault that all jobs would share, fill the caches and write the manifest."""
    print(summary(plan.dataset), file=sys.stderr)
    with FileLock(plan.folder / ".lock"):
        notes = _settle_changed_code(plan)
        if jobs := [job for job in plan.jobs if job.pending()]:
            from nadirlab.study.preflight import check_jobs

            check_jobs(jobs, plan.dataset)
            _fill_cache(plan, jobs)
            print(f"Runs to do: {len(jobs)} of {len(plan.jobs)}, in {plan.folder}", file=sys.stderr)
        for job in jobs:
            job.run.failure.unlink(missing_ok=True)
        replace(plan.manifest, notes=notes).save(plan.folder)


def conclude(plan: Plan) -> None:
    failed = [job for job in plan.jobs if job.pending()]
    if len(failed) < len(plan.jobs) or not plan.jobs[0].alone:
        publish(plan.folder, plan.config["logger"])
    if failed:
        lines = [f"{len(failed)} of {len(plan.jobs)} trainings failed.", *map(outcome, failed)]
        raise UserError("\n  ".join(lines))
    if plan.jobs[0].alone:
        print(f"Checkpoint: {plan.jobs[0].run.best}")


def describe(plan: Plan) -> str:
    """The dry run: each job's state, and the disk that it still needs."""
    from nadirlab.models.build import build_detector

    weights, lines, kept = {}, [], 0.0
    for job in plan.jobs:
        if job.variant not in weights:
            detector = build_detector(job.settings["model"], len(plan.dataset.classes))
            weights[job.variant] = 4 * sum(t.numel() for t in detector.state_dict().values())
        tiling = Tiling(**job.settings["tiling"])
        scenes = plan.dataset.splits["val"] + plan.dataset.splits["test"]
        windows = sum(len(tiling.windows(scene.width, scene.height)) for scene in scenes)
        needed = weights[job.variant] * (not job.run.cost.exists())
        needed += DETECTION_BYTES * windows * len(job.pending())
        kept += needed
        state = job.run.state([scoring.name for scoring in job.scorings])
        mark = ", made by other code" if _changes(job) else ""
        lines.append(f"{job!s:40} {state + mark:12} {needed / 1e6:8.0f} MB")
    nearest = next(folder for folder in (plan.folder, *plan.folder.parents) if folder.exists())
    return "\n".join(lines) + (
        f"\nAbout {kept / 1e9:.2f} GB to keep in {plan.folder}, and "
        f"{RESUME_COPIES * max(weights.values()) / 1e9:.2f} GB more for each run under way; "
        f"{shutil.disk_usage(nearest).free / 1e9:.0f} GB are free."
    )


def _changes(job: Job) -> list[str]:
    if not job.run.record.exists():
        return []
    return differences(read_versioned(job.run.record)["code"], job.code)


def _settle_changed_code(plan: Plan) -> list[str]:
    """Deal with the runs that other code made, and return what the report must say of them."""
    choice = plan.config["changed_code"]
    if choice not in ("stop", "reuse", "retrain"):
        raise UserError(f"changed_code is {choice}; use stop, reuse or retrain.")
    stale = []
    for job in filter(_changes, plan.jobs):
        if job.run.best.exists() or job.run.resume_point.exists():
            stale.append(job)
        else:  # it left no weights, so there is nothing to choose
            _set_aside(job)
    if not stale:
        return []
    modules = sorted({name for job in stale for name in _changes(job)})
    what = f"{', '.join(modules)} changed after these runs began: {'; '.join(map(str, stale))}."
    if choice == "stop":
        raise UserError(
            f"{what}\nAdd changed_code=reuse to keep them, marked in the report, or "
            "changed_code=retrain to train them again; the old ones then move to superseded/."
        )
    if choice == "reuse":
        return [f"Reused although {what}"]
    for job in stale:
        _set_aside(job)
    return []


def _set_aside(job: Job) -> None:
    place = job.study / "superseded" / f"{job.run.folder.name}-{uuid.uuid4().hex[:6]}"
    place.parent.mkdir(exist_ok=True)
    try:
        with job.run.lock().acquire(timeout=1):
            pass
    except Timeout:
        raise UserError(f"{job} is being trained by other code; stop that first.") from None
    job.run.folder.rename(place)


def _fill_cache(plan: Plan, jobs: list[Job]) -> None:
    scenes, limit = plan.dataset.splits["train"], plan.config["resources"]["cache_gb"]
    for tiling in {Tiling(**job.settings["tiling"]) for job in jobs if not job.run.cost.exists()}:
        cache = PixelCache(tiling)
        if (stored := cache.fill(scenes, limit)) < len(scenes) and tiling.window:
            print(
                f"Only {stored} of {len(scenes)} scenes fit in {cache.folder}; the others are "
                "decoded for each window, which is slow. Raise resources.cache_gb, or set "
                "NADIRLAB_CACHE to a larger disk.",
                file=sys.stderr,
            )
