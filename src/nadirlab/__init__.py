"""Ablation studies for object detection in aerial and satellite images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"
__all__ = ["Detections", "Predictor"]

if TYPE_CHECKING:
    from nadirlab.inference.predictor import Predictor
    from nadirlab.types import Detections


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `nadirlab --help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module 'nadirlab' has no attribute {name!r}")
    return getattr(import_module("nadirlab.inference.predictor"), name)
