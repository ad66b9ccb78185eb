"""RSOD: 976 images with objects of 4 classes. Forty playgrounds have no labels.

    aircraft/JPEGImages/
    aircraft/Annotation/xml/     VOC XML
    and the same for oiltank, overpass and playground

Long, Gong, Xiao and Liu, "Accurate object localization in remote sensing images based on
convolutional neural networks", IEEE TGRS 55, 2017.
"""

from pathlib import Path

from nadirlab.data.layout import child, files_in, find_root, images_in, pair
from nadirlab.data.listing import Listing
from nadirlab.data.readers import voc

CLASSES = ("aircraft", "oiltank", "overpass", "playground")


def read(root: Path) -> Listing:
    advice = "Get its four archives from the links on github.com/RSIA-LIESMARS-WHU/RSOD-Dataset-"
    root = find_root(root, "RSOD", _class_folders, advice)
    entries = []
    for folder in _class_folders(root):
        label_files = files_in(child(folder, "Annotation", "Annotations"), {".xml"})
        entries += pair(images_in(child(folder, "JPEGImages")), label_files, voc.parse)
    return Listing(CLASSES, entries)


def _class_folders(root: Path) -> list[Path]:
    # "Extract all" on Windows makes aircraft/aircraft/.
    folders = (child(child(root, name), name) or child(root, name) for name in CLASSES)
    return [folder for folder in folders if folder and child(folder, "Annotation", "Annotations")]
