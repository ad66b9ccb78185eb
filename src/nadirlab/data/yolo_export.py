"""Writing the splits that training uses in YOLO form, so that a rival trains on the same data."""

import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import yaml

from nadirlab import boxes
from nadirlab.data.images import measure_image, read_image
from nadirlab.data.tiles import tile_name
from nadirlab.data.windows import Tiling, crop, objects_in
from nadirlab.errors import UserError
from nadirlab.types import Dataset, Objects, Scene, Window

_MARK = "# Written by `nadirlab audit`, which replaces this folder when it exports again."


def export_yolo(dataset: Dataset, tiling: Tiling, folder: Path) -> Path:
    """Write images, labels and the YAML file, whose path is returned.

    The format cannot mark an object as ignored, so difficult, crowd and cut ones are left out.
    """
    description = folder / "data.yaml"
    ours = description.is_file() and description.read_bytes().startswith(_MARK.encode())
    if folder.exists() and any(folder.iterdir()) and not ours:
        raise UserError(f"{folder} holds other files. Move it away, or choose another output=.")
    splits = {name: scenes for name, scenes in dataset.splits.items() if scenes}
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        draft = Path(scratch, "new")
        for split, scenes in splits.items():
            images, labels = draft / "images" / split, draft / "labels" / split
            images.mkdir(parents=True)
            labels.mkdir(parents=True)
            with ThreadPoolExecutor(2) as pool:  # each holds a decoded scene
                list(pool.map(partial(_write_scene, tiling, images, labels), scenes))
        notes = "".join(f"# {split}: {dataset.origins[split]}\n" for split in splits)
        fields = {**{s: f"images/{s}" for s in splits}, "names": dict(enumerate(dataset.classes))}
        text = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False)
        (draft / description.name).write_text(f"{_MARK}\n{notes}{text}", encoding="utf-8")
        if folder.exists():
            folder.replace(Path(scratch, "old"))
        draft.replace(folder)
    return description


def _write_scene(tiling: Tiling, images: Path, labels: Path, scene: Scene) -> None:
    windows = tiling.windows(scene.width, scene.height)
    names = [tile_name(scene.name, window) if tiling.window else scene.name for window in windows]
    # Copied, never linked: some trainers rewrite the JPEG files that they are given.
    if len(windows) == 1 and measure_image(scene.path).orientation == 1:
        shutil.copyfile(scene.path, images / f"{names[0]}{scene.path.suffix.lower()}")
    else:
        image = read_image(scene.path)
        for name, window in zip(names, windows, strict=True):
            PIL.Image.fromarray(crop(image, window)).save(images / f"{name}.png", compress_level=1)
    for name, window in zip(names, windows, strict=True):
        objects = objects_in(scene.objects, window) if len(windows) > 1 else scene.objects
        (labels / f"{name}.txt").write_text(_lines(objects[~objects.ignored], window))


def _lines(objects: Objects, window: Window) -> str:
    rows = np.hstack([boxes.centres(objects.boxes), boxes.sizes(objects.boxes)]) / (window[2:] * 2)
    return "".join(
        f"{label} {x:.8f} {y:.8f} {width:.8f} {height:.8f}\n"
        for label, (x, y, width, height) in zip(objects.labels, rows, strict=True)
    )
