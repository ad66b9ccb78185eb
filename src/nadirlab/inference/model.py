"""Opening a checkpoint or an exported model, with its own tiling, classes and post-processor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nadirlab.data.layout import files_in
from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.inference.card import Card
from nadirlab.inference.runtimes import open_onnx, open_openvino
from nadirlab.inference.scenes import Network
from nadirlab.postprocess import Postprocessor, build_postprocessor
from nadirlab.postprocess.topk import TopK

EXPORTED = {".onnx": open_onnx, ".xml": open_openvino}


@dataclass(frozen=True)
class Model:
    network: Network
    tiling: Tiling
    classes: Sequence[str]
    postprocessor: Postprocessor
    postprocess: dict[str, Any]  # the settings that it was built from
    info: dict[str, Any] = field(default_factory=dict)  # what training noted in the checkpoint


def load_model(
    path: Path,
    postprocess: Mapping[str, Any] | None = None,
    min_score: float | None = None,
    device: str = "auto",
    trust: bool = False,
) -> Model:
    """What is left as None is the checkpoint's own. `trust` allows code from outside nadirlab."""
    path = find_model(path)
    if opener := EXPORTED.get(path.suffix.lower()):
        network, card = opener(path, str(device))
    else:
        from nadirlab.inference.checkpoints import open_checkpoint  # this alone needs PyTorch

        network, card = open_checkpoint(path, device, trust)
    return assemble(network, card, postprocess, min_score)


def assemble(
    network: Network,
    card: Card,
    postprocess: Mapping[str, Any] | None = None,
    min_score: float | None = None,
) -> Model:
    spec = dict(postprocess or card.postprocess)
    floors = min_score, spec.get("min_score"), card.postprocess.get("min_score")
    spec["min_score"] = next((floor for floor in floors if floor is not None), TopK.min_score)
    postprocessor = build_postprocessor(spec, card.step)
    return Model(network, card.tiling, card.classes, postprocessor, spec, card.info)


def find_model(path: Path) -> Path:
    """A run's or an export's folder stands for the one model in it, and a .bin for its .xml."""
    if path.is_dir():
        models = files_in(path, EXPORTED, deep=False) + list(path.glob("best.ckpt"))
        if len(models) != 1:
            choices = map(str, models or sorted(path.glob("runs/*/best.ckpt")))
            advice = f"{path} is not a model. Set checkpoint= to one .ckpt, .onnx or .xml file."
            raise UserError("\n  ".join([advice, *choices]))
        return models[0]
    if not path.exists():
        raise UserError(
            f"There is no checkpoint file at {path}. Give a best.ckpt, or an exported model."
        )
    paired = path.suffix == ".bin" and path.with_suffix(".xml").exists()
    return path.with_suffix(".xml") if paired else path
