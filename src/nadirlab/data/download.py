"""Fetching a dataset's archive, which happens only when the user asks for it."""

import hashlib
import shutil
import tempfile
import zipfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from filelock import FileLock

from nadirlab.errors import UserError


def download_zip(url: str, md5: str, terms: str, folder: Path) -> None:
    """Unpack the archive as `folder`, which appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (
        FileLock(folder.parent / ".download.lock"),
        tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as scratch,
    ):
        if folder.is_dir() and any(folder.iterdir()):  # another process has fetched it
            return
        print(f"Downloading {url}\n  md5: {md5}\n  Licence: {terms}", flush=True)
        archive, unpacked = Path(scratch, "archive.zip"), Path(scratch, "unpacked")
        try:
            with urlopen(url, timeout=30) as response, archive.open("wb") as file:
                shutil.copyfileobj(response, file)
        except (OSError, HTTPException, ValueError) as error:
            raise UserError(
                f"Downloading {url} failed ({error}). Try again, or fetch and unpack it yourself "
                "and set data.root=DIR."
            ) from error
        with archive.open("rb") as file:
            found = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
        if found.hexdigest() != md5:
            raise UserError(
                f"The download's md5 checksum is {found.hexdigest()}, not {md5}, so it was "
                "discarded. Try again, or fetch and unpack it yourself and set data.root=DIR."
            )
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(unpacked)
        inner = unpacked / folder.name
        (inner if inner.is_dir() else unpacked).replace(folder)
        print(f"The checksum matches. Unpacked into {folder}", flush=True)
