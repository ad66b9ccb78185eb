"""`nadirlab evaluate`: score a checkpoint."""

from dataclasses import asdict, replace
from pathlib import Path

from omegaconf import DictConfig
from rich.console import Console
from rich.progress import track

from nadirlab.cli.settings import plain
from nadirlab.data.loading import load_split
from nadirlab.inference.evaluation import detect_split
from nadirlab.inference.formats.dota import write_task2
from nadirlab.inference.formats.table import write_csv
from nadirlab.inference.model import Model, load_model
from nadirlab.metrics import pictures
from nadirlab.metrics.matching import match
from nadirlab.metrics.mistakes import find_mistakes
from nadirlab.metrics.protocols import find_protocol
from nadirlab.metrics.scoring import summarise
from nadirlab.metrics.summary import print_scores, require_objects, write_metrics


def run(config: DictConfig) -> None:
    protocol, output, model = find_protocol(config.protocol), Path(config.output), _model(config)
    split = load_split(plain(config.data), config.split)
    if split.labelled:
        require_objects(split)
    output.mkdir(parents=True, exist_ok=True)
    scenes, console = detect_split(model, split, config.batch_size), Console(stderr=True)
    quiet = not console.is_terminal
    found = list(track(scenes, "Detecting", len(split.scenes), console=console, disable=quiet))

    # An earlier result must not pass for part of this one.
    for name in ("metrics.json", "Task2.zip", *pictures.FILES):
        (output / name).unlink(missing_ok=True)
    named = {scene.name: part for scene, part in zip(split.scenes, found, strict=True)}
    write_csv(output / "detections.csv", named.items(), split.classes)
    if not split.labelled:
        print(f"Nothing to score: split={config.split} is {split.origin}.")
        print(f"Wrote {output / 'detections.csv'}")
        if config.data.name == "dota":
            write_task2(output / "Task2.zip", named, split.classes)
            print(f"Wrote and checked {output / 'Task2.zip'}, for DOTA's evaluation server")
        return

    truth = [scene.objects for scene in split.scenes]
    matches = match(truth, found, len(split.classes), protocol)
    scores = summarise(matches, len(truth), split.classes, protocol)
    mistakes = find_mistakes(truth, found, matches, protocol)
    trained_on = set(model.info.get("trained_on", ()))
    about = {
        "dataset": config.data.name,
        "split": config.split,
        "checkpoint": str(config.checkpoint),
        "tiling": asdict(model.tiling),
        "postprocess": model.postprocess,
        "best_f1_score": mistakes.min_score,
        "images_trained_on": sum(scene.digest in trained_on for scene in split.scenes),
    }
    write_metrics(output / "metrics.json", scores, split, about)
    print_scores(scores, split, found)
    if about["images_trained_on"]:
        print(
            f"LEAK: the checkpoint was trained on {about['images_trained_on']:,} of these "
            f"{len(truth):,} images, which flatters the scores. Give the data.* settings that it "
            "was trained with, and split=report."
        )
    pictures.write_pictures(output, split.scenes, split.classes, scores, matches, mistakes)
    print(f"Wrote metrics.json, detections.csv and the pictures to {output}")


def _model(config: DictConfig) -> Model:
    postprocess = plain(config.postprocess) if "postprocess" in config else None
    path = Path(str(config.checkpoint))
    model = load_model(path, postprocess, config.min_score, config.device, config.trust)
    given = {key: config.data[key] for key in ("window", "overlap")}
    tiling = replace(model.tiling, **{k: v for k, v in given.items() if v != "checkpoint"})
    view = f"{tiling.window} px windows overlapping by {tiling.overlap}"
    print(
        f"{path}: {view if tiling.window else 'whole images'} at {tiling.size} px, "
        f"postprocess={model.postprocess['name']}, min_score={model.postprocess['min_score']}"
    )
    return replace(model, tiling=tiling)
