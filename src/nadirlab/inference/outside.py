"""Anyone's detections, laid against the scenes and classes of a split."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath

import numpy as np

from nadirlab.data.images import SUFFIXES
from nadirlab.data.loading import Split
from nadirlab.data.tiles import tile_origin
from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.inference.formats.coco import read_coco
from nadirlab.inference.formats.dota import CLASS_FILE, read_task2
from nadirlab.inference.formats.rows import Rows
from nadirlab.inference.formats.table import read_csv
from nadirlab.inference.names import Names
from nadirlab.inference.scenes import place
from nadirlab.postprocess.merge import merge_windows
from nadirlab.types import Detections, Scene

Origin = tuple[int, int] | None  # of a tile; None for a whole scene


def read_detections(
    path: Path, split: Split, tiling: Tiling, first_category: int | None = None
) -> list[Detections]:
    """An entry a scene. Detections on tiles, which `tiling` must have cut, are merged."""
    rows = _read(path, split, first_category)
    images, found = rows.arrays()
    if len(found) and 0 < found.boxes.max() <= 1.5:
        raise UserError(
            f"The boxes in {path} are shares of the image's sides. Give them in pixels."
        )
    labels = np.array(_labels(rows, split), np.int64)
    found = Detections(found.boxes, found.scores, labels[found.labels])
    by_image = np.split(np.argsort(images, kind="stable"), np.bincount(images).cumsum())
    parts: list[dict[Origin, list[Detections]]] = [defaultdict(list) for _ in split.scenes]
    for (scene, origin), own in zip(_places(rows, split), by_image, strict=False):
        parts[scene][origin].append(found[own])
    return [
        _whole_scene(path, scene, own, tiling)
        for scene, own in zip(split.scenes, parts, strict=True)
    ]


def _read(path: Path, split: Split, first_category: int | None) -> Rows:
    suffix = path.suffix.lower()
    if not path.exists():
        raise UserError(f"{path} does not exist. Set detections= to a file or a Task 2 folder.")
    if path.is_dir() or suffix == ".zip" or CLASS_FILE.fullmatch(path.name):
        return read_task2(path)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise UserError(f"{path} is a workbook. Save it as CSV (UTF-8).")
    return read_coco(path, split, first_category) if suffix == ".json" else read_csv(path)


def _labels(rows: Rows, split: Split) -> list[int]:
    names, labels = Names(split.classes), []
    for name, (_, where) in rows.classes.items():
        if (label := names.find(name, where)) is None:
            raise UserError(
                f"{where}: the dataset has no class {name!r}. Use one of its names "
                f"({', '.join(split.classes)}), or delete those detections."
            )
        labels.append(label)
    return labels


def _places(rows: Rows, split: Split) -> list[tuple[int, Origin]]:
    names = Names([scene.name for scene in split.scenes])
    places = {name: _place(name, where, names) for name, (_, where) in rows.images.items()}
    if unknown := [name for name, found in places.items() if found is None]:
        raise UserError(
            f"{rows.images[unknown[0]][1]}: the image {unknown[0]!r} is not in this split "
            f"({split.origin}), whose names are like {split.scenes[0].name!r}. That goes for "
            f"{len(unknown):,} of the file's {len(places):,} images. Set split=, or "
            "data.splits=DIR with the lists that the detections were made on."
        )
    return [found for found in places.values() if found]


def _place(name: str, where: str, scenes: Names) -> tuple[int, Origin] | None:
    file = PureWindowsPath(name)  # takes either kind of slash
    for stem in (name, file.stem if file.suffix.lower() in SUFFIXES else file.name):
        if (scene := scenes.find(stem, where)) is not None:
            return scene, None
        if (tile := tile_origin(stem)) and (scene := scenes.find(tile[0], where)) is not None:
            return scene, tile[1:]
    return None


def _whole_scene(
    path: Path, scene: Scene, parts: dict[Origin, list[Detections]], tiling: Tiling
) -> Detections:
    if set(parts) <= {None}:
        return Detections.join(parts.get(None, []))
    if None in parts:
        raise UserError(f"{path} names both {scene.name} and its tiles. Keep one or the other.")
    windows = [w for w in tiling.windows(scene.width, scene.height) if (w.x, w.y) in parts]
    if strange := set(parts) - {(w.x, w.y) for w in windows}:
        raise UserError(
            f"{path} has a tile of {scene.name} at {strange.pop()}, where data.window="
            f"{tiling.window or 'null'} data.overlap={tiling.overlap} cuts none. Set both as they "
            "were when the tiles were written."
        )
    found = [place(Detections.join(parts[w.x, w.y]), w) for w in windows]
    return merge_windows(windows, found, scene.width, scene.height)
