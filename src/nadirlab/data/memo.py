"""Remembering what was read from a file for as long as the file stays unchanged."""

import gc
import hashlib
import inspect
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import track

from nadirlab.errors import UserError
from nadirlab.files import cache_folder, write_text

T = TypeVar("T")
_FORMAT = 1


def remembered(
    read: Callable[[Path], T],
    paths: Sequence[Path],
    revive: Callable[[Any], T],
    threads: int = 1,
) -> list[T | UserError]:
    """`read` of each path, or its refusal. Results are kept as JSON, one file a folder.

    A result serves until its file, or the source file of `read`, changes.
    """
    code = Path(inspect.getfile(read))
    version = _FORMAT, read.__qualname__, code.read_bytes() if code.is_file() else b""
    books: dict[str, dict[str, Any]] = {}
    results: dict[int, T | UserError] = {}
    pending = []
    for index, path in enumerate(paths):
        folder, name = os.path.split(path)
        if folder not in books:
            books[folder] = _load(_book(version, folder))
        stamp, known = _stamp(path), books[folder].get(name)
        if known and known[0] == stamp:
            results[index] = revive(known[1])
        else:
            pending.append((index, folder, name, stamp))

    news: dict[str, dict[str, Any]] = defaultdict(dict)
    fresh = _read_all(read, [paths[index] for index, *_ in pending], threads)
    for (index, folder, name, stamp), result in zip(pending, fresh, strict=True):
        results[index] = result
        if not isinstance(result, UserError):
            news[folder][name] = stamp, result
    for folder, found in news.items():
        text = json.dumps(books[folder] | found, default=vars, separators=(",", ":"))
        with suppress(OSError):  # a cache that cannot be written costs only time
            write_text(_book(version, folder), text)
    return [results[index] for index in range(len(paths))]


@contextmanager
def collector_paused() -> Iterator[None]:
    """Labels are many small lists without cycles; searching them for garbage doubles the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _read_all(read: Callable[[Path], T], paths: list[Path], threads: int) -> list[T | UserError]:
    def attempt(path: Path) -> T | UserError:
        try:
            return read(path)
        except UserError as error:
            return UserError(str(error))  # without the frames, which hold the file's contents
        except OSError as error:
            return UserError(f"{path} cannot be read ({error.strerror}). Restore or remove it.")

    console = Console(stderr=True)
    hidden = not console.is_terminal or len(paths) < 50
    with ThreadPoolExecutor(threads) as pool:
        results = (pool.map if threads > 1 else map)(attempt, paths)
        shown = track(results, "Reading", len(paths), console=console, transient=True)
        return list(results if hidden else shown)


def _stamp(path: Path) -> list[int]:
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _book(version: object, folder: str) -> Path:
    key = hashlib.sha256(repr((version, Path(folder).resolve())).encode()).hexdigest()
    return cache_folder() / "datasets" / f"{key[:32]}.json"


def _load(book: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(book.read_bytes()))
    except (OSError, ValueError):
        return {}
