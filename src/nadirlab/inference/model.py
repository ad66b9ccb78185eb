"""Opening a checkpoint: its network, with its own tiling, classes and post-processor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.inference.network import TorchNetwork
from nadirlab.inference.scenes import Network
from nadirlab.models.checkpoint import Checkpoint
from nadirlab.postprocess import Postprocessor, build_postprocessor
from nadirlab.postprocess.topk import TopK


@dataclass(frozen=True)
class Model:
    network: Network
    tiling: Tiling
    classes: Sequence[str]
    postprocessor: Postprocessor
    postprocess: dict[str, Any]  # the settings that it was built from


def load_model(
    path: Path,
    postprocess: Mapping[str, Any] | None = None,
    min_score: float | None = None,
    device: str = "auto",
    trust: bool = False,
) -> Model:
    """What is left as None is the checkpoint's own. `trust` allows code from outside nadirlab."""
    checkpoint = Checkpoint.load(path)
    spec = dict(postprocess or checkpoint.postprocess)
    floors = min_score, spec.get("min_score"), checkpoint.postprocess.get("min_score")
    spec["min_score"] = next((floor for floor in floors if floor is not None), TopK.min_score)
    postprocessor = build_postprocessor(spec, checkpoint.step)
    network = TorchNetwork(checkpoint.build(trust).fused().to(_device(device)))
    return Model(network, checkpoint.tiling, checkpoint.classes, postprocessor, spec)


def _device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise UserError(
            f"device={name} cannot be used ({cause}). Use auto, cpu, cuda, cuda:N or mps."
        ) from None
