"""Training pixels, decoded once and kept on disk at the network's resolution."""

import mmap
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock

from nadirlab.data.images import read_image
from nadirlab.data.windows import Tiling, crop, rescale, scaled
from nadirlab.files import atomic, cache_folder
from nadirlab.types import Image, Scene, Window

UNTILED_GB = 4.0  # a scene that is one window is decoded once a use anyway, so it gains less


class PixelCache:
    """Memory-mapped scenes, shared by all processes. A scene not in it is decoded when asked."""

    def __init__(self, tiling: Tiling) -> None:
        self.tiling = tiling
        self.folder = cache_folder() / "pixels"

    def read(self, scene: Scene, window: Window) -> Image:
        """The window at the network's resolution, unpadded."""
        scale = self.tiling.scale(scene.width, scene.height)
        try:
            # Bare bytes: opening a .npy file takes as long as warping it.
            with self._path(scene).open("rb", buffering=0) as file:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            pixels = np.frombuffer(mapped, np.uint8).reshape(-1, scaled(scene.width, scale), 3)
        except FileNotFoundError:
            pixels = self._decode(scene)
        x, y, width, height = (round(value * scale) for value in window)
        return crop(pixels, Window(x, y, max(width, 1), max(height, 1)))

    def fill(self, scenes: Sequence[Scene], limit_gb: float) -> int:
        """Store the scenes that fit in the limit and in half the free disk; return how many."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            stored = {path: path.stat() for path in self.folder.glob("*.rgb")}
            used: float = sum(stat.st_size for stat in stored.values())
            limit = min(limit_gb * 1e9, (used + shutil.disk_usage(self.folder).free) / 2)
            share = limit if self.tiling.window else min(limit, UNTILED_GB * 1e9)
            ends = np.cumsum([self._bytes(scene) for scene in scenes])
            count = int(np.searchsorted(ends, share, side="right"))
            wanted = {self._path(scene): scene for scene in scenes[:count]}
            missing = [scene for path, scene in wanted.items() if path not in stored]
            used += sum(map(self._bytes, missing))
            for path in sorted(stored.keys() - wanted.keys(), key=lambda p: stored[p].st_mtime):
                if used > limit:
                    path.unlink()
                    used -= stored[path].st_size
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(self._store, missing))
        return count

    def _path(self, scene: Scene) -> Path:
        return self.folder / f"{scene.digest}-{self.tiling.size}-{self.tiling.window or 0}.rgb"

    def _bytes(self, scene: Scene) -> float:
        return 3 * scene.width * scene.height * self.tiling.scale(scene.width, scene.height) ** 2

    def _decode(self, scene: Scene) -> Image:
        return rescale(read_image(scene.path), self.tiling.scale(scene.width, scene.height))

    def _store(self, scene: Scene) -> None:
        with atomic(self._path(scene)) as scratch:
            scratch.write_bytes(self._decode(scene).tobytes())
