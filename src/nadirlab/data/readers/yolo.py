"""YOLO: one text file an image, with `class x-centre y-centre width height` as shares of its sides.

    data.yaml                   names, and where train, val and test are; or just a classes.txt
    images/..., labels/...      or each label file beside its image

A segment or an oriented box (`class x1 y1 x2 y2 ...`) gives the box around it.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from nadirlab.data.images import SUFFIXES
from nadirlab.data.layout import child, files_in, find_root, images_in, pair
from nadirlab.data.listing import Entry, Labels, Listing
from nadirlab.data.lists import ALIASES, lists_by_folder, read_lists
from nadirlab.data.text import bad_line, numbered_lines, place, read_text, tidy
from nadirlab.errors import UserError
from nadirlab.types import Problem

_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_NOT_LABELS = {"classes", "labels", "readme", *ALIASES}


def read(root: Path, classes: Sequence[str] | None = None, backgrounds: bool = True) -> Listing:
    """With `backgrounds`, an image without a label file has no objects, as the format defines."""
    advice = "It should hold a dataset YAML, or images/ and labels/ with a classes.txt."
    if not root.is_file():
        root = find_root(root, "YOLO", _holds_yolo, advice)
    found = {root: _load(root)} if root.is_file() else _descriptions(root)
    if len(found) > 1:
        names = ", ".join(map(str, found))
        raise UserError(f"Several files describe a dataset: {names}. Set data.root= to one.")
    file, description = next(iter(found.items()), (root / "data.yaml", {}))
    root, listing = Path(os.path.normpath(file.parent)), Listing((), [])

    stated = {ALIASES[key]: value for key, value in description.items() if key in ALIASES and value}
    located = {name: _images(file, description, name, value) for name, value in stated.items()}
    images = [image for members in located.values() for image in members]
    listing.entries = _entries(images if stated else images_in(child(root, "images") or root))
    by_image = {entry.image: entry for entry in listing.entries}
    listing.lists = {name: [by_image[i] for i in members] for name, members in located.items()}
    for name, members in located.items():
        # A copied dataset's YAML may still lead to the original.
        if outside := next((image for image in members if not image.is_relative_to(root)), None):
            message = f"takes {name} images from outside its folder, in {outside.parent}"
            listing.problems.append(Problem("elsewhere", str(file), message))
    if not stated:
        listing.lists = lists_by_folder(root, listing.entries) or read_lists(root, listing.entries)

    listing.classes = classes or _names(file, description, listing.entries)
    by_number = {f"number {i}": name for i, name in enumerate(listing.classes)}
    for entry in listing.entries:
        if isinstance(entry.labels, Labels):
            named = [by_number.get(name, name) for name in entry.labels.names]
            entry.labels = replace(entry.labels, names=named)
    if backgrounds and any(entry.image and entry.labels for entry in listing.entries):
        for entry in listing.entries:
            if entry.labels is None:
                entry.labels = Labels()
                message = "has no label file; taken as background (see data.backgrounds)"
                listing.problems.append(Problem("unlabelled", entry.file, message))
    test = listing.lists.get("test", [])
    if test and not any(entry.label_file for entry in test):
        listing.withhold_test()
    return listing


def parse(path: Path) -> Labels:
    labels = Labels(relative=True)
    for number, line in numbered_lines(path):
        if line.startswith("#"):
            continue
        try:
            kind, *values = map(float, line.split())
            if len(values) == 5 and 0 <= values[4] <= 1:  # a detector's confidence
                values.pop()
            if not kind.is_integer() or not all(-1 <= value <= 2 for value in values):
                raise ValueError("out of range")
            if len(values) >= 6 and len(values) % 2 == 0:
                box = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
            else:
                x, y, width, height = values
                box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
            labels.add(f"number {kind:.0f}", box, number)
        except ValueError:
            expected = "a class number, then centre x, centre y, width and height from 0 to 1"
            raise bad_line(path, number, line, f"{expected}, with spaces between") from None
    return labels


def _holds_yolo(folder: Path) -> bool:
    inner = (child(folder, name) for name in ALIASES)
    return bool(
        _descriptions(folder)
        or any(child(one, "labels") for one in (folder, *inner))
        or any((folder / name).is_file() for name in _NAME_FILES)
    )


def _descriptions(folder: Path) -> dict[Path, dict[str, Any]]:
    files = files_in(folder, {".yaml", ".yml"}, deep=False)
    return {file: _load(file) for file in files if "names" in read_text(file)}


def _load(file: Path) -> dict[str, Any]:
    try:  # the base loader keeps a class called `no` or `010` as it is written
        description = yaml.load(read_text(file), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where, cause = place(file, mark.line + 1 if mark else 0), getattr(error, "problem", error)
        raise UserError(f"{where}: broken YAML ({cause}). Correct the file.") from None
    if not isinstance(description, dict) or "kpt_shape" in description:
        raise UserError(f"{file} does not describe a detection dataset. Correct data.root=.")
    return {key: value for key, value in description.items() if value not in ("", "null", "~")}


def _images(file: Path, description: dict[str, Any], split: str, value: object) -> list[Path]:
    """The images of a split that is given as folders or as text files of paths."""
    images = []
    for item in value if isinstance(value, list) else [value]:
        places = _places(file.parent, str(description.get("path", "")), str(item))
        source = next((path for path in places if path.is_file() or images_in(path)), None)
        if source is None and split != "test":  # exports often name a test folder that they lack
            raise UserError(
                f"{file}: the {split} split is empty, since no image was found for {item!r}. "
                f"Write its path as seen from {file.parent}."
            )
        if source is None or source.is_dir():
            images += images_in(source)
            continue
        for number, line in numbered_lines(source):
            places = (p for home in (source.parent, file.parent) for p in _places(home, "", line))
            image = next((p for p in places if p.suffix.lower() in SUFFIXES and p.is_file()), None)
            if image is None:
                raise bad_line(source, number, line, "the path of an image that exists")
            images.append(image)
    return list(dict.fromkeys(images))


def _places(home: Path, prefix: str, written: str) -> Iterator[Path]:
    """Where a path may lead. As written or, if it is another machine's, a tail under `home`."""
    path = PurePosixPath(prefix.replace("\\", "/"), written.replace("\\", "/"))
    yield Path(os.path.normpath(home / path))  # links stay, since the labels lie beside them
    parts = [part for part in path.parts if part not in (path.anchor, "..")]
    # Cutting valid/images down to images would take in the other splits.
    shortest = 2 if len(parts) > 1 and parts[-2].lower() in ALIASES else 1
    yield from (home.joinpath(*parts[i:]) for i in range(len(parts) - shortest + 1))
    yield (home / path).resolve()


def _entries(images: Sequence[Path]) -> list[Entry]:
    by_folder: dict[Path, list[Path]] = {}
    for image in dict.fromkeys(images):
        by_folder.setdefault(image.parent, []).append(image)
    entries = []
    for folder, members in by_folder.items():
        mirrors = (
            (child(above.parent, "labels") or above) / folder.relative_to(above)
            for above in (folder, *folder.parents)
            if above.name.lower() in ("images", "jpegimages")
        )
        mirror = next(mirrors, child(folder, "labels"))
        files = files_in(mirror, {".txt"}, deep=False) or files_in(folder, {".txt"}, deep=False)
        entries += pair(members, files, parse)
    return [e for e in entries if e.image or e.name.lower().split(".")[0] not in _NOT_LABELS]


def _names(file: Path, description: dict[str, Any], entries: Sequence[Entry]) -> list[str]:
    names = description.get("names")
    if isinstance(names, dict):
        if set(names) != set(map(str, range(len(names)))):
            raise UserError(f"{file}: number the names from 0 without gaps, not {list(names)}.")
        names = [names[str(i)] for i in range(len(names))]
    if not isinstance(names, list):
        folders = dict.fromkeys(entry.label_file.parent for entry in entries if entry.label_file)
        homes = file.parent, child(file.parent, "labels") or file.parent, *folders
        files = (home / name for home in homes for name in _NAME_FILES)
        file = next(filter(Path.is_file, files), file)
        if file.name not in _NAME_FILES:
            raise UserError(
                f"No class names were found in {file.parent}. Add a classes.txt with one name "
                "a line, list `names` in the dataset's YAML, or set 'data.classes=[a,b,...]'."
            )
        names = [line for _, line in numbered_lines(file)]
    names = [tidy(str(name)) for name in names]
    if not names or "" in names or len(set(names)) < len(names):
        raise UserError(f"{file} names the classes {names}. Give each a name of its own.")
    return names
