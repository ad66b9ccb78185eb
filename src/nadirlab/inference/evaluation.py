"""A model's detections on a split, labelled with the dataset's classes."""

from collections.abc import Iterator, Sequence

import numpy as np

from nadirlab.data.loading import Split
from nadirlab.errors import UserError
from nadirlab.inference.model import Model
from nadirlab.inference.names import Names
from nadirlab.inference.scenes import detect_scenes
from nadirlab.types import Detections, Ints


def detect_split(model: Model, split: Split, batch_size: int = 8) -> Iterator[Detections]:
    """An entry a scene. Detections of classes that the dataset lacks are left out."""
    labels = _dataset_labels(model.classes, split)
    scenes = detect_scenes(
        model.network, split.scenes, model.tiling, [model.postprocessor], batch_size
    )
    return (
        Detections(found.boxes, found.scores, labels[found.labels])[labels[found.labels] >= 0]
        for [found] in scenes
    )


def _dataset_labels(classes: Sequence[str], split: Split) -> Ints:
    """Each of the model's classes in the dataset, by name; -1 where it has none such."""
    names = Names(split.classes)
    labels = [names.find(name, "The checkpoint's classes") for name in classes]
    needed = set(range(len(split.classes)))
    if split.labelled:
        needed = {int(i) for scene in split.scenes for i in np.unique(scene.objects.labels)}
    if unknown := [split.classes[i] for i in sorted(needed - set(labels))]:
        raise UserError(
            f"The dataset has {', '.join(unknown)}, which the checkpoint cannot detect: its "
            f"classes are {', '.join(classes)}. Set data= to data with those classes, or use "
            "`nadirlab predict`, which needs no labels."
        )
    return np.array([-1 if label is None else label for label in labels])
