"""Memory and time a window of `nadirlab predict`, on 16-bit GeoTIFFs of 4,096 and 20,000 px.

The files repeat prepare.py's scene in four bands of 12-bit values, with noise in the low bits.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from multiprocessing import Process
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import Affine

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


def measure(model, scene):
    """The command as a user runs it, with all its outputs."""
    words = f"checkpoint={model}", f"source={scene}", f"output={scene.with_suffix('')}"
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("nadirlab"), "predict", *words]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    said, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    whole = time.perf_counter() - start
    assert status == 0, said
    windows, found, seconds = (
        float(re.search(pattern, said)[1].replace(",", ""))
        for pattern in (r"([\d,]+) window", r"([\d,]+) detection", r"in ([\d.]+) s")
    )
    print(
        f"{model.name} on {scene.name}: {windows:.0f} windows, {found:.0f} detections, "
        f"{1000 * seconds / windows:.0f} ms a window, {whole:.1f} s in all, "
        f"peak {usage.ru_maxrss * 1024 / 1e9:.2f} GB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what prepare.py wrote")
    parser.add_argument("--models", nargs="*", default=["best.ckpt", "model_int8.xml"])
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    arguments = parser.parse_args()
    for layout in arguments.layouts:
        for side in (4096, 20_000):
            scene = arguments.folder / f"{layout}_{side}.tif"
            if not scene.exists():
                # Elsewhere, since a child's peak memory starts from its parent's.
                writer = Process(target=write, args=(scene, side, layout))
                writer.start()
                writer.join()
            for name in arguments.models:
                measure(arguments.folder / name, scene)
