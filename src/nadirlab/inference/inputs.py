"""Finding the files to predict on, naming them, and choosing each one's reader."""

import contextlib
import logging
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import PIL.Image
from PIL.ExifTags import Base as Tag

from nadirlab.data.images import SUFFIXES, measure_image, read_image
from nadirlab.data.layout import composed, files_in, stem
from nadirlab.errors import UserError
from nadirlab.inference.raster import RasterSource
from nadirlab.inference.scenes import ImageSource
from nadirlab.inference.stretch import from_array
from nadirlab.types import Floats

PICTURE = ".detections.jpg"  # how our pictures end, so that no later run takes them for scenes
_RASTER_ONLY = {".jp2", ".vrt"}
_GEO_TAGS = {33550, 33922, 34264, 34735, 42113}  # scale, tie points, matrix, system, nodata
_MOST_DECODED = 2**26  # pixels; a larger image is read by window
# Pillow would print an error for each TIFF with more bands than it reads, which rasterio takes.
logging.getLogger("PIL.TiffImagePlugin").setLevel(logging.CRITICAL)


def find_scenes(source: Path) -> dict[str, Path]:
    """By name: the file's stem or, where files share that, the path from `source`."""
    if not source.exists():
        raise UserError(f"{source} does not exist. Set source= to an image or a folder.")
    if not source.is_dir():
        if source.name.endswith(PICTURE):  # and a run may replace it
            raise UserError(f"{source} is a picture of detections. Set source= to its scene.")
        return {stem(source): source}
    suffixes = SUFFIXES | {".jp2"}  # a .vrt would repeat the tiles beside it
    names = {f: stem(f) for f in files_in(source, suffixes) if not f.name.endswith(PICTURE)}
    if not names:
        raise UserError(
            f"{source} holds no images ({', '.join(sorted(suffixes))}). "
            "Set source= to an image or a folder of them."
        )
    for _ in range(2):  # 1.jpg, named in full, may then meet the stem of 1.jpg.png
        counts = Counter(name.casefold() for name in names.values())
        for file, name in names.items():
            if counts[name.casefold()] > 1:
                names[file] = composed(file.relative_to(source).as_posix())
    scenes: dict[str, Path] = {}
    for file, name in names.items():
        if scenes.setdefault(name, file) != file:
            raise UserError(f"{scenes[name]} and {file} have the same name. Rename one.")
    return scenes


def open_scene(
    path: Path, bands: Sequence[int] | None, stretch: Floats | None, size: int
) -> ImageSource | RasterSource:
    """Plain pictures are decoded as training decodes them. `size` is the network's."""
    if not path.is_file():
        raise UserError(f"There is no file at {path}. Check the path, or the link's target.")
    if _needs_rasterio(path, bands):
        return RasterSource(path, bands, stretch, max(size, 2048))
    return ImageSource(from_array(read_image(path), bands, stretch))


def _needs_rasterio(path: Path, bands: Sequence[int] | None) -> bool:
    suffix, installed = path.suffix.lower(), find_spec("rasterio") is not None
    try:
        facts = measure_image(path)
    except UserError as error:
        if suffix not in SUFFIXES | _RASTER_ONLY:
            raise UserError(
                f"{path} is in none of the formats that are read "
                f"({', '.join(sorted(SUFFIXES | _RASTER_ONLY))}). Convert it, as with "
                "`gdal_translate`."
            ) from error
        # Too deep, too large or with many bands. What is merely broken has Pillow's message.
        return suffix in {".tif", ".tiff", *_RASTER_ONLY} or error.__cause__ is None
    with contextlib.suppress(OSError), PIL.Image.open(path) as image:
        tags = getattr(image, "tag_v2", {})
        if _GEO_TAGS & set(tags) or max(tags.get(Tag.BitsPerSample, [8])) > 8:
            return True
        if image.mode == "CMYK" or facts.orientation != 1:  # GDAL would not turn it upright
            return False
    sidecars = [f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld", f"{path.suffix}.aux.xml"]
    if any((path.parent / f"{path.stem}{e}").exists() for s in sidecars for e in (s, s.upper())):
        return True
    return installed and (bands is not None or facts.width * facts.height > _MOST_DECODED)
