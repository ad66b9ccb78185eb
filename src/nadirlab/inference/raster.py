"""Reading a scene of any size by window, through rasterio."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from nadirlab.data.windows import PADDING
from nadirlab.errors import UserError
from nadirlab.inference.extras import require
from nadirlab.inference.georeference import Georeference
from nadirlab.inference.stretch import SAMPLE_SIDE, Bands, choose_bands, fit_stretch, to_image
from nadirlab.types import Bools, Floats, Image, Window

# Only a file named .vrt may be one: it can point at other files, and at servers.
_DRIVERS = ["GTiff", "PNG", "JPEG", "JP2OpenJPEG", "BMP", "WEBP"]
_LEAST_CACHE, _MOST_CACHE = 2**26, 2**30
_STRIP, _STRIPS = 256, 16  # the stretch is fitted to this many strips, of this many rows
_SPECK = np.ones((9, 9), np.uint8)


class RasterSource:
    """A `Source`. Windows with a side over `largest` come back reduced to it."""

    def __init__(
        self,
        path: Path,
        bands: Sequence[int] | None = None,
        stretch: Floats | None = None,
        largest: int = 2048,
    ) -> None:
        self._rasterio = require("rasterio", "gis", f"Reading {path}")
        self._path, self._largest, self._cache = path, largest, _LEAST_CACHE
        drivers = ["VRT"] if path.suffix.lower() == ".vrt" else _DRIVERS
        with self._reading(), warnings.catch_warnings():
            warnings.simplefilter("ignore", self._rasterio.errors.NotGeoreferencedWarning)
            self._file = file = self._rasterio.io.DatasetReader(path.absolute(), driver=drivers)
            self.width, self.height = int(file.width), int(file.height)
            self.bands = choose_bands(bands, file.count, path)
            if any("complex" in kind for kind in file.dtypes):
                raise UserError(f"{path} holds complex numbers. Convert it to amplitudes.")
            self.dtype = np.dtype(file.dtypes[self.bands[0] - 1])
            self._palette = self._read_palette()
            self.place, self.unrectified = None, bool(file.gcps[0] or file.rpcs)
            if not file.transform.is_identity and not file.transform.is_degenerate:
                crs = file.crs.to_wkt(version="WKT2_2019") if file.crs else None
                self.place = Georeference(tuple(file.transform)[:6], crs)
        if stretch is None and self._palette is None:
            bits = int(file.tags(self.bands[0], "IMAGE_STRUCTURE").get("NBITS", 8))
            stretch = None if self.dtype == np.uint8 and bits == 8 else self._fit_stretch()
        self.stretch = stretch

    def read(self, window: Window) -> Image | None:
        shrink = max(max(window.width, window.height) / self._largest, 1)
        values, valid = self._read(window, shrink, "average")
        if not valid.any() or (self._palette is None and not values.any()):
            return None
        if self._palette is not None:
            values = self._palette[:, values[0]]
        image = to_image(values, self.stretch)
        if not valid.all():
            # With nodata at 0 or 255, deep shadows and white wings have that value too.
            blank = cv2.morphologyEx((~valid).view(np.uint8), cv2.MORPH_OPEN, _SPECK)
            image[blank > 0] = PADDING
        return image

    def close(self) -> None:
        self._file.close()

    def _read(self, window: Window, shrink: float, method: str) -> tuple[Bands, Bools]:
        """The chosen bands, and the pixels at which any of them has data."""
        file, flags = self._file, self._rasterio.enums.MaskFlags
        # Strips, PNG and JPEG are decoded a whole row at a time: keep the rows that windows share.
        rows = (window.height + 2 * file.block_shapes[0][0]) * self.width
        self._cache = min(_LEAST_CACHE + rows * (file.count * self.dtype.itemsize + 1), _MOST_CACHE)
        shape = max(round(window.height / shrink), 1), max(round(window.width / shrink), 1)
        part = {
            "window": self._rasterio.windows.Window(*window),
            "resampling": self._rasterio.enums.Resampling[
                method if self._palette is None else "nearest"
            ],
        }
        with self._reading():
            values = file.read(self.bands, out_shape=(3, *shape), **part)
            masks = file.mask_flag_enums[self.bands[0] - 1]
            if flags.per_dataset in masks:
                valid = file.read_masks(self.bands[0], out_shape=shape, **part) > 0
            elif flags.nodata in masks:
                valid = (values != file.nodatavals[self.bands[0] - 1]).any(0)
            else:
                valid = np.ones(shape, bool)
        return values, valid & np.isfinite(values).any(0) if self.dtype.kind == "f" else valid

    def _fit_stretch(self) -> Floats:
        tops = range(0, self.height, _STRIP)
        for step in (-(-len(tops) // _STRIPS), 1):  # all of them, if the few hold no data
            area = len(tops[::step]) * min(_STRIP, self.height) * self.width
            samples = []
            for top in tops[step // 2 :: step]:
                strip = Window(0, top, self.width, min(_STRIP, self.height - top))
                values, valid = self._read(strip, max(area**0.5 / SAMPLE_SIDE, 1), "nearest")
                samples.append(values[:, valid])
            pixels = np.concatenate(samples, axis=1)
            if step == 1 or pixels.any():
                break
        return fit_stretch(pixels)

    def _read_palette(self) -> Bands | None:
        if self._file.colorinterp[self.bands[0] - 1].name != "palette":
            return None
        colours = self._file.colormap(self.bands[0])
        entries = range(256**self.dtype.itemsize)
        return np.array([colours.get(i, (0, 0, 0))[:3] for i in entries], np.uint8).T

    @contextmanager
    def _reading(self) -> Iterator[None]:
        # GDAL's cache would grow to a twentieth of the computer's memory, and it would take a JPEG
        # or a PNG that was cut short for a whole one.
        settings = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GDAL_PNG_WHOLE_IMAGE_OPTIM": False}
        try:
            with self._rasterio.Env(GDAL_CACHEMAX=self._cache, **settings):
                yield
        except (self._rasterio.errors.RasterioError, OSError, UnicodeError) as error:
            raise UserError(
                f"{self._path} cannot be read as an image ({error.__cause__ or error}). "
                "Replace it with a whole copy."
            ) from error
