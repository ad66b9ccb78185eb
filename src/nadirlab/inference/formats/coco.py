"""COCO results: a JSON list of {image_id, category_id, score, bbox: [x, y, width, height]}."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nadirlab.boxes import sizes
from nadirlab.data.loading import Split
from nadirlab.data.text import read_json
from nadirlab.errors import UserError
from nadirlab.files import atomic
from nadirlab.inference.formats.rows import Rows
from nadirlab.types import Detections


def read_coco(path: Path, split: Split, first_category: int | None = None) -> Rows:
    """A `file_name` or `category_name` beats the id beside it.

    Ids are a COCO dataset's own. For any other, `image_id` is the file's stem and `category_id`
    counts through the classes from `first_category`.
    """
    results = read_json(path)
    if not isinstance(results, list) or not all(isinstance(one, dict) for one in results):
        raise UserError(f"{path} is not COCO results. Give a JSON list with an entry a detection.")
    images = {str(number): name for number, name in split.image_ids.items()}
    numbered = {_text(one.get("category_id")) for one in results if "category_name" not in one}
    categories = _categories(path, numbered, split, first_category) if numbered else {}
    rows = Rows()
    for position, one in enumerate(results, 1):
        where = f"{path}, detection {position}"
        try:
            x, y, width, height = map(float, one["bbox"])
            numbers = float(one["score"]), x, y, x + width, y + height
            image = one.get("file_name") or _named(where, one, "image_id", images)
            label = one.get("category_name") or _named(where, one, "category_id", categories)
        except (KeyError, TypeError, ValueError):
            raise UserError(
                f"{where} is {json.dumps(one)[:200]}. Give it an image_id, a category_id, a score "
                "and a bbox of four numbers, or delete it."
            ) from None
        rows.add(where, str(image), str(label), numbers)
    return rows


def _categories(path: Path, used: set[str], split: Split, first: int | None) -> dict[str, str]:
    if first not in (None, 0, 1):
        raise UserError(f"first_category is {first!r}; use 0 or 1.")
    if first is None and split.category_ids:
        return {str(number): split.classes[i] for number, i in split.category_ids.items()}
    if first is None:
        first = 0 if "0" in used else 1
        if first and str(len(split.classes)) not in used:
            print(
                f"Note: category_id 1 in {path} is taken as {split.classes[0]!r}. "
                "If its ids count from 0, add first_category=0."
            )
    return {str(number): name for number, name in enumerate(split.classes, first)}


def _named(where: str, result: Mapping[str, Any], key: str, names: Mapping[str, str]) -> str:
    """The name behind an id. An id that is not a number, or that has no table, is itself a name."""
    text = _text(result[key])
    if text in names or not names or not text.lstrip("-").isdecimal():
        return names.get(text, text)
    known = ", ".join(f"{number} ({name})" for number, name in list(names.items())[:20])
    raise UserError(
        f"{where}: the {key} {text} is none of {known}{', ...' * (len(names) > 20)}. "
        "Check data= and split=, or correct the file."
    )


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def write_coco(path: Path, found: Mapping[str, Detections], classes: Sequence[str]) -> None:
    """`image_id` is the image's name, as a number if all are numbers. Categories count from 1."""
    numbers = {name: int(name) for name in found if re.fullmatch(r"[0-9]{1,15}", name)}
    ids = numbers if len(set(numbers.values())) == len(found) else {}
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write("[")
        separator = "\n"
        for name, part in found.items():
            corners = part.boxes.astype(np.float64)
            bboxes = np.hstack([corners[:, :2], sizes(corners)]).round(3).tolist()
            for bbox, score, label in zip(bboxes, part.scores, part.labels.tolist(), strict=True):
                result: dict[str, Any] = {"image_id": ids.get(name, name), "file_name": name}
                result |= {"category_id": label + 1, "category_name": classes[label]}
                result |= {"score": float(str(score)), "bbox": bbox}
                file.write(separator + json.dumps(result, ensure_ascii=False))
                separator = ",\n"
        file.write("\n]\n")
