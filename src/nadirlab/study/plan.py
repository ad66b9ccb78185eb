"""From settings to a study's jobs. A run is named by a digest of what determines its weights."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nadirlab.data.loading import load_dataset, split_fingerprint
from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.study.code import code_behind
from nadirlab.study.job import Job, Scoring
from nadirlab.study.manifest import Cell, Manifest
from nadirlab.study.runs import Run
from nadirlab.study.variants import Settings, Variant
from nadirlab.training.recipe import Recipe
from nadirlab.types import METRICS, Dataset

# Trainer options that leave the weights as they are.
_INCIDENTAL = {"accelerator", "deterministic", "enable_progress_bar", "profiler", "detect_anomaly"}


@dataclass(frozen=True)
class Plan:
    config: Settings
    dataset: Dataset
    jobs: list[Job]
    manifest: Manifest

    @property
    def folder(self) -> Path:
        return self.jobs[0].study


def digest(value: Any) -> str:
    """Of plain data; 1 and 1.0 are the same setting."""
    numbers_alike = json.loads(json.dumps(value), parse_int=float)
    return hashlib.sha256(json.dumps(numbers_alike, sort_keys=True).encode()).hexdigest()[:10]


def make_plan(variants: Sequence[Variant], seeds: Sequence[int]) -> Plan:
    config = variants[0].config
    trainings = [_training(variant.config) for variant in variants]
    dataset = load_dataset(config["data"])
    folder = Path(config["output"]).expanduser().resolve()
    existing = {path.name.rpartition("-")[2]: path for path in folder.glob("runs/*-seed*-*")}
    codes = [code_behind(training["model"]) for training in trainings]
    jobs: dict[str, Job] = {}
    for seed in seeds:  # so that a study cut short holds whole pairs
        for variant, training, code in zip(variants, trainings, codes, strict=True):
            settings = {**training, "seed": seed}
            name = digest(_identity(settings, variant.config, dataset))
            if name in jobs:
                raise UserError(
                    f"{variant.name} and {jobs[name].variant} are the same training. To compare "
                    "post-processors, list them under study.postprocessors."
                )
            readable = re.sub(r"[^\w+.=]+", "_", variant.name)[:60]
            run = Run(existing.get(name, folder / "runs" / f"{readable}-seed{seed}-{name}"))
            jobs[name] = Job(
                study=folder,
                run=run,
                variant=variant.name,
                settings=settings,
                config={**variant.config, "seed": seed},
                fingerprint=dataset.fingerprint,
                code=code,
                scorings=_scorings(variant),
                illustrated=seed == seeds[0],
                alone=len(variants) * len(seeds) == 1,
            )
    planned = list(jobs.values())
    return Plan(config, dataset, planned, _manifest(config, dataset, planned, folder))


def _training(config: Settings) -> Settings:
    """The settings that `training.fit` takes, less the seed; checked as far as is quick."""
    recipe = {k: v for k, v in config["recipe"].items() if k not in ("name", "epochs")}
    size = Recipe.of(recipe).image_size
    epochs, steps = config["trainer"]["max_epochs"], config["trainer"]["max_steps"]
    if not (
        isinstance(epochs, int) and isinstance(steps, int) and epochs and max(epochs, steps) > 0
    ):
        raise UserError(f"A run of {epochs} epochs trains nothing; set trainer.max_epochs.")
    minutes = config["minutes"]
    if not (minutes is None or (isinstance(minutes, int | float) and minutes > 0)):
        raise UserError(f"minutes is {minutes}; use a positive number, such as 2.5.")
    model = {k: v for k, v in config["model"].items() if k != "name"}
    model["modules"] = {k: spec for k, spec in model["modules"].items() if spec["enabled"]}
    return {
        "model": model,
        "recipe": recipe,
        "tiling": asdict(Tiling(size, config["data"]["window"], config["data"]["overlap"])),
        "trainer": config["trainer"],
        # These two choose the checkpoint.
        "postprocess": config["postprocess"],
        "protocol": config["protocol"],
    }


def _identity(settings: Settings, config: Settings, dataset: Dataset) -> Settings:
    trainer = {k: v for k, v in settings["trainer"].items() if k not in _INCIDENTAL}
    if isinstance(trainer["devices"], list):
        trainer["devices"] = len(trainer["devices"])
    model = {**settings["model"], "order": list(settings["model"]["modules"])}
    if model["weights"]:
        from nadirlab.models.weights import resolve_weights

        with resolve_weights(model["weights"]).open("rb") as file:
            model["weights"] = hashlib.file_digest(file, "sha256").hexdigest()
    data = {"data": dataset.fingerprint, "minutes": config["minutes"]}
    return {**settings, "model": model, "trainer": trainer, **data}


def _scorings(variant: Variant) -> list[Scoring]:
    def scoring(row: str, switches: list[str], spec: Mapping[str, Any]) -> Scoring:
        return Scoring(f"{spec['name']}-{digest(spec)}", row, switches, dict(spec))

    plain = variant.config["postprocess"]
    scorings = [scoring(variant.name, variant.switches, plain)]
    for name, spec in variant.config["study"]["postprocessors"].items():
        # Threshold, floor and candidates are the plain one's, so only the rule differs.
        shared = {key: plain[key] for key in spec.keys() & plain.keys() - {"name"}}
        row = name if variant.name == "baseline" else f"{variant.name}+{name}"
        scorings.append(scoring(row, [*variant.switches, name], spec | shared))
        if scorings[-1].name == scorings[0].name:
            raise UserError(f"{name} is the study's plain post-processor too; drop postprocess=.")
    return scorings


def _manifest(config: Settings, dataset: Dataset, jobs: Sequence[Job], folder: Path) -> Manifest:
    conditions = digest([dataset.fingerprint, config["protocol"], config["budget"]["name"]])
    cells = [
        Cell(
            scoring.variant,
            job.settings["seed"],
            job.run.folder.relative_to(folder).as_posix(),
            scoring.name,
            scoring.switches,
            conditions,
        )
        for scorings in zip(*(job.scorings for job in jobs), strict=True)
        for job, scoring in zip(jobs, scorings, strict=True)
    ]
    study, names = config["study"], [cell.variant for cell in cells]
    if study["reference"] not in [*names, "baseline"]:
        raise UserError(f"study.reference is {study['reference']}; use one of {sorted({*names})}.")
    if study["metric"] not in METRICS:
        raise UserError(f"study.metric is {study['metric']}; use one of {', '.join(METRICS)}.")
    weights = config["model"]["weights"]
    return Manifest(
        name=study["name"],
        dataset=dataset.name,
        classes=list(dataset.classes),
        origins=dataset.origins,
        leaks=[problem.message for problem in dataset.problems if problem.kind == "leak"],
        protocol=config["protocol"],
        setup={
            "model": config["model"]["family"],
            "scale": config["model"]["scale"],
            "recipe": config["recipe"]["name"],
            "budget": config["budget"]["name"],
            "epochs": _length(config),
            "image_size": config["recipe"]["image_size"],
            "weights": weights and Path(weights).name,
        },
        reference=study["reference"] if study["reference"] in names else names[0],
        metric=study["metric"],
        cells=cells,
        published=study["published"],
        fingerprints={k: split_fingerprint(dataset.classes, v) for k, v in dataset.splits.items()},
    )


def _length(config: Settings) -> int | None:
    """Epochs, unless something else ends the run."""
    limited = config["minutes"] is not None or config["trainer"]["max_steps"] > 0
    return None if limited else int(config["trainer"]["max_epochs"])
