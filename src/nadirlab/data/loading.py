"""Loading a dataset for training, or one split of it for scoring."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nadirlab.data.checks import (
    check,
    copies,
    empty_splits,
    label_faults,
    refuse_faults,
    without_copies,
)
from nadirlab.data.memo import collector_paused
from nadirlab.data.source import make_names_unique, read_listing, splitter_for
from nadirlab.errors import UserError
from nadirlab.types import Dataset, Problem, Scene


@dataclass(frozen=True, eq=False)
class Split:
    """The scenes that `split=` names."""

    classes: tuple[str, ...]
    scenes: list[Scene]
    origin: str  # what they truly are, for captions
    labelled: bool  # false for DOTA's test set
    fingerprint: str
    problems: list[Problem]
    image_ids: dict[int | str, str]  # a COCO dataset's own, to scene names
    category_ids: dict[int, int]  # a COCO dataset's own, to class indices


@collector_paused()
def load_dataset(settings: Mapping[str, Any], images: bool = True) -> Dataset:
    """The checked `train`, `val` and `test` scenes. A fault in any of them is a UserError.

    Without `images`, nothing is decoded, and images may be absent unless labels are relative.
    """
    splitter = splitter_for(read_listing(settings), settings)
    refuse_faults(label_faults(splitter.listing.entries, splitter.listing.classes))
    classes, parts = tuple(splitter.listing.classes), splitter.roles()
    make_names_unique(parts["train"].entries)
    checked = check((entry for part in parts.values() for entry in part.entries), classes, images)
    refuse_faults(checked.problems)
    parts, withheld = without_copies(parts, checked)
    refuse_faults(empty_splits(parts, checked))
    splits = {name: [checked.scenes[e] for e in part.entries] for name, part in parts.items()}
    problems = [*splitter.listing.problems, *checked.problems, *withheld]
    problems += copies(parts, checked)
    origins = {name: part.origin for name, part in parts.items()}
    name = str(settings["name"])
    return Dataset(name, classes, splits, origins, _fingerprint(classes, splits), problems)


@collector_paused()
def load_split(settings: Mapping[str, Any], split: str, images: bool = True) -> Split:
    """The dataset's own list of that name, or else the split that training uses.

    `holdout` and `report` always name the scenes that training validates and reports on.
    """
    splitter = splitter_for(read_listing(settings), settings)
    listing, part = splitter.listing, splitter.named(split)
    if not part.entries:
        raise UserError(f"The {split} split is empty. See the splits with `nadirlab audit`.")
    if part.drawn:  # it must come out as it did for training
        refuse_faults(label_faults(listing.entries, listing.classes))
        if not all(entry.image for entry in part.entries):
            raise UserError(
                f"The {split} split is drawn so that identical images stay together, which needs "
                "the images. Unpack them, or name the scenes with data.splits=DIR."
            )
    checked = check(part.entries, listing.classes, images)
    refuse_faults(checked.problems)
    classes, scenes = tuple(listing.classes), list(checked.scenes.values())
    return Split(
        classes,
        scenes,
        part.origin,
        labelled=part.entries[0].labels is not None,
        fingerprint=split_fingerprint(classes, scenes),
        problems=checked.problems,
        image_ids={listing.image_ids[e]: e.name for e in part.entries if e in listing.image_ids},
        category_ids={i: classes.index(n) for i, n in listing.category_ids.items() if n in classes},
    )


def summary(dataset: Dataset) -> str:
    """One paragraph on what will be used, and what the checks found."""
    splits = [
        f"{name}: {len(scenes):,} scenes with {sum(len(s.objects) for s in scenes):,} objects, "
        f"{dataset.origins[name]}"
        for name, scenes in dataset.splits.items()
    ]
    text = f"Data: {dataset.name}, {len(dataset.classes)} classes. {'; '.join(splits)}."
    kinds = Counter(problem.kind for problem in dataset.problems)
    if not kinds:
        return f"{text} The checks found nothing."
    found = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    text += f" Files noted by the checks: {found} (`nadirlab audit` lists them)."
    if kinds["leak"]:
        text += f" LEAK: {kinds['leak']:,} image(s) are in two splits, which flatters the scores."
    return text


def split_fingerprint(classes: Sequence[str], scenes: Sequence[Scene]) -> str:
    """Of classes, names and labels, so it needs no image."""
    return _fingerprint(classes, {"": [replace(scene, digest="") for scene in scenes]})


def _fingerprint(classes: Sequence[str], splits: Mapping[str, Sequence[Scene]]) -> str:
    digest = hashlib.sha256(ascii(classes).encode())
    for split, scenes in splits.items():
        for scene in scenes:
            objects = scene.objects
            digest.update(ascii((split, scene.name, scene.digest, len(objects))).encode())
            arrays = objects.boxes, objects.labels, objects.ignored, objects.crowd, objects.polygons
            digest.update(b"".join(array.tobytes() for array in arrays if array is not None))
    return digest.hexdigest()[:16]
