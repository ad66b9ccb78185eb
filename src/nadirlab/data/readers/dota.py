"""DOTA: scenes of up to 20,000 px a side with oriented objects of 15 classes (v1.5: 16; v2: 18).

    train/images/, train/labelTxt/     x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]
    val/images/, val/labelTxt/
    test/images/                       its labels are private

Xia et al., "DOTA: a large-scale dataset for object detection in aerial images", CVPR 2018.
For academic use only.
"""

import re
from pathlib import Path

from nadirlab.data.layout import child, files_in, find_root, images_in, pair, subfolders
from nadirlab.data.listing import Labels, Listing
from nadirlab.data.lists import SPLITS
from nadirlab.data.text import bad_line, numbered_lines
from nadirlab.errors import UserError

CLASSES = (
    *("plane", "baseball-diamond", "bridge", "ground-track-field", "small-vehicle"),
    *("large-vehicle", "ship", "tennis-court", "basketball-court", "storage-tank"),
    *("soccer-ball-field", "roundabout", "harbor", "swimming-pool", "helicopter"),
)
_LATER_CLASSES = ("container-crane", "airport", "helipad")
_LABELS = ("labelTxt", "labelTxt-v1.0", "labelTxt-v1.5", "labelTxt-v2.0")
_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)


def read(root: Path, labels: str | None = None) -> Listing:
    """`labels` names each split's label folder, where several versions are unpacked."""
    names = (labels,) if labels else _LABELS
    advice = "Get each split's images and labelTxt from the links on captain-whu.github.io/DOTA."
    root = find_root(root, "DOTA", _holds_dota, advice)
    listing = Listing(CLASSES, [], lists_name="the official")
    for split in ("", *SPLITS):  # people also keep one images/ and labelTxt/ at the top
        folder = child(root, split) if split else root
        if not folder:
            continue
        label_folder = child(folder, *names)
        if labels and not label_folder and split in ("train", "val"):
            raise UserError(f"{folder / labels} does not exist. Correct or unset data.labels.")
        entries = pair(images_in(child(folder, "images")), _label_files(label_folder), parse)
        if split == "test" and not any(entry.labels for entry in entries):
            listing.private = entries
        elif entries:
            listing.entries += entries
            listing.lists |= {split: entries} if split else {}
    written = [entry.labels for entry in listing.entries if isinstance(entry.labels, Labels)]
    used = set().union(*(one.names for one in written))
    last = max((i for i, name in enumerate(_LATER_CLASSES, 1) if name in used), default=0)
    listing.classes = CLASSES + _LATER_CLASSES[:last]
    return listing


def parse(path: Path) -> Labels:
    labels = Labels()
    for number, line in numbered_lines(path):
        if _HEADER.match(line):
            continue
        fields = line.split()
        try:
            name, flag = fields[8:] if len(fields) > 9 else (*fields[8:], "0")
            labels.add_polygon(name, [float(v) for v in fields[:8]], number, int(flag) != 0)
        except ValueError:
            expected = "eight finite coordinates, a class and, optionally, a difficult flag"
            raise bad_line(path, number, line, expected) from None
    return labels


def _holds_dota(root: Path) -> bool:
    folders = [root, *(child(root, split) for split in SPLITS)]
    only_test = "dota" in root.name.lower() and child(child(root, "test"), "images")
    return bool(only_test) or any(child(folder, *_LABELS) for folder in folders)


def _label_files(folder: Path | None) -> list[Path]:
    """The download has horizontal labels beside the oriented ones, from which they derive."""
    if folder is None:
        return []
    inner = sorted(subfolders(folder), key=lambda f: bool(re.search("(?i)hbb|task2", f.name)))
    files = files_in(folder, {".txt"}, deep=False)
    return files or next(filter(None, (files_in(one, {".txt"}) for one in inner)), [])
