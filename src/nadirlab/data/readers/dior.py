"""DIOR: 23,463 images of 800 × 800 px with objects of 20 classes.

    JPEGImages-trainval/, JPEGImages-test/
    Annotations/Horizontal Bounding Boxes/    VOC XML; directly in Annotations/ in older copies
    ImageSets/Main/ or Main/                  train.txt, val.txt, test.txt

Li, Wan, Cheng, Meng and Han, "Object detection in optical remote sensing images: a survey and a
new benchmark", ISPRS Journal 159, 2020. CC BY-NC 4.0.
"""

from pathlib import Path

from nadirlab.data.layout import child, files_in, find_root, images_in, pair
from nadirlab.data.listing import Listing
from nadirlab.data.lists import read_lists
from nadirlab.data.readers import voc
from nadirlab.errors import UserError

CLASSES = (
    *("airplane", "airport", "baseballfield", "basketballcourt", "bridge", "chimney", "dam"),
    *("expressway-service-area", "expressway-toll-station", "golffield", "groundtrackfield"),
    *("harbor", "overpass", "ship", "stadium", "storagetank", "tenniscourt", "trainstation"),
    *("vehicle", "windmill"),
)
_IMAGES = ("JPEGImages-trainval", "JPEGImages-test", "JPEGImages")


def read(root: Path, splits: object = None) -> Listing:
    advice = "Get its images, Annotations and ImageSets from the links on gcheng-nwpu.github.io."
    root = find_root(root, "DIOR", lambda folder: child(folder, "Annotations"), advice)
    annotations = child(root, "Annotations")
    annotations = child(annotations, "Horizontal Bounding Boxes") or annotations
    images = [image for name in _IMAGES for image in images_in(child(root, name))]
    entries = pair(images, files_in(annotations, {".xml"}), voc.parse)
    lists = read_lists(voc.list_folder(root), entries)
    if not lists and splits is None:
        raise UserError(
            f"DIOR's official lists are not in {root / 'ImageSets' / 'Main'}. Unpack ImageSets "
            "there, or give your own lists with data.splits=DIR."
        )
    return Listing(CLASSES, entries, lists, lists_name="the official", trains_on_val=True)
