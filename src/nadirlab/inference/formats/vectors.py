"""Detections as map layers: RFC 7946 GeoJSON, and a GeoPackage in each scene's own system."""

import json
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nadirlab.files import atomic
from nadirlab.inference.extras import require
from nadirlab.inference.formats.table import COLUMNS
from nadirlab.inference.georeference import Georeference
from nadirlab.types import Detections, Floats

Placed = tuple[str, Detections, Georeference]  # a scene's name, detections and place
DECIMALS = 9  # of a degree: a tenth of a millimetre


def write_geojson(path: Path, scenes: Iterable[Placed], classes: Sequence[str]) -> list[str]:
    """Returns the scenes that were left out, since their system leads to no longitude."""
    left_out, separator = [], "\n"
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for name, found, place in scenes:
            if (corners := place.degrees(found.boxes)) is None:
                left_out.append(name)
                continue
            rows = zip(*(column.tolist() for column in _columns(name, found, classes)), strict=True)
            for geometry, row in zip(_geometries(corners), rows, strict=True):
                properties = dict(zip(COLUMNS, row, strict=True))
                feature = {"type": "Feature", "properties": properties, "geometry": geometry}
                file.write(separator + json.dumps(feature, ensure_ascii=False))
                separator = ",\n"
        file.write("\n]}\n")
    return left_out


def write_geopackage(path: Path, scenes: Iterable[Placed], classes: Sequence[str]) -> None:
    """A layer a coordinate system: `detections`, then `detections_2` and so on."""
    pyogrio, shapely = (require(name, "gis", "A GeoPackage") for name in ("pyogrio", "shapely"))
    systems = require("rasterio.crs", "gis", "A GeoPackage").CRS
    by_text: dict[str | None, list[Placed]] = defaultdict(list)
    layers: dict[str | None, list[Placed]] = defaultdict(list)
    for scene in scenes:
        by_text[scene[2].crs].append(scene)
    for crs, own in by_text.items():  # files spell one system in several ways
        same = (k for k in layers if k and crs and systems.from_wkt(k) == systems.from_wkt(crs))
        layers[next(same, crs)] += own
    with atomic(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        for number, (crs, own) in enumerate(layers.items(), 1):
            corners = np.concatenate([place.corners(found.boxes) for _, found, place in own])
            tables = [_columns(name, found, classes) for name, found, _ in own]
            try:
                pyogrio.raw.write(
                    scratch,
                    shapely.to_wkb(shapely.polygons(_rings(corners))),
                    [np.concatenate(column) for column in zip(*tables, strict=True)],
                    COLUMNS,
                    layer="detections" if number == 1 else f"detections_{number}",
                    driver="GPKG",
                    geometry_type="Polygon",
                    crs=crs,
                    dataset_options={"VERSION": "1.2"},  # older QGIS warns of a later one
                )
            except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
                raise OSError(f"{path} could not be written ({error})") from error
        # SQLite would apply an earlier file's journal to this one.
        for journal in ("-wal", "-shm", "-journal"):
            path.with_name(path.name + journal).unlink(missing_ok=True)


def _columns(name: str, found: Detections, classes: Sequence[str]) -> list[Any]:
    """An array for each of COLUMNS."""
    names = np.full(len(found), name, object), np.array(classes, object)[found.labels]
    boxes = found.boxes.astype(np.float64).round(2)
    return [*names, found.scores.astype(np.float64).round(6), *boxes.T]


def _rings(corners: Floats) -> Floats:
    """(N, 4, 2) corners as (N, 5, 2) closed rings that run anticlockwise."""
    clockwise = np.linalg.det(corners[:, 2:] - corners[:, :2]) < 0  # of the two diagonals
    return np.where(clockwise[:, None, None], corners[:, ::-1], corners)[:, [0, 1, 2, 3, 0]]


def _geometries(corners: Floats) -> Iterator[dict[str, Any]]:
    """A polygon each, or two where it is cut at the antimeridian (RFC 7946, section 3.1.9)."""
    for ring in _rings(corners).round(DECIMALS):
        parts = [ring]
        if ring[:, 0].max() > 180:
            shapely = require("shapely", "gis", "GeoJSON")
            parts = []
            for turn in (0, 360):
                part = shapely.clip_by_rect(shapely.Polygon(ring - (turn, 0)), -180, -90, 180, 90)
                if not part.is_empty:
                    outline = shapely.geometry.polygon.orient(part).exterior.coords
                    parts.append(np.round(outline, DECIMALS))
        if len(parts) == 1:
            yield {"type": "Polygon", "coordinates": [parts[0].tolist()]}
        else:
            yield {"type": "MultiPolygon", "coordinates": [[part.tolist()] for part in parts]}
