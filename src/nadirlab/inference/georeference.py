"""Where a scene's pixels lie on the ground."""

from dataclasses import dataclass

import numpy as np

from nadirlab.inference.extras import require
from nadirlab.types import Floats

_METRES_A_DEGREE = 111_195


@dataclass(frozen=True)
class Georeference:
    transform: tuple[float, ...]  # (a, b, c, d, e, f): x = a column + b row + c, and y likewise
    crs: str | None  # WKT; a world file names none

    def corners(self, boxes: Floats) -> Floats:
        """(N, 4, 2), in the scene's own coordinate system."""
        matrix = np.reshape(self.transform, (2, 3))
        pixels = boxes.astype(np.float64)[:, [[0, 1], [0, 3], [2, 3], [2, 1]]]
        return np.asarray(pixels @ matrix[:, :2].T + matrix[:, 2])

    def degrees(self, boxes: Floats) -> Floats | None:
        """The corners as WGS 84 longitude and latitude, or None where the system leads to none.

        A box's longitudes are continuous, so across the antimeridian some are over 180.
        """
        if self.crs is None:
            return None
        warp = require("rasterio.warp", "gis", "GeoJSON")
        try:
            points = warp.transform(self.crs, "EPSG:4326", *self.corners(boxes).reshape(-1, 2).T)
        except Exception:  # GDAL's error classes are not public
            return None
        corners = np.transpose(points).reshape(-1, 4, 2)
        if not np.isfinite(corners).all() or (np.abs(corners[..., 1]) > 90).any():
            return None
        longitudes = np.unwrap(corners[..., 0], period=360)
        corners[..., 0] = longitudes - (longitudes.min(1, keepdims=True) + 180) // 360 * 360
        return corners

    def metres(self, x: float, y: float) -> float | None:
        """The side of the pixel at (x, y) on the ground, which a projection's units are not."""
        corners = self.degrees(np.array([[x, y, x + 1, y + 1]]))
        if corners is None:
            return None
        steps = (corners[0, [1, 3]] - corners[0, 0]) * (np.cos(np.radians(corners[0, 0, 1])), 1)
        return float(np.sqrt(abs(np.linalg.det(steps))) * _METRES_A_DEGREE)
