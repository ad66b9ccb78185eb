"""Finding a dataset's folder, and pairing its images with their label files."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from nadirlab.data.images import SUFFIXES
from nadirlab.data.listing import Entry, Labels
from nadirlab.data.memo import remembered
from nadirlab.errors import UserError

_DEBRIS = (".", "__MACOSX", "@eaDir")  # what archivers, notebooks and file servers leave behind


def find_root(root: Path, name: str, holds: Callable[[Path], object], advice: str) -> Path:
    """The folder that `holds` the dataset: `root`, or one just inside it."""
    if root.is_dir() and holds(root):
        return root
    inside = subfolders(root)
    named = [folder for folder in inside if _plain(name) in _plain(folder.name)]
    nested = [deeper for folder in named for deeper in subfolders(folder)]
    for candidates in (named, nested, inside):
        found = [folder for folder in candidates if holds(folder)]
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(str(folder) for folder in found)
            raise UserError(f"Several folders hold {name} data: {names}. Set data.root= to one.")
    absent = "" if root.exists() else ", which does not exist"
    raise UserError(
        f"No {name} data was found in {root.absolute()}{absent}.\n"
        f"  {advice}\n"
        "  Point at it with data.root=DIR: the unpacked folder, or its parent.\n"
        "  To try nadirlab without it, run `make demo` or add data=generated."
    )


def subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as items:
            names = [item.name for item in items if item.is_dir()]
    except OSError:
        return []
    return [folder / name for name in sorted(names) if not name.startswith(_DEBRIS)]


def child(folder: Path | None, *names: str) -> Path | None:
    """The first of these subfolders that exists, whatever its case, spaces or underscores."""
    found = {_plain(path.name): path for path in subfolders(folder)} if folder else {}
    return next((found[_plain(name)] for name in names if _plain(name) in found), None)


def files_in(folder: Path | None, suffixes: Collection[str], deep: bool = True) -> list[Path]:
    if folder is None or not folder.is_dir():
        return []
    with os.scandir(folder) as items:
        kinds = {item.name: item.is_dir() for item in items if not item.name.startswith(_DEBRIS)}
    files = []
    for name in sorted(kinds):
        if not kinds[name]:
            if name[name.rfind(".") :].lower() in suffixes:
                files.append(folder / name)
        elif deep and not folder.resolve().is_relative_to((folder / name).resolve()):
            files += files_in(folder / name, suffixes)
    return files


def images_in(folder: Path | None, deep: bool = True) -> list[Path]:
    return files_in(folder, SUFFIXES, deep)


def stem(path: Path) -> str:
    return composed(path.stem)


def composed(text: str) -> str:
    """One spelling of accents: macOS and other systems store them differently."""
    return unicodedata.normalize("NFC", text)


def pair(
    images: Iterable[Path], label_files: Sequence[Path], parse: Callable[[Path], Labels]
) -> list[Entry]:
    """Match files by stem, and by folder where a stem repeats. Unchanged ones are parsed once."""
    parsed = remembered(parse, label_files, lambda fields: Labels(**fields))
    by_stem: dict[str, list[Entry]] = {}
    for file, labels in zip(label_files, parsed, strict=True):
        name = stem(file)
        by_stem.setdefault(name, []).append(Entry(name, None, labels, file))
    images = list(images)
    matches = {i: _nearest(i, by_stem[name]) for i in images if (name := stem(i)) in by_stem}
    claims = defaultdict(list)
    for image, match in matches.items():
        claims[match].append(image)
    for match, rivals in claims.items():
        if len(rivals) > 1:  # train/1.xml says nothing of val/1.jpg
            best = max(_closeness(image, match) for image in rivals)
            for image in rivals:
                if _closeness(image, match) < best:
                    del matches[image]
    entries = [
        replace(matches[image], image=image)
        if image in matches
        else Entry(stem(image), image, None)
        for image in images
    ]
    return entries + [e for group in by_stem.values() for e in group if e not in claims]


def _nearest(image: Path, candidates: list[Entry]) -> Entry:
    if len(candidates) == 1:
        return candidates[0]
    first, second, *_ = sorted(candidates, key=lambda entry: -_closeness(image, entry))
    if _closeness(image, first) == _closeness(image, second):
        raise UserError(
            f"Both {first.label_file} and {second.label_file} could be the labels of {image}. "
            "Move one of them out of the dataset's folder."
        )
    return first


def _closeness(image: Path, labels: Entry) -> int:
    """Less for each folder that is in the path of only one of the two."""
    mine, theirs = Counter(image.parent.parts), Counter(Path(labels.file).parent.parts)
    return -((mine - theirs) + (theirs - mine)).total()


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
