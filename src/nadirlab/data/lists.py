"""Split lists: text files that name one image a line."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from nadirlab.data.images import SUFFIXES
from nadirlab.data.layout import composed, files_in
from nadirlab.data.listing import Entry
from nadirlab.data.text import numbered_lines, place
from nadirlab.errors import UserError

SPLITS = ("train", "val", "test")
ALIASES = {
    **{name: name for name in SPLITS},
    **{"training": "train", "valid": "val", "validation": "val", "testing": "test"},
}


class Finder:
    """Looks entries up by stem, file name or path, even a path from someone else's machine."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._by_name: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._by_name[entry.name].append(entry)
            if entry.image and (stem := composed(entry.image.stem)) != entry.name:
                self._by_name[stem].append(entry)

    def find(self, text: str) -> list[Entry]:
        """The entries that fit best: one, unless `text` is unknown or ambiguous."""
        if len(found := self._by_name.get(text, [])) == 1:
            return found
        path = PurePosixPath(composed(text).strip('"').replace("\\", "/"))
        name = path.stem if path.suffix.lower() in SUFFIXES | {".xml", ".txt"} else path.name
        if len(found := self._by_name.get(name, [])) <= 1:
            return found
        fits = [(_shared_tail(entry, path), entry.name == name) for entry in found]
        best = max(fits)
        return [entry for entry, fit in zip(found, fits, strict=True) if fit == best]

    def read_list(self, file: Path) -> list[Entry]:
        """The entries that a file names. An unknown name becomes a broken entry."""
        entries = []
        for number, line in numbered_lines(file):
            if line.startswith("#"):
                continue
            found = self.find(line)
            if len(found) == 1:
                entries += found
                continue
            fault = f"{place(file, number)}: " + (
                f"{line[:100]!r} could be {found[0].file} or {found[1].file}. Write its path."
                if found
                else f"the dataset has no image {line[:100]!r}. Correct or delete the line."
            )
            entries.append(Entry(line, None, UserError(fault), file))
        return list(dict.fromkeys(entries))


def read_lists(folder: Path | None, entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    """A folder's train.txt, val.txt and test.txt; trainval.txt stands in for a missing train."""
    files = {file.stem.lower(): file for file in files_in(folder, {".txt"}, deep=False)}
    finder = Finder(entries)
    lists = {ALIASES[name]: finder.read_list(files[name]) for name in ALIASES if name in files}
    if "train" not in lists and "trainval" in files:
        held = set(lists.get("val", ()))
        lists["train"] = [e for e in finder.read_list(files["trainval"]) if e not in held]
    return {name: lists[name] for name in SPLITS if name in lists}


def split_of(path: Path) -> str | None:
    """The split that a relative path mentions last, as in train2017/ or instances_val.json."""
    words = [word for word in re.findall("[a-z]+", str(path).lower()) if word in ALIASES]
    return ALIASES[words[-1]] if words else None


def lists_by_folder(root: Path, entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    """Lists from folders such as train/ and valid/, where every labelled image is in one."""
    lists: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if split := split_of(Path(entry.file).parent.relative_to(root)):
            lists[split].append(entry)
        elif entry.image and entry.labels:
            return {}
    paired = any(entry.image for entry in entries)
    return {name: [e for e in found if e.image or not paired] for name, found in lists.items()}


def _shared_tail(entry: Entry, path: PurePosixPath) -> tuple[int, bool]:
    """How many of the last folders agree, and whether the suffix does."""
    own = PurePosixPath(composed(Path(entry.file).as_posix()))
    pairs = list(zip(own.parent.parts[::-1], path.parent.parts[::-1], strict=False))
    depth = next((i for i, (a, b) in enumerate(pairs) if a != b), len(pairs))
    return depth, own.suffix.lower() == path.suffix.lower()
