"""Pascal VOC: one XML file an image, matched by stem.

    JPEGImages/, Annotations/ and, optionally, lists in ImageSets/Main/
    or images beside their XML files, optionally in train/, val/ and test/

Coordinates are taken as written. The classes are the names in use, in alphabetical order.
"""

import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from nadirlab.data.layout import child, files_in, find_root, images_in, pair, subfolders
from nadirlab.data.listing import Entry, Labels, Listing
from nadirlab.data.lists import lists_by_folder, read_lists
from nadirlab.data.text import place, read_bytes, tidy
from nadirlab.errors import UserError

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_OBJECT = re.compile(rb"<!--.*?-->|(<object[\s/>])", re.DOTALL)


def read(root: Path) -> Listing:
    root = find_root(root, "VOC", _holds_xml, "It should hold images, and one XML file for each.")
    images = images_in(child(root, "JPEGImages") or root)
    entries = pair(images, files_in(root, {".xml"}), parse)
    lists = read_lists(list_folder(root), entries) or lists_by_folder(root, entries)
    return Listing(_names_in_use(entries), entries, lists)


def list_folder(root: Path) -> Path | None:
    sets = child(root, "ImageSets")
    return child(sets, "Main") or child(root, "Main") or sets


def parse(path: Path) -> Labels:
    text = read_bytes(path)
    try:
        annotation = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        line = getattr(error, "position", [0])[0]
        raise UserError(
            f"{place(path, line)}: broken XML ({error}). Correct the file, or export it again "
            "as UTF-8."
        ) from None
    if annotation.tag != "annotation":
        raise UserError(f"{path} has no <annotation> at its top. Export it as Pascal VOC.")
    labels, objects = Labels(_declared_size(annotation)), annotation.findall("object")
    if len(objects) != len(list(annotation.iter("object"))):
        raise UserError(f"{path} has nested <object>s. Put each directly inside <annotation>.")
    lines = _object_lines(text)
    for i, item in enumerate(objects):
        line = lines[i] if len(lines) == len(objects) else 0
        name, box = tidy(item.findtext("name", "")), item.find("bndbox")
        corners = [] if box is None else [box.findtext(corner, "") for corner in _CORNERS]
        difficult = item.findtext("difficult", "").strip().lower() in ("1", "1.0", "2", "true")
        try:
            if not name:
                raise ValueError("no name")
            labels.add(name, [float(value) for value in corners], line, difficult)
        except ValueError:
            raise UserError(
                f"{place(path, line)}: object {i + 1} has the name {name!r} and the box {corners}. "
                "Give it a <name> and a <bndbox> whose xmin, ymin, xmax and ymax are finite "
                "numbers, or delete it."
            ) from None
    return labels


def _declared_size(annotation: ElementTree.Element) -> list[int] | None:
    size = annotation.find("size")
    try:
        sides = [] if size is None else [size.findtext(s, "") for s in ("width", "height")]
        width, height = (round(float(side)) for side in sides)
    except (ValueError, OverflowError):
        return None
    return [width, height] if min(width, height) > 0 else None


def _object_lines(text: bytes) -> list[int]:
    """ElementTree forgets line numbers, and a parser that keeps them is half as fast."""
    lines, line, position = [], 1, 0
    for match in _OBJECT.finditer(text):
        if match[1]:
            line += text.count(b"\n", position, match.start())
            position = match.start()
            lines.append(line)
    return lines


def _holds_xml(folder: Path) -> bool:
    """A folder further in that has lists of its own is the dataset, as in VOCdevkit/VOC2007."""
    inner = [deeper for one in subfolders(folder) for deeper in (one, *subfolders(one))]
    return not any((one / "ImageSets").is_dir() for one in inner) and bool(
        files_in(folder, {".xml"})
    )


def _names_in_use(entries: list[Entry]) -> list[str]:
    """Spellings that differ only in case are one class, under the commonest."""
    counts = Counter(n for e in entries if isinstance(e.labels, Labels) for n in e.labels.names)
    spellings = {name.casefold(): name for name, _ in reversed(counts.most_common())}
    return [spellings[key] for key in sorted(spellings)]
