"""Split lists: text files that name one image a line."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath, PurePosixPath

from nadirlab.data.images import SUFFIXES
from nadirlab.data.layout import composed, files_in, stem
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
            for name in {entry.name, stem(entry.image) if entry.image else entry.name}:
                self._by_name[name].append(entry)
        self._by_tail: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
        for name, namesakes in self._by_name.items():
            for entry in namesakes if len(namesakes) > 1 else ():
                for tail in _tails(Path(composed(entry.file)), name):
                    self._by_tail[tail].append(entry)

    def find(self, text: str) -> list[Entry]:
        """The entries that fit best: one, unless `text` is unknown or ambiguous."""
        if len(found := self._by_name.get(text, [])) == 1:
            return found
        path = PurePosixPath(composed(text).strip('"').replace("\\", "/"))
        name = path.stem if path.suffix.lower() in SUFFIXES | {".xml", ".txt"} else path.name
        if len(found := self._by_name.get(name, [])) <= 1:
            return found
        found = next(filter(None, map(self._by_tail.get, _tails(path, name))))
        found = [e for e in found if Path(e.file).suffix.lower() == path.suffix.lower()] or found
        return [entry for entry in found if entry.name == name] or found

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


def _tails(path: PurePath, name: str) -> list[tuple[str, ...]]:
    """The name under all of the path's folders, then under ever fewer of the last ones."""
    folders = path.parent.parts
    return [(*folders[i:], name) for i in range(len(folders) + 1)]
