"""Reading and checking image files."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
from PIL.ExifTags import Base as Tag
from PIL.Image import Transpose
from PIL.ImageFile import ImageFile

from nadirlab.errors import UserError
from nadirlab.types import Image

SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 2**30  # DOTA v2's largest scene has three quarters of this
MAX_BYTES = 2**32
PIL.Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit would refuse DOTA's larger scenes

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_UPRIGHT = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}
_ONE_LARGE_IMAGE = threading.Lock()  # bounds the memory of checks made in threads


class Facts(NamedTuple):
    """What is known of an image file. The size is the upright one."""

    width: int
    height: int
    orientation: int = 1  # EXIF's
    digest: str = ""  # of the bytes
    look: str = ""  # of the pixels, so copies match even where their metadata differs


def read_image(path: Path | str) -> Image:
    """(height, width, 3) RGB, turned upright as its EXIF asks. Alpha is dropped."""
    with _opened(Path(path)) as stored:
        turn = _UPRIGHT.get(_orientation(stored))
        image = stored if stored.mode == "RGB" else stored.convert("RGBA").convert("RGB")
        return np.array(image if turn is None else image.transpose(turn))


def measure_image(path: Path) -> Facts:
    """From the header alone."""
    with _opened(path) as image:
        orientation = _orientation(image)
        width, height = image.size[::-1] if orientation > 4 else image.size
    return Facts(width, height, orientation)


def check_image(path: Path) -> Facts:
    """Decode the whole file, since nothing less finds one that was cut short."""
    facts = measure_image(path)
    large = facts.width * facts.height > 2**25
    with _ONE_LARGE_IMAGE if large else nullcontext(), _opened(path) as image:
        image.draft(None, (64, 64))  # a JPEG is read to its end, but decoded at up to 1/8 scale
        look = hashlib.sha256(repr((facts, image.getpalette())).encode())
        for top in range(0, image.height, 512):
            look.update(image.crop((0, top, image.width, min(top + 512, image.height))).tobytes())
    return facts._replace(digest=file_digest(path), look=look.hexdigest()[:32])


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over the limit of 4 GiB an image. Cut it into parts.")
        with PIL.Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UserError(
                    f"{path} is {image.width:,} × {image.height:,} px, over the limit of "
                    f"{MAX_PIXELS:,} pixels an image. Cut it into parts."
                )
            # Pillow would keep only the high byte of 16-bit colour, which is often black.
            deep = image.format in ("PNG", "TIFF") and ";16" in str(image.tile[:1])
            if deep or image.mode[0] in "IF":
                raise UserError(
                    f"{path} has more than 8 bits a band. Convert it, for example with "
                    "`gdal_translate -ot Byte -scale`."
                )
            yield image
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise UserError(
            f"{path} cannot be read as an image ({error}). Replace it with a whole copy, "
            "or remove it and its labels."
        ) from error


def _orientation(image: ImageFile) -> int:
    # Pillow turns a TIFF by itself, and would decode a whole PNG to look for EXIF at its end.
    if image.format == "TIFF" or "exif" not in image.info:
        return 1
    orientation = image.getexif().get(Tag.Orientation, 1)
    return int(orientation) if orientation in _UPRIGHT else 1
