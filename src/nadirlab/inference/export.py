"""From a detector to the files that ONNX Runtime and OpenVINO run."""

import io
import logging
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nadirlab.data.images import file_digest
from nadirlab.errors import UserError
from nadirlab.files import atomic
from nadirlab.inference.card import KEY, Card
from nadirlab.inference.extras import require
from nadirlab.inference.scenes import Network
from nadirlab.models.detector import Detector

OPSET = 18
BOX_TOLERANCE, SCORE_TOLERANCE = 0.5, 0.005  # far above rounding


class _Deployed(nn.Module):
    """The `Network` interface as a graph: bytes in, decoded boxes and scores out."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.detector.predict(images.permute(0, 3, 1, 2).float() / 255)


def to_onnx(detector: Detector, card: Card) -> bytes:
    """For any batch of windows of the card's size. Give it a fused detector on the CPU."""
    require("onnxscript", "deploy", "Exporting")
    size = card.tiling.size
    example = torch.zeros(2, size, size, 3, dtype=torch.uint8)  # a batch of 1 would be kept as 1
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _Deployed(detector).eval(),
                (example,),
                input_names=["images"],
                output_names=["boxes", "scores"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError(
            f"This model cannot be exported: {cause}\nA module of your own must pass "
            "torch.export for any batch size, with operators that ONNX has."
        ) from error
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this computer
    graph.metadata_props.add(key=KEY, value=card.dumps())
    return bytes(graph.SerializeToString())


def to_openvino(graph: bytes, size: int) -> Any:
    """For one window: fixed shapes run faster, and windows run side by side."""
    openvino = require("openvino", "deploy", "format=openvino")
    model = openvino.Core().read_model(io.BytesIO(graph))
    model.reshape([1, size, size, 3])
    passes = require("openvino.passes", "deploy", "format=openvino")
    folding = passes.Manager()
    folding.register_pass(passes.ConstantFolding())
    folding.run_passes(model)
    return model


def save_onnx(graph: bytes, path: Path) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(graph)


def save_openvino(model: Any, card: Card, path: Path) -> None:
    """Writes `path` and the .bin beside it. The weights keep their precision."""
    openvino = require("openvino", "deploy", "format=openvino")
    with atomic(path) as graph, atomic(path.with_suffix(".bin")) as weights:
        try:
            openvino.serialize(model, graph, weights)
            model.set_rt_info(replace(card, weights_digest=file_digest(weights)).dumps(), KEY)
            openvino.serialize(model, graph, weights)
        except RuntimeError as error:
            raise OSError(f"{path} could not be written; is the disk full? ({error})") from error


def compare(exported: Network, original: Network, size: int) -> tuple[float, float]:
    """The largest differences in a box's side and in a score. Beyond rounding, it refuses."""
    patches = np.random.default_rng(0).integers(0, 256, (1, size // 8, size // 8, 3), np.uint8)
    image = patches.repeat(8, 1).repeat(8, 2)
    pairs = zip(exported(image), original(image), strict=True)
    boxes, scores = (float(np.abs(ours - theirs).max()) for ours, theirs in pairs)
    if not (boxes <= BOX_TOLERANCE and scores <= SCORE_TOLERANCE):
        raise UserError(
            f"The exported model differs from PyTorch by {boxes:.2g} px in boxes and {scores:.2g} "
            "in scores, so it was not written. Try the other format, and check modules of your "
            "own for random numbers or branches that depend on the data."
        )
    return boxes, scores
