"""Post-training quantisation of an OpenVINO model to INT8, through NNCF."""

import logging
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from nadirlab.data.images import read_image
from nadirlab.data.windows import Tiling, crop, pad, rescale
from nadirlab.inference.extras import require
from nadirlab.types import Image, Scene


def calibration_windows(scenes: Sequence[Scene], tiling: Tiling, count: int) -> list[Image]:
    """Network inputs drawn evenly from all the scenes' windows. Always the same ones."""
    windows = [(scene, w) for scene in scenes for w in tiling.windows(scene.width, scene.height)]
    chosen = np.sort(np.random.default_rng(0).permutation(len(windows))[:count])
    inputs = []
    for scene, own in groupby((windows[i] for i in chosen), lambda pair: pair[0]):
        image, scale = read_image(scene.path), tiling.scale(scene.width, scene.height)
        inputs += [pad(rescale(crop(image, window), scale), tiling.size) for _, window in own]
    return inputs


def quantize(model: Any, windows: Sequence[Image]) -> Any:
    nncf = require("nncf", "deploy", "int8=true")
    nncf.set_log_level(logging.ERROR)
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF needs no CUDA
    return nncf.quantize(
        model,
        nncf.Dataset([window[None] for window in windows]),
        subset_size=len(windows),
        preset=nncf.QuantizationPreset.MIXED,  # SiLU's outputs are far from symmetric
        ignored_scope=nncf.Scope(names=_decoding(model), validate=False),
    )


def _decoding(model: Any) -> list[str]:
    """Everything after the head's last convolutions: 256 levels cannot hold a pixel position."""
    names, pending = set(), list(model.get_results())
    while pending:
        node = pending.pop()
        if node.get_type_name() != "Convolution" and node.get_friendly_name() not in names:
            names.add(node.get_friendly_name())
            pending += [source.get_node() for source in node.input_values()]
    return sorted(names)
