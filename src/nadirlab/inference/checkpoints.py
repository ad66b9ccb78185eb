"""Opening a PyTorch checkpoint for inference."""

from pathlib import Path

import torch

from nadirlab.errors import UserError
from nadirlab.inference.card import Card
from nadirlab.inference.memory import keep_freed_memory
from nadirlab.inference.network import TorchNetwork
from nadirlab.models.checkpoint import Checkpoint


def open_checkpoint(path: Path, device: str, trust: bool) -> tuple[TorchNetwork, Card]:
    saved = Checkpoint.load(path)
    keep_freed_memory()
    network = TorchNetwork(saved.build(trust).fused().to(_device(device)))
    return network, Card(saved.classes, saved.tiling, saved.postprocess, saved.step, saved.info)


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
