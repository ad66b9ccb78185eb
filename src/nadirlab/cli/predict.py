"""`nadirlab predict`: detect objects in images, folders and large scenes."""

import sys
import time
from collections import Counter
from pathlib import Path

from omegaconf import DictConfig
from rich.console import Console
from rich.progress import Progress

from nadirlab.cli.settings import plain
from nadirlab.errors import UserError
from nadirlab.inference.inputs import find_scenes
from nadirlab.inference.predictor import Prediction, Predictor
from nadirlab.inference.results import Results

MOST_DESCRIBED = 10  # scenes; those with a warning are always described


def run(config: DictConfig) -> None:
    settings = plain(config)
    source, output = (Path(str(settings.pop(key))) for key in ("source", "output"))
    scenes, pictures = find_scenes(source), settings.pop("pictures")
    predictor = Predictor(str(settings.pop("checkpoint")), **settings)
    results, began = Results(output, predictor.classes), time.perf_counter()
    console, begun = Console(stderr=True), set()
    with Progress(console=console, disable=not console.is_terminal, transient=True) as bar:
        task = bar.add_task("Detecting", total=len(scenes))

        def on_window(scene: Prediction) -> None:
            bar.advance(task, 1 / scene.windows)
            if scene.name not in begun:
                begun.add(scene.name)
                warning = _warning(scene)
                if warning or len(begun) <= MOST_DESCRIBED:
                    print(_describe(scene, predictor) + warning, flush=True)

        for prediction in predictor.each(scenes, pictures, on_window):
            results.add(prediction)
            if prediction.problem and len(scenes) > 1:
                print(f"Skipped: {prediction.problem}", file=sys.stderr)
    if results.scenes:
        names = results.write()
        print(_summary(results, predictor, time.perf_counter() - began))
        print(f"Wrote {', '.join(names)} to {output}")
    if results.problems:
        count = f"{len(results.problems):,} of {len(scenes):,} files failed. The first: "
        raise UserError(count * (len(scenes) > 1) + results.problems[0])


def _describe(scene: Prediction, predictor: Predictor) -> str:
    parts = [f"{scene.name}: {scene.width:,} × {scene.height:,} px"]
    if metres := scene.place and scene.place.metres(scene.width / 2, scene.height / 2):
        parts.append(f"{metres:.3g} m a pixel")
    if scene.stretch is not None:
        pairs = dict.fromkeys(f"{low:.5g} to {high:.5g}" for low, high in scene.stretch)
        parts.append(f"stretched from {' and '.join(pairs)}")
    tiling = predictor.tiling.choose(scene.width, scene.height)
    view = f"{scene.windows:,} window(s) of {tiling.window} px overlapping by {tiling.overlap}"
    return ", ".join([*parts, f"{view if tiling.window else 'whole'}, seen at {tiling.size} px"])


def _warning(scene: Prediction) -> str:
    if scene.unrectified:
        return ". It has control points but no map grid: for map layers, run gdalwarp on it first."
    if scene.place and scene.place.metres(scene.width / 2, scene.height / 2) is None:
        return (
            ". It names no coordinate system that leads to longitude and latitude: for GeoJSON, "
            "assign one, as with `gdal_translate -a_srs`."
        )
    return ""


def _summary(results: Results, predictor: Predictor, seconds: float) -> str:
    counts = Counter(label for scene in results.scenes for label in scene.found.labels.tolist())
    floor = predictor.model.postprocess["min_score"]
    text = (
        f"{counts.total():,} detection(s) at min_score={floor} in {len(results.scenes):,} "
        f"scene(s), in {seconds:.1f} s"
    )
    if skipped := sum(scene.skipped for scene in results.scenes):
        text += f" ({skipped:,} window(s) without data skipped)"
    if not counts:
        return f"{text}. Try a lower min_score=, or scale= if training had another resolution."
    found = (f"{count:,} {predictor.classes[label]}" for label, count in counts.most_common())
    return f"{text}: {', '.join(found)}"
