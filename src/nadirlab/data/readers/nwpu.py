"""NWPU VHR-10: 650 images with objects of 10 classes, and 150 without.

    positive image set/001.jpg
    negative image set/001.jpg
    ground truth/001.txt         (xmin,ymin),(xmax,ymax),class from 1 to 10

Cheng, Han, Zhou and Guo, "Multi-class geospatial object detection and geographic image
classification based on collection of part detectors", ISPRS Journal 98, 2014. CC BY-NC 4.0.
"""

import re
from pathlib import Path

from nadirlab.data.download import download_zip
from nadirlab.data.layout import child, files_in, find_root, images_in, pair, stem
from nadirlab.data.listing import Entry, Labels, Listing
from nadirlab.data.text import bad_line, numbered_lines
from nadirlab.errors import UserError

CLASSES = (
    *("airplane", "ship", "storage tank", "baseball diamond", "tennis court"),
    *("basketball court", "ground track field", "harbor", "bridge", "vehicle"),
)
URL = (
    "https://hf.co/datasets/isaaccorley/vhr10/resolve/"
    "60ecc4be33609184e2224606858cd00b7daba8df/NWPU%20VHR-10%20dataset.zip"
)
MD5 = "6add6751469c12dd8c8d6223064c6c4d"
TERMS = "CC BY-NC 4.0, for research only; by Cheng, Han, Zhou and Guo"
_LINE = re.compile(r"\(([^,]+),([^,]+)\)\s*,\s*\(([^,]+),([^,]+)\)\s*,\s*(\d+)")


def read(
    root: Path, negatives: bool = True, download: bool = False, url: str = URL, md5: str = MD5
) -> Listing:
    try:
        root = _find(root)
    except UserError:
        if not download:
            raise
        download_zip(url, md5, TERMS, root / "NWPU VHR-10 dataset")
        root = _find(root)
    label_files = files_in(child(root, "ground truth"), {".txt"})
    entries = pair(images_in(child(root, "positive image set")), label_files, parse)
    if negatives:  # their file names repeat those of the positive images
        empty = images_in(child(root, "negative image set"))
        entries += [Entry(f"negative_{stem(image)}", image, Labels()) for image in empty]
    return Listing(CLASSES, entries)


def parse(path: Path) -> Labels:
    labels = Labels()
    for number, line in numbered_lines(path):
        try:
            match = _LINE.fullmatch(line)
            *box, kind = match.groups() if match else ()
            name = CLASSES[int(kind) - 1] if 1 <= int(kind) <= len(CLASSES) else kind
            labels.add(name, [float(value) for value in box], number)
        except ValueError:
            raise bad_line(path, number, line, "(xmin,ymin),(xmax,ymax),class") from None
    return labels


def _find(root: Path) -> Path:
    advice = f"Add data.download=true to fetch it ({TERMS}), or get it from {URL}"
    return find_root(root, "NWPU", lambda folder: child(folder, "ground truth"), advice)
