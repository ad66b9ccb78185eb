"""A recipe's albumentations transforms. No other module imports that library."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from nadirlab.errors import UserError
from nadirlab.types import Image


class Photometric:
    """Transforms that change pixels and move nothing, as {name: arguments}."""

    def __init__(self, transforms: Mapping[str, Mapping[str, Any] | None]) -> None:
        os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # it would ask the network on import
        import albumentations

        steps = []
        for name, arguments in transforms.items():
            kind = getattr(albumentations, name, None)
            if not (isinstance(kind, type) and issubclass(kind, albumentations.ImageOnlyTransform)):
                raise UserError(
                    f"recipe.transforms names {name}, which is not one of albumentations' "
                    "image-only transforms, such as GaussNoise, CLAHE or ImageCompression."
                )
            steps.append(kind(**(arguments or {})))
        self.pipeline = albumentations.Compose(steps)

    def __call__(self, image: Image, rng: np.random.Generator) -> Image:
        self.pipeline.set_random_seed(int(rng.integers(2**32)))  # it ignores every global seed
        changed: Image = self.pipeline(image=image)["image"]
        return changed
