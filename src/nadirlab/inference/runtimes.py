"""Exported models behind the interface that every back end shares. Neither needs PyTorch."""

import threading
from pathlib import Path
from typing import Any

import numpy as np

from nadirlab.data.images import file_digest
from nadirlab.errors import UserError
from nadirlab.inference.card import KEY, Card
from nadirlab.inference.extras import require
from nadirlab.inference.scenes import Network
from nadirlab.types import Floats, Image


class OnnxNetwork:
    def __init__(self, model: bytes, device: str = "cpu") -> None:
        runtime = require("onnxruntime", "deploy", "Running an ONNX model")
        cuda = "CUDAExecutionProvider" in runtime.get_available_providers()
        kind, _, number = device.partition(":")
        providers: list[Any] = ["CPUExecutionProvider"]
        self._batched = cuda and kind in ("auto", "cuda")
        if self._batched:
            providers.insert(
                0, ("CUDAExecutionProvider", {"device_id": number or 0, "use_tf32": 0})
            )
        elif device not in ("auto", "cpu"):
            raise UserError(
                f"device={device} cannot run an ONNX model here. Use cpu; cuda needs "
                "onnxruntime-gpu in place of onnxruntime."
            )
        self.session = runtime.InferenceSession(model, providers=providers)

    def __call__(self, images: Image) -> tuple[Floats, Floats]:
        # A CPU is faster on one window at a time, whose maps stay in its cache.
        parts = [images] if self._batched else images[:, None]
        boxes, scores = zip(*(self.session.run(None, {"images": x}) for x in parts), strict=True)
        return np.concatenate(boxes), np.concatenate(scores)


class OpenVinoNetwork:
    """Takes a model for one window, and runs a batch's windows side by side."""

    def __init__(self, model: Any, device: str = "cpu") -> None:
        openvino = require("openvino", "deploy", "Running an OpenVINO model")
        core, name = openvino.Core(), "CPU" if device == "auto" else device.upper()
        if name != "CPU" and name not in core.available_devices:
            raise UserError(
                f"device={device} cannot run an OpenVINO model here. "
                f"Use one of {', '.join(core.available_devices).lower()}."
            )
        # Left to itself it would compute in bfloat16 where it can, which moves boxes by pixels.
        settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "THROUGHPUT"}
        self._compiled = core.compile_model(model, name, settings)
        self._queue = openvino.AsyncInferQueue(self._compiled)
        self._queue.set_callback(_collect)
        self._turn = threading.Lock()

    def __call__(self, images: Image) -> tuple[Floats, Floats]:
        boxes, scores = (
            np.empty((len(images), *list(output.shape)[1:]), np.float32)
            for output in self._compiled.outputs
        )
        with self._turn:
            for image, *results in zip(images, boxes, scores, strict=True):
                self._queue.start_async([image[None]], results)
            self._queue.wait_all()
        return boxes, scores


def _collect(request: Any, results: list[Floats]) -> None:
    for result, tensor in zip(results, request.output_tensors, strict=True):
        result[:] = tensor.data[0]


def open_onnx(path: Path, device: str) -> tuple[Network, Card]:
    # From bytes, so that the model cannot name other files as its weights.
    model = path.read_bytes()
    try:
        network = OnnxNetwork(model, device)
    except UserError:
        raise
    except Exception as error:  # its errors share no base class
        raise _damaged(path, error) from error
    return network, Card.loads(network.session.get_modelmeta().custom_metadata_map.get(KEY), path)


def open_openvino(path: Path, device: str) -> tuple[Network, Card]:
    openvino = require("openvino", "deploy", "Running an OpenVINO model")
    weights = path.with_suffix(".bin")
    if not weights.is_file():
        raise UserError(f"{path} needs its weights, {weights.name}. Copy that file beside it.")
    try:
        # Not mapped: a later export to this path must not change a model that is running.
        model = openvino.Core().read_model(path.read_bytes(), weights.read_bytes())
    except RuntimeError as error:
        raise _damaged(path, error) from error
    card = Card.loads(model.get_rt_info(KEY).astype(str) if model.has_rt_info(KEY) else "", path)
    if card.weights_digest != file_digest(weights):
        raise UserError(
            f"{weights} is damaged, or belongs to another model than {path.name}. "
            "Copy both files again."
        )
    return OpenVinoNetwork(model, device), card


def _damaged(path: Path, error: Exception) -> UserError:
    cause = " ".join(str(error).split())[-200:]
    return UserError(
        f"{path} is damaged, cut short or not a model ({cause}). Copy or export it again."
    )
