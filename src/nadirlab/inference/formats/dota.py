"""DOTA Task 2: a `Task2_<class>.txt` a class, with lines of `image score xmin ymin xmax ymax`."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from nadirlab.data.layout import files_in
from nadirlab.data.text import read_text
from nadirlab.errors import UserError
from nadirlab.files import atomic
from nadirlab.inference.formats.rows import MAX_MEBIBYTES, Rows
from nadirlab.types import Detections

CLASS_FILE = re.compile(r"(?:.*[/\\])?Task2_([^/\\]+)\.txt", re.IGNORECASE)


def write_task2(path: Path, found: Mapping[str, Detections], classes: Sequence[str]) -> None:
    """The zip for the organisers' server, with a file for every class. It is read back first."""
    for name in (*found, *classes):
        if re.search(r"[\s/\\]", name):
            raise UserError(
                f"Task 2 files cannot hold the name {name!r}; rename it in the dataset."
            )
    with atomic(path) as scratch:
        with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
            for label, name in enumerate(classes):
                lines = []
                for image, part in found.items():
                    own = part[part.labels == label]
                    for score, box in zip(own.scores, own.boxes.tolist(), strict=True):
                        lines.append(f"{image} {score!s} {' '.join(f'{x:.2f}' for x in box)}\n")
                archive.writestr(f"Task2_{name}.txt", "".join(lines))
        if len(read_task2(scratch).arrays()[0]) != sum(map(len, found.values())):
            raise OSError(f"{path} did not read back whole")


def read_task2(path: Path) -> Rows:
    """From a zip, a folder, or one class's file."""
    rows = Rows()
    files: dict[str, str] = {}
    for file, label, text in _class_files(path):
        if files.setdefault(label, file) != file:
            raise UserError(f"Both {files[label]} and {file} hold {label}. Remove one of them.")
        for number, line in enumerate(text.splitlines(), 1):
            if line := line.strip():
                where = f"{file}, line {number}"
                try:
                    image, *cells = line.rsplit(maxsplit=5)
                    score, xmin, ymin, xmax, ymax = map(float, cells)
                    if len(image.split()) == 5:  # the eight corner numbers of Task 1
                        raise ValueError
                except ValueError:
                    raise UserError(
                        f"{where}: cannot read {line[:100]!r}. Expected `image score xmin ymin "
                        "xmax ymax`. Correct or delete the line."
                    ) from None
                rows.add(where, image, label, (score, xmin, ymin, xmax, ymax))
    if not files:
        raise UserError(
            f"{path} holds no Task2_<class>.txt. Give DOTA Task 2 files (horizontal boxes), "
            "a detections.csv, or COCO results as .json."
        )
    return rows


def _class_files(path: Path) -> Iterator[tuple[str, str, str]]:
    """Each file's name, class and text."""
    if path.is_dir() or path.suffix.lower() != ".zip":
        for file in files_in(path, {".txt"}) if path.is_dir() else [path]:
            if named := CLASS_FILE.fullmatch(file.name):
                yield str(file), named[1], read_text(file, MAX_MEBIBYTES)
        return
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MEBIBYTES * 2**20:
                raise UserError(
                    f"{path} unpacks to more than the limit of {MAX_MEBIBYTES:,} MiB. "
                    "Write it again with a higher score floor."
                )
            for member in archive.infolist():
                if named := CLASS_FILE.fullmatch(member.filename):
                    text = archive.read(member).decode("utf-8-sig")
                    yield f"{path}/{member.filename}", named[1], text
    except (zipfile.BadZipFile, zlib.error, RuntimeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not a zip of UTF-8 text ({error}). Pack it again.") from None
