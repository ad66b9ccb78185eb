"""Memory and time a window of `nadirlab predict`, on 16-bit GeoTIFFs of 4,096 and 20,000 px.

The files repeat prepare.py's scene in four bands of 12-bit values, with noise in the low bits.
"""

import argparse
import resource
import subprocess
import sys
import time
from itertools import product
from multiprocessing import Process
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import Affine

import nadirlab

LAYOUTS = {
    "tiled": {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"},
    "striped": {},
}
GRID = Affine.translation(500_000, 4_200_000) @ Affine.rotation(17) @ Affine.scale(1.2, -1.2)


def write(path, side, layout):
    bands = np.load(path.with_name("scene.npy")).transpose(2, 0, 1)[[0, 1, 2, 1]]
    values = bands.astype(np.uint16) * 16
    values += np.random.default_rng(0).integers(1, 16, values.shape, np.uint16)
    profile = {"count": 4, "dtype": "uint16", "crs": "EPSG:32633", "transform": GRID, "nodata": 0}
    profile |= LAYOUTS[layout] | {"zlevel": 1, "bigtiff": "if_safer"}
    with rasterio.open(path, "w", "GTiff", side, side, **profile) as file:
        for top in range(0, side, 512):
            rows = values[:, top % 4096 :][:, : min(512, side - top)]
            window = (top, top + rows.shape[1]), (0, side)
            file.write(np.tile(rows, -(-side // 4096))[..., :side], window=window)


def command(model, scene):
    """As a user runs it, with its start-up and all its outputs."""
    words = f"checkpoint={model}", f"source={scene}", f"output={scene.with_suffix('')}"
    start = time.perf_counter()
    program = Path(sys.executable).with_name("nadirlab")
    subprocess.run([program, "predict", *words], capture_output=True, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"{model.name} on {scene.name}: {time.perf_counter() - start:.1f} s, peak {peak:.2f} GB")


def window(model, scene):
    """From the file to merged detections, without the costs that do not grow with the scene."""
    predictor = nadirlab.Predictor(model)
    predictor(np.load(scene.with_name("scene.npy"))[:2048, :2048])
    start = time.perf_counter()
    [result] = predictor.each(scene)
    each = 1000 * (time.perf_counter() - start) / result.windows
    print(f"{model.name} on {scene.name}: {result.windows} windows, {each:.0f} ms each")


def apart(function, *arguments):
    """In a process of its own, since peak memory never falls."""
    process = Process(target=function, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what prepare.py wrote")
    parser.add_argument("--models", nargs="*", default=["best.ckpt", "model_int8.xml"])
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    measures = {"command": command, "window": window}
    parser.add_argument("--measures", nargs="+", choices=measures, default=measures)
    arguments = parser.parse_args()
    for layout in arguments.layouts:
        for side in (4096, 20_000):
            scene = arguments.folder / f"{layout}_{side}.tif"
            if not scene.exists():
                apart(write, scene, side, layout)
            for name, measure in product(arguments.models, arguments.measures):
                apart(measures[measure], arguments.folder / name, scene)
