"""Seeded, aerial-looking scenes for demos and tests. They are drawn once, into the cache."""

import hashlib
import json
from pathlib import Path

import numpy as np
import PIL.Image
from filelock import FileLock

from nadirlab.data import painting
from nadirlab.data.listing import Entry, Labels, Listing
from nadirlab.errors import UserError
from nadirlab.files import cache_folder, write_json


def read(
    size: int = 256, train: int = 400, val: int = 60, test: int = 120, seed: int = 0
) -> Listing:
    counts = {"train": train, "val": val, "test": test}
    for name, value, least in (
        ("size", size, 96),
        ("seed", seed, 0),
        *((*c, 1) for c in counts.items()),
    ):
        if type(value) is not int or value < least:
            raise UserError(f"data.{name} is {value}; use a whole number, {least} or more.")
    recipe = repr((size, counts, seed)).encode() + Path(painting.__file__).read_bytes()
    folder = cache_folder() / "generated" / hashlib.sha256(recipe).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    index = folder / "labels.json"
    with FileLock(folder / ".lock"):
        if not index.exists():  # it is written last, so an interrupted drawing starts again
            write_json(index, _draw(folder, size, counts, seed))
    lists = {
        split: [
            Entry(name, folder / f"{name}.jpg", Labels(**one), index)
            for name, one in scenes.items()
        ]
        for split, scenes in json.loads(index.read_bytes()).items()
    }
    entries = [entry for members in lists.values() for entry in members]
    return Listing(painting.CLASSES, entries, lists, lists_name="the generated")


def _draw(
    folder: Path, size: int, counts: dict[str, int], seed: int
) -> dict[str, dict[str, object]]:
    index: dict[str, dict[str, object]] = {split: {} for split in counts}
    for stream, (split, count) in enumerate(counts.items()):
        for number in range(count):
            image, labels = painting.paint_scene(
                np.random.default_rng([seed, stream, number]), size
            )
            name = f"{split}_{number:04d}"
            PIL.Image.fromarray(image).save(folder / f"{name}.jpg", quality=92, subsampling=0)
            index[split][name] = vars(labels)
    return index
