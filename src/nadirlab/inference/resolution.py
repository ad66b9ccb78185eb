"""At what resolution a scene is shown to a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.inference.model import Model
from nadirlab.types import Scene, Window

MIN_SCALE, MAX_SCALE = 0.01, 8


@dataclass(frozen=True)
class SceneTiling(Tiling):
    """Windows, except for scenes whose longer side is at most `whole_up_to`."""

    whole_up_to: int = 0

    def choose(self, width: int, height: int) -> Tiling:
        whole = max(width, height) <= self.whole_up_to
        return Tiling(self.size, None if whole else self.window, self.overlap)

    def scale(self, width: int, height: int) -> float:
        return self.choose(width, height).scale(width, height)

    def windows(self, width: int, height: int) -> list[Window]:
        return self.choose(width, height).windows(width, height)


def scene_sides(scenes: Sequence[Scene]) -> list[int]:
    """The median and the largest of the longer sides. Training notes them in the checkpoint."""
    sides = [max(scene.width, scene.height) for scene in scenes]
    return [median_low(sides), max(sides)]


def scene_tiling(model: Model, scale: float | None, overlap: int | None) -> SceneTiling:
    """Windows that cover as much ground as training's inputs did, once `scale` has resampled it.

    A model trained on whole images still takes whole those of about their size, as `evaluate` does.
    """
    if scale is not None and not (
        isinstance(scale, int | float) and MIN_SCALE <= scale <= MAX_SCALE
    ):
        raise UserError(
            f"scale is {scale!r}; use a number from {MIN_SCALE} to {MAX_SCALE}: the scene's metres "
            "a pixel divided by the training data's."
        )
    size, side, shared, whole = model.tiling.size, model.tiling.window, model.tiling.overlap, 0
    if side is None:
        side, largest = model.info.get("scene_sides", (size, size))
        shared = side // 4
        whole = round(1.25 * min(largest, 2 * side)) if scale is None else 0
    window = max(round(side / (scale or 1)), 2)
    if overlap is None:
        overlap = min(round(shared / (scale or 1)), window - 1)
    return SceneTiling(size, window, overlap, whole)
