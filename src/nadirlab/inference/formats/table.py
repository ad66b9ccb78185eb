"""detections.csv: a row a detection, in the scene's own pixels."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice, repeat
from pathlib import Path

from nadirlab.data.text import read_text
from nadirlab.errors import UserError
from nadirlab.files import atomic
from nadirlab.inference.formats.rows import MAX_MEBIBYTES, Rows
from nadirlab.types import Detections

COLUMNS = ("image", "class", "score", "xmin", "ymin", "xmax", "ymax")
_FORMULA = re.compile(r"['\s]*[=+\-@]")


def as_text(name: str) -> str:
    """Lead with an apostrophe where a spreadsheet would run the name as a formula."""
    return f"'{name}" if _FORMULA.match(name) else name


def write_csv(path: Path, found: Iterable[tuple[str, Detections]], classes: Sequence[str]) -> None:
    """`found` pairs an image's name with its detections. Numbers keep all their digits."""
    names = [as_text(name) for name in classes]
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for image, part in found:
            labels = [names[label] for label in part.labels]
            writer.writerows(zip(repeat(as_text(image)), labels, part.scores, *part.boxes.T))


def read_csv(path: Path) -> Rows:
    """Also as spreadsheets save it: other delimiters, decimal commas, titles, empty rows."""
    text = read_text(path, MAX_MEBIBYTES)
    lines = (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    head = list(islice(lines, 50))
    start, delimiter, columns = _header(path, head)
    # Scores are fractions, so they show which decimal mark the file has.
    comma = re.search(r'"0,[0-9]' if delimiter == "," else r"[;\t|\" ]0,[0-9]", text) is not None
    reader = csv.reader(chain(head[start:], lines), delimiter=delimiter, skipinitialspace=True)
    rows, prefix, width = Rows(), f"{path}, line ", len(header := next(reader))
    try:
        for cells in reader:
            if not "".join(cells).strip() or cells == header:
                continue
            where = f"{prefix}{start + reader.line_num}"
            if len(cells) <= max(columns) or "".join(cells[width:]).strip():
                raise UserError(
                    f"{where} has {len(cells)} cell(s), but the header has {width}. Correct or "
                    f"delete the line; a cell that holds {delimiter!r} needs quotes."
                )
            image, label, *numbers = (cells[i] for i in columns)
            values = [_number(cell, comma, where) for cell in numbers]
            rows.add(where, _name(image), _name(label), values)
    except csv.Error as error:
        raise UserError(f"{prefix}{start + reader.line_num}: {error}. Check its quotes.") from None
    return rows


def _header(path: Path, head: Sequence[str]) -> tuple[int, str, list[int]]:
    """Its line's index, the delimiter, and where each of COLUMNS is."""
    for index, line in enumerate(head):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            names = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
            if set(COLUMNS) <= set(names):
                if twice := [name for name in COLUMNS if names.count(name) > 1]:
                    raise UserError(f"{path} has two columns named {twice[0]}. Rename one.")
                return index, delimiter, [names.index(name) for name in COLUMNS]
    first = head[0].strip()[:100] if head else ""
    raise UserError(
        f"{path} needs a header that names the columns {', '.join(COLUMNS)}, but starts with "
        f"{first!r}. Add or rename them; their order is free."
    )


def _name(cell: str) -> str:
    cell = cell.strip()
    if cell.startswith("'") and _FORMULA.match(cell):
        return cell[1:]
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _number(cell: str, comma: bool, where: str) -> float:
    if not comma:
        try:
            return float(cell)
        except ValueError:
            pass
    text = cell.strip().replace("−", "-")
    divisor, text = (100, text[:-1].strip()) if text.endswith("%") else (1, text)
    mark, other = ",." if comma else ".,"
    group = rf"[{other}\s'\u2019]"
    if re.fullmatch(rf"-?[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+([{mark}][0-9]*)?", text):
        text = re.sub(group, "", text)
    try:
        if other not in text:
            return float(text.replace(mark, ".")) / divisor
    except ValueError:
        pass
    raise UserError(
        f"{where}: {cell!r} is not a number like 12{mark}5. Correct or delete the line."
    )
