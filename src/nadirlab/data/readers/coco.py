"""COCO: JSON files with `images`, `categories` and `annotations`, whose boxes are x, y, w, h.

    annotations/instances_train2017.json with train2017/, and the same for val and test
    or train/_annotations.coco.json beside its images, and the same for valid and test
    or one JSON file for all the images

A file's split is the one that its name, or its folder's, mentions.
"""

from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any

from nadirlab.data.layout import composed, files_in, find_root, images_in, stem, subfolders
from nadirlab.data.listing import Entry, Labels, Listing
from nadirlab.data.lists import Finder, split_of
from nadirlab.data.text import read_json, tidy
from nadirlab.errors import UserError


def read(root: Path) -> Listing:
    advice = "It should hold images, and JSON files with images, categories and annotations."
    if root.is_file():
        files = [root]
        root = root.parents[root.parent.name.lower() == "annotations"]
    else:
        root = find_root(root, "COCO", _json_files, advice)
        files = _json_files(root)
    documents = _documents(root, files)
    if not documents:
        raise UserError(f"{files[0]} is not a COCO dataset. {advice} Correct data.root=.")

    pictures = [Entry(stem(image), image, None) for image in images_in(root)]
    listing, finder = Listing((), []), Finder(pictures)
    meanings: dict[int, set[str]] = defaultdict(set)
    for file, document in documents.items():
        split = split_of(file.relative_to(root))
        try:
            names = {int(one["id"]): tidy(str(one["name"] or "")) for one in document["categories"]}
            entries = _entries(file, document, names, finder, root)
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise UserError(
                f"{file} is not in COCO form ({error!r}). Each category needs an id and a name, "
                "each image an id and a file_name, and each annotation an image_id."
            ) from None
        for number, name in names.items():
            if not name:
                raise UserError(f"{file}: category {number} has an empty name. Give it one.")
            meanings[number].add(name)
        listing.entries += entries
        listing.image_ids |= entries
        listing.lists |= {split: list(entries)} if split else {}
        if split == "test" and not document.get("annotations"):
            listing.withhold_test()

    classes = list(
        dict.fromkeys(n for number in sorted(meanings) for n in sorted(meanings[number]))
    )
    listing.classes = classes
    listing.category_ids = {i: min(names) for i, names in meanings.items() if len(names) == 1}
    used = {entry.image for entry in listing.image_ids}
    listing.entries += [entry for entry in pictures if entry.image not in used]
    return listing


def _json_files(folder: Path) -> list[Path]:
    inner = [f for f in subfolders(folder) if split_of(Path(f.name)) or "annot" in f.name.lower()]
    files = [file for one in (folder, *inner) for file in files_in(one, {".json"}, deep=False)]
    return [file for file in files if file.name.startswith("instances")] or files


def _documents(root: Path, files: list[Path]) -> dict[Path, dict[str, Any]]:
    """The COCO files among these: one for each split, or one for everything."""
    by_split: dict[str | None, dict[Path, dict[str, Any]]] = defaultdict(dict)
    for file in files:
        document = read_json(file)
        if isinstance(document, dict) and "images" in document and "categories" in document:
            by_split[split_of(file.relative_to(root))][file] = document
    if len(by_split) > 1:
        by_split.pop(None, None)  # the file that the splits were made from
    for group in by_split.values():
        if len(group) > 1:
            raise UserError(
                f"Both {' and '.join(map(str, list(group)[:2]))} could be the labels. Move one "
                "away, name them after their splits, or set data.root= to one of them."
            )
    return {file: document for group in by_split.values() for file, document in group.items()}


def _entries(
    file: Path, document: dict[str, Any], names: dict[int, str], finder: Finder, root: Path
) -> dict[Entry, int | str]:
    """Each image's entry, with its id."""
    by_id: dict[str, Entry] = {}
    ids = {}
    for image in document["images"]:
        if str(image["id"]) in by_id:
            raise UserError(f"{file}: two images have the id {image['id']}. Give each its own.")
        size = [round(float(image.get(side) or 0)) for side in ("width", "height")]
        name = composed(PureWindowsPath(image["file_name"]).stem)
        path = _image_file(file, image["file_name"], finder, root)
        entry = by_id[str(image["id"])] = Entry(
            name, path, Labels(size if all(size) else None), file
        )
        ids[entry] = image["id"]
    for position, annotation in enumerate(document.get("annotations") or (), 1):
        where = f"{file}, annotation {position} (id {annotation.get('id')})"
        if (owner := by_id.get(str(annotation["image_id"]))) is None:
            raise UserError(
                f"{where}: no image has the id {annotation['image_id']}. Correct or delete it."
            )
        try:
            x, y, width, height = map(float, annotation["bbox"])
            name = names[int(annotation["category_id"])]
            crowd, difficult = (
                bool(int(annotation.get(key) or 0)) for key in ("iscrowd", "ignore")
            )
            if isinstance(owner.labels, Labels):
                owner.labels.add(name, (x, y, x + width, y + height), 0, difficult, crowd)
        except (KeyError, TypeError, ValueError):
            owner.labels = UserError(
                f"{where} has the bbox {annotation.get('bbox')} and the category_id "
                f"{annotation.get('category_id')}. Give it four finite numbers and an id from "
                "`categories`, or delete it."
            )
    return ids


def _image_file(file: Path, written: str, finder: Finder, root: Path) -> Path | None:
    found = [entry.image for entry in finder.find(written) if entry.image]
    if len(found) > 1:
        split = split_of(file.relative_to(root))
        own = [path for path in found if split_of(path.parent.relative_to(root)) == split]
        if len(own) != 1:
            raise UserError(
                f"{file}: {written!r} could be {found[0]} or {found[1]}. Write its folder in "
                "file_name, or move the other image away."
            )
        return own[0]
    return found[0] if found else None
