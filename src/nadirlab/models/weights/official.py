"""Official YOLOv5 and YOLOv10 files, under our layers' names."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nadirlab.errors import UserError
from nadirlab.models.cells import STRIDES
from nadirlab.models.weights.pickles import Archive, entries

_BACKBONE = {
    "0": "backbone.stem",
    "1": "backbone.down2",
    "2": "backbone.p2.block",
    "3": "backbone.down3",
    "4": "backbone.p3.block",
    "5": "backbone.down4",
    "6": "backbone.p4.block",
    "7": "backbone.down5",
    "8": "backbone.p5.block",
    "9": "backbone.sppf.block",
}
LAYERS = {
    "yolov5": _BACKBONE
    | {
        "10": "neck.lateral5",
        "13": "neck.top_down4.block",
        "14": "neck.lateral4",
        "17": "neck.top_down3.block",
        "18": "neck.down4",
        "20": "neck.bottom_up4.block",
        "21": "neck.down5",
        "23": "neck.bottom_up5.block",
        "24": "head",
    },
    "yolov10": _BACKBONE
    | {
        "10": "backbone.psa.block",
        "13": "neck.top_down4.block",
        "16": "neck.top_down3.block",
        "17": "neck.down4",
        "19": "neck.bottom_up4.block",
        "20": "neck.down5",
        "22": "neck.bottom_up5.block",
        "23": "one_to_many",
    },
}
KEY = re.compile(r"(?:model\.)*(\d+)\.(.+)")
CONSTANTS = ("dfl.conv.weight", "anchor_grid")


class Pretrained(NamedTuple):
    state: dict[str, Tensor]
    classes: list[str] | None  # None where the file does not name them


def from_archive(archive: Archive) -> Pretrained:
    """A `.pt` file: its averaged model if it has one, else its model, else a bare state dict."""
    content = entries(archive.content)
    model: Any = content.get("ema") or content.get("model") or archive.content
    names = entries(getattr(model, "state", None)).get("names")
    names = list(names.values()) if isinstance(names, dict) else names
    classes = [str(name) for name in names] if isinstance(names, list | tuple) else None
    return Pretrained(archive.tensors(model), classes)


def from_safetensors(path: Path) -> Pretrained:
    try:
        from safetensors.torch import load_file
    except ImportError as error:
        raise UserError("Reading safetensors needs: pip install 'nadirlab[hub]'") from error
    return Pretrained(load_file(path), None)


def rename(state: dict[str, Tensor], family: str) -> dict[str, Tensor]:
    """Names that this family does not have are kept, so that a wrong file shows as wrong."""
    renamed = {}
    for key, value in state.items():
        match = KEY.fullmatch(key)
        if not match or match[1] not in LAYERS[family]:
            renamed[key] = value
        elif match[2] not in CONSTANTS:
            name = f"{LAYERS[family][match[1]]}.{match[2]}"
            renamed[name.replace("one_to_many.one2one_", "one_to_one.")] = value
    anchors = renamed.get("head.anchors")
    if anchors is not None and anchors.shape == (len(STRIDES), 3, 2):
        renamed["head.anchors"] = anchors.float() * torch.tensor(STRIDES).view(-1, 1, 1)
    return renamed
