"""`nadirlab export`: write a model for ONNX Runtime or OpenVINO."""

from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from nadirlab.cli.settings import plain
from nadirlab.data.loading import Split, load_split
from nadirlab.errors import UserError
from nadirlab.files import write_json
from nadirlab.inference import export
from nadirlab.inference.checkpoints import open_checkpoint
from nadirlab.inference.evaluation import detect_split
from nadirlab.inference.extras import require
from nadirlab.inference.model import EXPORTED, Model, assemble, find_model, load_model
from nadirlab.inference.quantize import calibration_windows, quantize
from nadirlab.inference.runtimes import OnnxNetwork, OpenVinoNetwork
from nadirlab.metrics.protocols import find_protocol
from nadirlab.metrics.scoring import score
from nadirlab.metrics.summary import require_objects
from nadirlab.types import METRICS

RUNTIMES = {"onnx": "onnxruntime", "openvino": "openvino"}
INT8_BUDGET = 0.01  # of mAP50


def run(config: DictConfig) -> None:
    source = _check(config)
    network, card = open_checkpoint(source, "cpu", config.trust)
    report: dict[str, Any] = {"checkpoint": str(source), "format": config.format}
    split = _measured_split(config) if "data" in config else None
    if split:  # first, since it finds a dataset that does not suit the model
        protocol = find_protocol(config.protocol or config.data.protocol).name
        report |= {"split": config.split, "origin": split.origin, "protocol": protocol}
        print(f"Scoring PyTorch on {len(split.scenes):,} scenes ({split.origin})", flush=True)
        report["pytorch"] = _score(assemble(network, card), split, protocol)

    print(f"Exporting {source}", flush=True)
    size, graph = card.tiling.size, export.to_onnx(network.detector, card)
    if config.format == "onnx":
        path = Path(config.output) / "model.onnx"
        gaps = export.compare(OnnxNetwork(graph), network, size)
        export.save_onnx(graph, path)
    else:
        path = Path(config.output) / ("model_int8.xml" if config.int8 else "model.xml")
        model = export.to_openvino(graph, size)
        gaps = export.compare(OpenVinoNetwork(model), network, size)
        if config.int8:
            scenes = load_split(plain(config.data), "train").scenes
            windows = calibration_windows(scenes, card.tiling, config.calibration)
            model, report["calibration_windows"] = quantize(model, windows), len(windows)
        export.save_openvino(model, card, path)
    report |= {"model": str(path), "int8": config.int8, "box_gap": gaps[0], "score_gap": gaps[1]}
    print(
        f"In float32, boxes are within {gaps[0]:.1g} px and scores within {gaps[1]:.1g} of PyTorch"
    )

    notes = path.with_name(f"{path.name}.json")
    notes.unlink(missing_ok=True)
    if split:
        report["exported"] = _score(load_model(path, device="cpu"), split, protocol)
        report["change"] = {k: v - report["pytorch"][k] for k, v in report["exported"].items()}
        _print_change(report)
    write_json(notes, report)
    print(f"Wrote {path}. Give it to predict or evaluate as checkpoint=.")


def _check(config: DictConfig) -> Path:
    """The checkpoint's file, if the settings go together."""
    if config.format not in RUNTIMES:
        raise UserError(f"There is no format {config.format!r}; use onnx or openvino.")
    if config.int8 and (config.format != "openvino" or "data" not in config):
        raise UserError(
            "int8=true needs format=openvino, and data= (with data.root=) to calibrate on: "
            "the data that the model was trained on."
        )
    if not isinstance(config.calibration, int) or config.calibration < 1:
        raise UserError(f"calibration is {config.calibration!r}; use a whole number from 1 up.")
    for module in ("onnxscript", RUNTIMES[config.format], *["nncf"] * bool(config.int8)):
        require(module, "deploy", "Exporting")
    source = find_model(Path(str(config.checkpoint)))
    if source.suffix.lower() in EXPORTED:
        raise UserError(f"{source} is exported already. Set checkpoint= to its best.ckpt.")
    return source


def _measured_split(config: DictConfig) -> Split:
    split = load_split(plain(config.data), config.split)
    if not split.labelled:
        raise UserError(f"split={config.split} is {split.origin}. Measure on split=report.")
    require_objects(split)
    return split


def _score(model: Model, split: Split, protocol: str) -> dict[str, float]:
    truth = [scene.objects for scene in split.scenes]
    scores = score(truth, list(detect_split(model, split)), split.classes, protocol)
    return {"map50": scores.map50, "map50_95": scores.map50_95}


def _print_change(report: dict[str, Any]) -> None:
    for key in report["change"]:
        before, after, change = (
            100 * report[row][key] for row in ("pytorch", "exported", "change")
        )
        name = METRICS[key]
        print(f"{name}: {before:.2f} in PyTorch, {after:.2f} exported ({change:+.2f} points)")
    if report["change"]["map50"] < -INT8_BUDGET:
        print("That loses more than a point of mAP50. Raise calibration=, or leave int8 off.")
