import json
import os
import shutil
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
import torch

from nadirlab import Predictor
from nadirlab.cli.main import main
from nadirlab.cli.settings import compose, plain
from nadirlab.data.loading import load_split
from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.inference import export
from nadirlab.inference.checkpoints import open_checkpoint
from nadirlab.inference.extras import require
from nadirlab.inference.model import load_model
from nadirlab.models.build import build_detector
from nadirlab.models.checkpoint import Checkpoint

DATA = ["data=generated", "data.size=128", "data.train=4", "data.val=2", "data.test=3"]
TILING = Tiling(128, 128, 32)
IMAGES = np.random.default_rng(0).integers(0, 256, (3, 128, 128, 3), np.uint8)
# Between them, both families and every module.
VARIANTS = {"kcbst": ["se", "eca", "coordinate"], "krm": []}


def save_untrained(variant, path):
    words = [f"model.modules.{name}.enabled=true" for name in VARIANTS[variant]]
    config = compose("train", [f"model={variant}", "model.scale=n", *DATA, *words])
    classes = list(load_split(plain(config.data), "test").classes)
    detector = build_detector(plain(config.model), len(classes))
    torch.manual_seed(0)
    with torch.no_grad():  # settled batch norms make the outputs depend on the image
        for module in detector.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
                module.weight.uniform_(0.3, 0.7)
                module.bias.normal_(0, 0.5)
        detector.train()(torch.from_numpy(IMAGES).permute(0, 3, 1, 2) / 255)
    postprocess = plain(config.postprocess) | {"min_score": 1e-4, "max_detections": 50}
    Checkpoint(plain(config.model), classes, TILING, postprocess, 7, detector.state_dict()).save(
        path
    )


@pytest.fixture(scope="module", params=VARIANTS)
def folder(request, tmp_path_factory):
    """best.ckpt, and what the command exports from it in each format."""
    folder = tmp_path_factory.mktemp(request.param)
    save_untrained(request.param, folder / "best.ckpt")
    words = ["export", f"checkpoint={folder / 'best.ckpt'}", f"output={folder}"]
    main([*words, "format=onnx"])
    with pytest.MonkeyPatch.context() as patch:  # tracing is the slow step, and is the same
        patch.setattr(export, "to_onnx", lambda *_: (folder / "model.onnx").read_bytes())
        main([*words, "format=openvino"])
        main([*words, "format=openvino", "int8=true", "calibration=2", *DATA])
    return folder


one_variant = pytest.mark.parametrize("folder", ["kcbst"], indirect=True)


@pytest.mark.parametrize("name", ["model.onnx", "model.xml"])
def test_exported_models_agree_with_pytorch_and_know_their_settings(folder, name):
    ours, exported = load_model(folder / "best.ckpt"), load_model(folder / name)
    (boxes, scores), expected = exported.network(IMAGES), ours.network(IMAGES)
    assert np.abs(expected[0][0] - expected[0][1]).max() > 1
    # In bfloat16 they would be a hundred times further apart.
    np.testing.assert_allclose(boxes, expected[0], atol=0.02)
    np.testing.assert_allclose(scores, expected[1], rtol=1e-3, atol=1e-7)
    for setting in ("classes", "tiling", "postprocessor"):
        assert getattr(exported, setting) == getattr(ours, setting)


def test_the_graph_holds_no_batch_norm_training_head_or_local_path(folder):
    graph = require("onnx", "deploy", "This test").load(folder / "model.onnx").graph
    assert "BatchNormalization" not in {node.op_type for node in graph.node}
    content = (folder / "model.onnx").read_bytes()
    assert b"backbone" in content
    assert b"one_to_many" not in content
    assert os.fsencode(sys.prefix) not in content


def test_int8_reports_the_change_that_evaluate_measures(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("nadirlab.metrics.pictures.write_pictures", lambda *_: None)
    report = json.loads((folder / "model_int8.xml.json").read_text())
    measured = []
    for name in ("best.ckpt", "model_int8.xml"):
        main(["evaluate", f"checkpoint={folder / name}", f"output={tmp_path}", *DATA])
        measured.append(json.loads((tmp_path / "metrics.json").read_text())["map50"])
    assert [report["pytorch"]["map50"], report["exported"]["map50"]] == measured
    assert report["change"]["map50"] == measured[1] - measured[0]
    assert report["calibration_windows"] == 2
    assert (folder / "model_int8.bin").stat().st_size < (folder / "model.bin").stat().st_size / 2.5
    boxes = load_model(folder / "model_int8.xml").network(IMAGES)[0]
    assert len(np.unique(boxes[..., 0])) > 256  # so the decoding is not quantised


def run_alone(code, folder):
    """In a new process with an empty home, where any use of the network ends it."""
    guard = (
        "import os, sys\n"
        "calls = 'socket.connect', 'socket.getaddrinfo', 'urllib.Request'\n"
        "sys.addaudithook(lambda event, _: event in calls and os._exit(9))\n"
    )
    environment = {"HOME": str(folder), "NADIRLAB_CACHE": os.environ["NADIRLAB_CACHE"]}
    code = f"{guard}{code}\nprint(*sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return set(result.stdout.splitlines()[-1].split())


@one_variant
def test_the_api_imports_neither_lightning_nor_hydra_nor_wandb(folder, tmp_path):
    PIL.Image.fromarray(IMAGES[0]).save(tmp_path / "a.png")
    code = (
        "from nadirlab import Predictor\n"
        f"predictor = Predictor({str(folder / 'best.ckpt')!r}, min_score=None)\n"
        "assert len(predictor('a.png')) > 0"
    )
    modules = run_alone(code, tmp_path)
    assert "torch" in modules
    assert not modules & {"lightning", "pytorch_lightning", "hydra", "omegaconf", "wandb"}


@one_variant
def test_exported_models_run_without_pytorch_and_without_telemetry(folder, tmp_path):
    PIL.Image.fromarray(IMAGES[0]).save(tmp_path / "a.png")
    commands = [
        ["predict", f"checkpoint={folder / 'model.onnx'}", "source=a.png"],
        ["evaluate", f"checkpoint={folder / 'model_int8.xml'}", *DATA],
    ]
    code = f"from nadirlab.cli.main import main\nfor words in {commands}: main(words)"
    modules = run_alone(code, tmp_path)
    assert {"onnxruntime", "openvino"} <= modules
    assert "torch" not in modules
    # Where OpenVINO and ONNX Runtime keep the identifiers that they report under.
    traces = [path for path in tmp_path.rglob("*") if path.name.lower() in ("intel", "microsoft")]
    assert traces == []


@one_variant
def test_damaged_and_mismatched_models_get_a_message(folder, tmp_path):
    (tmp_path / "cut.onnx").write_bytes((folder / "model.onnx").read_bytes()[:9999])
    for name in ("alone", "changed"):
        shutil.copy(folder / "model.xml", tmp_path / f"{name}.xml")
    (tmp_path / "changed.bin").write_bytes((folder / "model.bin").read_bytes()[:-1] + b"\x55")
    for path, message in (
        (tmp_path / "cut.onnx", "cut short"),
        (tmp_path / "alone.xml", r"needs its weights, alone\.bin"),
        (tmp_path / "changed.xml", "belongs to another model"),
        (tmp_path / "gone.onnx", "no checkpoint file"),
        (folder, "Set checkpoint= to one"),
    ):
        with pytest.raises(UserError, match=message):
            Predictor(path)
    for name in ("model.onnx", "model.xml"):
        with pytest.raises(UserError, match="device=abacus"):
            Predictor(folder / name, device="abacus")


@one_variant
@pytest.mark.parametrize(
    ("name", "words", "message"),
    [
        ("best.ckpt", ["format=tflite"], "onnx or openvino"),
        ("best.ckpt", ["int8=true", *DATA], "needs format=openvino"),
        ("best.ckpt", ["int8=true", "format=openvino"], "to calibrate on"),
        ("best.ckpt", ["calibration=0"], "calibration is 0"),
        ("model.onnx", [], "exported already"),
    ],
)
def test_bad_settings_get_a_message(folder, tmp_path, name, words, message):
    with pytest.raises(SystemExit, match=message):
        main(["export", f"checkpoint={folder / name}", f"output={tmp_path}", *words])


@one_variant
def test_an_export_that_differs_from_pytorch_is_refused(folder):
    network, _ = open_checkpoint(folder / "best.ckpt", "cpu", trust=False)
    with pytest.raises(UserError, match="differs from PyTorch"):
        export.compare(lambda images: network(images[:, ::-1].copy()), network, TILING.size)


@one_variant
def test_a_cpu_takes_a_large_batch_in_parts(folder, monkeypatch):
    network, _ = open_checkpoint(folder / "best.ckpt", "cpu", trust=False)
    expected, sizes = network(IMAGES), []
    network.detector.backbone.register_forward_pre_hook(lambda _, x: sizes.append(len(x[0])))
    monkeypatch.setattr("nadirlab.inference.network.CPU_PIXELS", 2 * 128**2)
    np.testing.assert_allclose(network(IMAGES)[0], expected[0], atol=0.02)
    assert sizes == [2, 1]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "nncf", None)
    with pytest.raises(UserError, match=r"pip install 'nadirlab\[deploy\]'"):
        require("nncf", "deploy", "int8=true")
