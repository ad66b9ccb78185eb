"""Reading label files and lists, and saying where one is wrong."""

import json
import unicodedata
from pathlib import Path
from typing import Any

from nadirlab.errors import UserError

MAX_MEBIBYTES = 64  # of one image's labels, or one list: about a million lines
MAX_JSON_MEBIBYTES = 1024  # COCO's own training file has 450


def read_bytes(path: Path, mebibytes: int = MAX_MEBIBYTES) -> bytes:
    if path.stat().st_size > mebibytes * 2**20:
        raise UserError(
            f"{path} is over the limit of {mebibytes:,} MiB for such a file. "
            "Check that it is the right file, or divide the data."
        )
    return path.read_bytes()


def read_text(path: Path, mebibytes: int = MAX_MEBIBYTES) -> str:
    try:
        return read_bytes(path, mebibytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{place(path, line)}: this is not UTF-8. Save it as UTF-8.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path, MAX_JSON_MEBIBYTES))
    except json.JSONDecodeError as error:
        raise UserError(
            f"{place(path, error.lineno)}: broken JSON ({error.msg}, column {error.colno}). "
            "Correct the file, or export it again."
        ) from None


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that hold something, stripped, with their numbers."""
    lines = enumerate(map(str.strip, read_text(path).splitlines()), 1)
    return [(number, line) for number, line in lines if line]


def tidy(name: str) -> str:
    """A class name without the differences that nobody can see."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def printable(path: str) -> str:
    """With escapes for the bytes of a file name that is not UTF-8, which no report could hold."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def place(path: Path | None, line: int) -> str:
    return f"{path}, line {line}" if line else str(path)


def bad_line(path: Path, number: int, line: str, expected: str) -> UserError:
    return UserError(
        f"{place(path, number)}: cannot read {line[:100]!r}. Expected {expected}. "
        "Correct or delete the line."
    )
