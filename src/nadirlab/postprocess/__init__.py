"""From a network's boxes and class scores to detections, for every back end."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from nadirlab.errors import UserError
from nadirlab.postprocess.nms import Nms
from nadirlab.postprocess.smooth import KDetector
from nadirlab.postprocess.topk import TopK
from nadirlab.types import Detections, Floats

# (boxes (N, 4), scores (N, classes)) of one window -> its detections, the best first
Postprocessor = Callable[[Floats, Floats], Detections]
_KINDS: dict[str, type[TopK]] = {"nms": Nms, "smooth": KDetector, "topk": TopK}


def build_postprocessor(spec: Mapping[str, Any], step: int | None = None) -> Postprocessor:
    """`spec` is a `name` with any settings; `step` is the optimiser step, for the k schedule."""
    settings = dict(spec)
    name = settings.pop("name", None)
    if name not in _KINDS:
        raise UserError(f"There is no post-processor {name!r}; use one of {', '.join(_KINDS)}.")
    known = [field.name for field in fields(_KINDS[name]) if field.name != "step"]
    if unknown := sorted(set(settings) - set(known)):
        raise UserError(
            f"postprocess={name} has no setting {unknown[0]!r}; it has {', '.join(known)}."
        )
    return KDetector(**settings, step=step) if name == "smooth" else _KINDS[name](**settings)
