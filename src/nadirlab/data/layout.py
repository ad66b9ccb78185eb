"""Finding a dataset's folder, and pairing its images with their label files."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from nadirlab.data.images import SUFFIXES
from nadirlab.data.listing import Entry, Labels
from nadirlab.data.memo import remembered
from nadirlab.data.text import printable
from nadirlab.errors import UserError

_DEBRIS = (".", "__MACOSX", "@eaDir")  # what archivers, notebooks and file servers leave behind
_KIND = re.compile(r"(?i)(jpeg)?images?|imgs?|annotations?|labels?|xmls?")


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
    return unicodedata.normalize("NFC", printable(text))


def pair(
    images: Iterable[Path], label_files: Sequence[Path], parse: Callable[[Path], Labels]
) -> list[Entry]:
    """Match files by stem, and by folder where a stem repeats. Unchanged ones are parsed once."""
    parsed = remembered(parse, label_files, lambda fields: Labels(**fields))
    written = defaultdict(list)
    for file, labels in zip(label_files, parsed, strict=True):
        name = stem(file)
        written[name].append(Entry(name, None, labels, file))
    entries, namesakes = [], defaultdict(list)
    for image in images:
        entries.append(Entry(stem(image), image, None))
        namesakes[entries[-1].name].append(entries[-1])
    for name, candidates in written.items():
        entries += _attach(namesakes[name], candidates)
    return entries


def _attach(images: list[Entry], candidates: list[Entry]) -> list[Entry]:
    """Give the images of one stem their labels, and return the labels that are left over."""
    if len(candidates) == 1 and len(images) <= 1:
        matches = dict.fromkeys(images, candidates[0])
    else:  # train/1.xml says nothing of val/1.jpg
        by_folder = defaultdict(list)
        for candidate in candidates:
            by_folder[_folders(candidate)].append(candidate)
        matches = {e: found[0] for e in images if len(found := by_folder[_folders(e)]) == 1}
    used = set(matches.values())
    spare = [candidate for candidate in candidates if candidate not in used]
    for image in images:
        if image in matches:
            image.labels, image.label_file = matches[image].labels, matches[image].label_file
        elif spare:
            raise UserError(
                f"It is not clear whether {spare[0].file} labels {image.file}, since other files "
                "have the same stem. Put each label file beside its image, or remove the others."
            )
    return spare


def _folders(entry: Entry) -> tuple[str, ...]:
    """Those in its path, less the ones that only say what kind of file it is."""
    return tuple(part for part in Path(entry.file).parent.parts if not _KIND.fullmatch(part))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
