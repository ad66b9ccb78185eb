"""The file that holds a trained detector: tensors and plain data, and no code."""

import dataclasses
import io
import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.files import atomic
from nadirlab.models import blocks
from nadirlab.models.build import build_detector, enabled_modules
from nadirlab.models.detector import Detector

FORMAT, VERSION = "nadirlab-checkpoint", 1
FIELDS = {
    "model": dict,
    "classes": list,
    "tiling": dict,
    "postprocess": dict,
    "step": int,
    "state": dict,
    "info": dict,
}
# Whole names: a prefix would also admit whatever those files import, such as blocks.kan.torch.
OWN_TARGETS = frozenset(
    f"{package}.{name}"
    for name in blocks.__all__
    for package in (blocks.__name__, getattr(blocks, name).__module__)
)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    model: dict[str, Any]  # as `build_detector` takes it
    classes: list[str]
    tiling: Tiling
    postprocess: dict[str, Any]
    step: int  # optimiser steps taken, which set the K-Detector's k
    state: dict[str, Tensor]
    info: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path | str) -> None:
        described = {name: getattr(self, name) for name in FIELDS if name != "state"}
        described["tiling"] = dataclasses.asdict(self.tiling)
        # Through JSON, so that nothing is written that a weights-only load would refuse.
        content = json.loads(json.dumps({"format": FORMAT, "version": VERSION, **described}))
        content["state"] = {name: value.detach().cpu() for name, value in self.state.items()}
        # Through memory, since torch.save reports a full disk as a RuntimeError without its cause.
        data = io.BytesIO()
        torch.save(content, data)
        with atomic(Path(path)) as scratch:
            scratch.write_bytes(data.getbuffer())

    @classmethod
    def load(cls, path: Path | str) -> Self:
        content = _read(Path(path))
        if content.get("version") != VERSION:
            raise UserError(
                f"{path} has checkpoint format {content.get('version')}, and this nadirlab reads "
                f"format {VERSION}. Use the version of nadirlab that wrote it."
            )
        try:
            for name, kind in FIELDS.items():
                if not isinstance(content.get(name), kind):
                    raise TypeError(f"its '{name}' is not a {kind.__name__}")
            values = {name: content[name] for name in FIELDS}
            values["tiling"] = Tiling(**values["tiling"])
            return cls(**values)
        except TypeError as error:
            raise UserError(f"{path} is damaged: {error}. Copy or train it again.") from error

    def build(self, trust: bool = False) -> Detector:
        """The trained detector, in evaluation mode. `trust` lets it import outside code."""
        foreign = {module.target for module in enabled_modules(self.model)} - OWN_TARGETS
        if foreign and not trust:
            raise UserError(
                f"This checkpoint names code outside nadirlab's own modules: "
                f"{', '.join(sorted(foreign))}. Building it runs that code. "
                "If you trust the checkpoint's author, set trust=true."
            )
        detector = build_detector(self.model, len(self.classes))
        try:
            detector.load_state_dict(self.state)
        except RuntimeError as error:
            raise UserError(
                "The checkpoint's weights do not fit the model that it describes. If a module's "
                f"code has changed, restore it or train again. {str(error)[:400]}"
            ) from error
        return detector.eval()


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"There is no checkpoint file at {path}. Give the path of a best.ckpt.")
    foreign = UserError(
        f"{path} is not a nadirlab checkpoint. Give a run's best.ckpt; official YOLO weights "
        "are a start for training, as model.weights=FILE."
    )
    check_archive(path)
    try:
        with path.open("rb") as file:
            content = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # the unpickler raises many kinds
        raise foreign from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise foreign
    return content


def check_archive(path: Path) -> None:
    """PyTorch's files carry checksums that it does not read, so changed bytes would load."""
    try:
        with zipfile.ZipFile(path) as archive:
            if (entry := archive.testzip()) is not None:
                raise zipfile.BadZipFile(f"{entry} fails its checksum")
    except Exception as error:
        raise UserError(
            f"{path} is damaged, cut short or not a checkpoint ({error}). "
            "Check the path, or copy the file again."
        ) from error
