"""Starting a detector from a checkpoint or from official YOLOv5 and YOLOv10 weights."""

from nadirlab.models.weights.loading import load_weights
from nadirlab.models.weights.sources import resolve_weights

__all__ = ["load_weights", "resolve_weights"]
