"""From a sensor's bands to the 8-bit RGB that a network takes."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from nadirlab.errors import UserError
from nadirlab.types import Floats, Image

Bands = NDArray[Any]  # (3, height, width), of any real type
# The usual 2% would burn out the small bright objects that are looked for.
CLIPPED = 0.001
SAMPLE_SIDE = 1024  # the stretch is fitted to about this many pixels squared


def choose_bands(bands: Sequence[int] | int | None, count: int, name: object) -> list[int]:
    """Three band numbers, from 1. By default the first three, or else the first as grey."""
    if bands is None:
        return [1, 2, 3] if count >= 3 else [1, 1, 1]
    chosen = list(bands) if isinstance(bands, Sequence) else [bands]
    if len(chosen) not in (1, 3) or not all(isinstance(b, int) and b >= 1 for b in chosen):
        raise UserError(
            f"bands is {bands!r}; give red, green and blue counted from 1, as in bands=[3,2,1], "
            "or one band."
        )
    if max(chosen) > count:
        raise UserError(f"{name} has {count} band(s), and bands= names band {max(chosen)}.")
    return chosen * (3 // len(chosen))


def given_stretch(stretch: ArrayLike) -> Floats:
    """(3, 2): the values of each band that become black and white."""
    try:
        ranges = np.broadcast_to(np.asarray(stretch, np.float64), (3, 2))
        if np.isfinite(ranges).all() and (ranges[:, 0] < ranges[:, 1]).all():
            return ranges
    except (ValueError, TypeError):
        pass
    raise UserError(
        f"stretch is {stretch!r}; give the values that become black and white, as in "
        "stretch=[0,4095], or such a pair for each of the three bands."
    )


def fit_stretch(pixels: Bands) -> Floats:
    """From (3, N) pixels. One range serves all three bands, which keeps the scene's colours."""
    # Pixels that are zero throughout are a border, whether or not the file says so.
    pixels = pixels[:, np.isfinite(pixels).all(0) & pixels.any(0)]
    if not pixels.size:
        return given_stretch([0, 1])
    low, high = np.quantile(pixels.astype(np.float64), [CLIPPED, 1 - CLIPPED])
    # On open sea nearly all pixels are alike, and their noise must not fill the range.
    high = max(high, min(2 * low, float(pixels.max())))
    return given_stretch([low, high] if low < high else [min(low, 0), max(float(pixels.max()), 1)])


def to_image(bands: Bands, stretch: Floats | None) -> Image:
    """Without a stretch, the bands are bytes already."""
    planes = list(bands)
    for i, (low, high) in enumerate([] if stretch is None else stretch):
        plane, gain = planes[i], 255 / (high - low)
        if plane.dtype not in (np.uint8, np.uint16, np.int16):
            plane = np.nan_to_num(plane.astype(np.float32), nan=low).clip(low, high)
        planes[i] = cv2.addWeighted(plane, gain, plane, 0, -low * gain, dtype=cv2.CV_8U)
    return np.asarray(cv2.merge(planes), np.uint8)


def from_array(array: ArrayLike, bands: Sequence[int] | None, stretch: Floats | None) -> Image:
    """(height, width) or (height, width, bands), treated as a file with those values is."""
    values = np.atleast_3d(array)
    real = values.dtype.kind in "uif"
    bands_first = values.shape[0] <= 16 < values.shape[2]
    if np.ndim(array) not in (2, 3) or not real or not values.size or bands_first:
        raise UserError(
            f"The array has shape {np.shape(array)} and type {values.dtype}; give numbers of "
            "shape (height, width, bands), in RGB order. np.moveaxis(array, 0, -1) puts bands last."
        )
    chosen = choose_bands(bands, values.shape[2], "The array")
    if values.dtype == np.uint8 and stretch is None and chosen == [1, 2, 3]:
        return values[..., :3]
    planes = np.stack([values[..., band - 1] for band in chosen])
    if stretch is None and values.dtype != np.uint8:
        step = max(max(planes.shape) // SAMPLE_SIDE, 1)
        stretch = fit_stretch(planes[:, ::step, ::step].reshape(3, -1))
    return to_image(planes, stretch)
