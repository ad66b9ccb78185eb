"""From a model and images to detections: the Python API, and all that `nadirlab predict` runs."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike

from nadirlab.errors import UserError
from nadirlab.inference.georeference import Georeference
from nadirlab.inference.inputs import find_scenes, open_scene
from nadirlab.inference.model import Model, load_model
from nadirlab.inference.pictures import Preview
from nadirlab.inference.raster import RasterSource
from nadirlab.inference.resolution import scene_tiling
from nadirlab.inference.scenes import ImageSource, Source, detect_sources
from nadirlab.inference.stretch import choose_bands, from_array, given_stretch
from nadirlab.types import Detections, Floats, Image, Window

MIN_SCORE = 0.25
Location = str | os.PathLike[str]
Input = Location | PIL.Image.Image | ArrayLike


@dataclass(eq=False)
class Prediction:
    """One scene's result. With a `problem`, it could not be read and has no detections."""

    name: str
    found: Detections = field(default_factory=Detections.of)
    problem: str | None = None
    width: int = 0
    height: int = 0
    windows: int = 0
    skipped: int = 0  # of those windows, for holding no data
    place: Georeference | None = None
    unrectified: bool = False  # it has control points or RPCs in place of a map grid
    stretch: Floats | None = None  # (3, 2): the values of each band shown as black and white
    preview: Preview | None = None


class Predictor:
    """
    >>> predictor = Predictor("best.ckpt")
    >>> found = predictor("scene.tif")
    >>> found.boxes, found.scores, [predictor.classes[label] for label in found.labels]

    The settings are those of `nadirlab predict`.
    """

    def __init__(
        self,
        checkpoint: Location | Model,
        *,
        min_score: float | None = MIN_SCORE,
        scale: float | None = None,
        overlap: int | None = None,
        bands: Sequence[int] | None = None,
        stretch: ArrayLike | None = None,
        postprocess: Mapping[str, Any] | None = None,
        batch_size: int = 8,
        device: str = "auto",
        trust: bool = False,
    ) -> None:
        """A `Model` is taken as it is, with its own post-processor and score floor."""
        choose_bands(bands, 2**16, "The largest TIFF")
        self._bands, self._batch_size = bands, batch_size
        self._stretch = None if stretch is None else given_stretch(stretch)
        if not isinstance(checkpoint, Model):
            path = Path(checkpoint).expanduser()
            checkpoint = load_model(path, postprocess, min_score, device, trust)
        self.model, self.classes = checkpoint, list(checkpoint.classes)
        self.tiling = scene_tiling(self.model, scale, overlap)

    def __call__(self, image: Input) -> Detections:
        """An image file, or a (height, width, bands) RGB array. Boxes are in its own pixels."""
        if isinstance(image, str | os.PathLike) and Path(image).is_dir():
            raise UserError(f"{image} is a folder. Use `predictor.each(folder)`.")
        [prediction] = self.each({"": image})
        if prediction.problem:
            raise UserError(prediction.problem)
        return prediction.found

    def each(
        self,
        scenes: Location | Mapping[str, Input],
        previews: bool = False,
        on_window: Callable[[Prediction], None] = lambda _: None,
    ) -> Iterator[Prediction]:
        """A result a scene, in order, for a folder, a file, or images by name.

        A scene that cannot be read does not stop the others. `on_window` is called from the
        reading thread.
        """
        named = scenes if isinstance(scenes, Mapping) else find_scenes(Path(scenes).expanduser())
        pending: deque[Prediction] = deque()

        def sources() -> Iterator[Source]:
            for name, image in named.items():
                pending.append(prediction := Prediction(name))
                source = self._open(image, prediction)
                if previews and source:
                    prediction.preview = Preview(source.width, source.height)
                try:
                    yield _Watched(source, prediction, on_window)
                finally:
                    if isinstance(source, RasterSource):
                        source.close()

        network, selection = self.model.network, [self.model.postprocessor]
        for [found] in detect_sources(network, sources(), self.tiling, selection, self._batch_size):
            prediction = pending.popleft()
            if not prediction.problem:
                prediction.found = found
            yield prediction

    def _open(self, image: Input, prediction: Prediction) -> Source | None:
        source: Source
        try:
            if isinstance(image, str | os.PathLike):
                path = Path(image).expanduser()
                source = open_scene(path, self._bands, self._stretch, self.tiling.size)
            else:
                if isinstance(image, PIL.Image.Image) and image.mode[0] not in "IF":
                    image = image.convert("RGB")
                source = ImageSource(from_array(np.asarray(image), self._bands, self._stretch))
        except UserError as error:
            prediction.problem = str(error)
            return None
        prediction.width, prediction.height = source.width, source.height
        prediction.windows = len(self.tiling.windows(source.width, source.height))
        if isinstance(source, RasterSource):
            prediction.place, prediction.stretch = source.place, source.stretch
            prediction.unrectified = source.unrectified and source.place is None
        return source


class _Watched:
    """A source that notes its progress and its failure in a prediction, and never raises."""

    def __init__(
        self, source: Source | None, prediction: Prediction, on_window: Callable[[Prediction], None]
    ) -> None:
        self._source, self._prediction, self._on_window = source, prediction, on_window
        self.width, self.height = prediction.width or 1, prediction.height or 1

    def read(self, window: Window) -> Image | None:
        prediction = self._prediction
        if self._source is None or prediction.problem:
            return None
        try:
            pixels = self._source.read(window)
        except UserError as error:
            prediction.problem = str(error)
            return None
        if pixels is None:
            prediction.skipped += 1
        elif prediction.preview:
            prediction.preview.add(window, pixels)
        self._on_window(prediction)
        return pixels
