"""Both detectors at the papers' sizes on a GPU."""

import pytest
import torch
from tests.commands import only_run, rows, same_weights, train

from nadirlab.cli.settings import compose, plain
from nadirlab.models.build import build_detector
from nadirlab.models.targets import Targets
from nadirlab.training.optimizers import build_optimizer
from nadirlab.training.recipe import Recipe

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.parametrize("model", ["kcbst", "krm"]),
]
SHORT = ["data=generated", "data.limit=160", "recipe.epochs=3", "logger=csv", "resources.workers=1"]


def losses(model, output, *overrides):
    train(f"model={model}", f"output={output}", *SHORT, *overrides)
    return [float(row["train/loss"]) for row in rows(only_run(output) / "curve.csv")]


def test_mixed_precision_is_deterministic(model, tmp_path):
    for name in "ab":
        curve = losses(model, tmp_path / name, "recipe=paper", "trainer.deterministic=true")
    assert curve[-1] < curve[0]
    assert same_weights(only_run(tmp_path / "a"), only_run(tmp_path / "b"))


def test_float16_learns(model, tmp_path):
    curve = losses(model, tmp_path, "trainer.precision=16-mixed")
    assert curve[-1] < 0.8 * curve[0]


def test_compiled_learns(model, tmp_path):
    curve = losses(model, tmp_path, "resources.compile=true")
    assert curve[-1] < 0.8 * curve[0]


def test_a_step_never_waits_for_the_device(model):
    config = plain(compose("train", [f"model={model}"]))
    detector = build_detector(config["model"], 3).cuda()
    optimizer = build_optimizer(detector, Recipe.of(config["recipe"]), fused=True)
    images = torch.rand(2, 3, 640, 640, device="cuda")
    boxes = torch.tensor([[10.0, 20, 90, 70], [300, 300, 305, 304], [400, 80, 600, 200]])
    index = torch.tensor([0, 1, 1])
    targets = Targets(index, boxes, index, torch.tensor([False, False, True]))
    try:
        for mode in ("default", "error"):
            torch.cuda.set_sync_debug_mode(mode)
            with torch.autocast("cuda", torch.bfloat16):
                loss = sum(detector.loss(detector(images), targets).values())
            loss.backward()
            optimizer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
