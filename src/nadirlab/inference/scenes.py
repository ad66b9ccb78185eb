"""The one path from pixels to detections: read a window, detect, map back, merge."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from nadirlab import boxes
from nadirlab.data.images import read_image
from nadirlab.data.windows import Tiling, crop, pad, rescale
from nadirlab.errors import UserError
from nadirlab.postprocess import Postprocessor
from nadirlab.postprocess.merge import merge_windows
from nadirlab.types import Detections, Floats, Image, Scene, Window

# (B, S, S, 3) bytes -> boxes (B, N, 4) in input pixels, and scores (B, N, classes)
Network = Callable[[Image], tuple[Floats, Floats]]


class Source(Protocol):
    """A scene that can be read by window."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    def read(self, window: Window) -> Image | None:
        """The window's pixels, perhaps reduced, or None to skip a window that holds no data."""


@dataclass(frozen=True, eq=False)
class ImageSource:
    """A scene that is whole in memory."""

    image: Image

    @property
    def width(self) -> int:
        return int(self.image.shape[1])

    @property
    def height(self) -> int:
        return int(self.image.shape[0])

    def read(self, window: Window) -> Image:
        return crop(self.image, window)


@dataclass(eq=False)
class _Job:
    """A scene on its way through the network."""

    width: int
    height: int
    windows: list[Window] = field(default_factory=list)
    found: list[list[Detections]] = field(default_factory=list)  # by window, by post-processor


class _Tile(NamedTuple):
    job: _Job
    window: Window
    pixels: Image  # at the network's resolution, before padding


def detect_scenes(
    network: Network,
    scenes: Iterable[Scene],
    tiling: Tiling,
    postprocessors: Sequence[Postprocessor],
    batch_size: int = 8,
) -> Iterator[list[Detections]]:
    """`detect_sources` for a dataset's scenes, each of which is decoded once."""
    sources = (ImageSource(read_image(scene.path)) for scene in scenes)
    return detect_sources(network, sources, tiling, postprocessors, batch_size)


def detect_sources(
    network: Network,
    sources: Iterable[Source],
    tiling: Tiling,
    postprocessors: Sequence[Postprocessor],
    batch_size: int = 8,
) -> Iterator[list[Detections]]:
    """For each source in order, its merged detections under each post-processor.

    One other thread advances `sources` and reads them, a batch ahead of the network, and it is done
    with a source before it asks for the next. Batches run on across sources.
    """
    if not isinstance(batch_size, int) or batch_size < 1:
        raise UserError(f"batch_size is {batch_size!r}; use a whole number from 1 up.")
    batches = _batches(sources, tiling, batch_size)
    with ThreadPoolExecutor(1, "nadirlab-reader") as reader:
        coming = reader.submit(next, batches, None)
        while batch := coming.result():
            coming = reader.submit(next, batches, None)
            tiles, finished = batch
            if tiles:
                outputs = network(np.stack([pad(tile.pixels, tiling.size) for tile in tiles]))
                for tile, corners, scores in zip(tiles, *outputs, strict=True):
                    tile.job.windows.append(tile.window)
                    tile.job.found.append(
                        [_map_back(select(corners, scores), tile) for select in postprocessors]
                    )
            for job in finished:
                yield [
                    merge_windows(job.windows, [row[i] for row in job.found], job.width, job.height)
                    for i in range(len(postprocessors))
                ]


def _batches(
    sources: Iterable[Source], tiling: Tiling, batch_size: int
) -> Iterator[tuple[list[_Tile], list[_Job]]]:
    """Tiles, and the scenes that are complete once those tiles have run."""
    tiles: list[_Tile] = []
    finished: list[_Job] = []
    for source in sources:
        job = _Job(source.width, source.height)
        scale = tiling.scale(job.width, job.height)
        for window in tiling.windows(job.width, job.height):
            if len(tiles) == batch_size:
                yield tiles, finished
                tiles, finished = [], []
            if (pixels := source.read(window)) is not None:
                # A copy, since a view would keep the whole decoded scene alive.
                zoom = scale * max(window[2:]) / max(pixels.shape[:2])
                tiles.append(_Tile(job, window, rescale(pixels, zoom).copy()))
        finished.append(job)
    yield tiles, finished


def _map_back(found: Detections, tile: _Tile) -> Detections:
    height, width = tile.pixels.shape[:2]
    zoom = np.array([tile.window.width / width, tile.window.height / height] * 2, found.boxes.dtype)
    return place(Detections(found.boxes * zoom, found.scores, found.labels), tile.window)


def place(found: Detections, window: Window) -> Detections:
    """From a window's pixels to its scene's. What lies in the padding is cut off."""
    inside = boxes.shift(boxes.clip(found.boxes, window.width, window.height), window.x, window.y)
    return Detections(inside, found.scores, found.labels)[boxes.sizes(inside).min(axis=1) > 0]
