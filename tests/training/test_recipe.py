import copy

import pytest
import torch
from torch import nn

from nadirlab.cli.settings import compose, plain
from nadirlab.errors import UserError
from nadirlab.training import hardware
from nadirlab.training.clock import TimedClock
from nadirlab.training.optimizers import Muon, build_optimizer, orthogonalise
from nadirlab.training.recipe import Recipe


def recipe(*overrides):
    return Recipe.of(plain(compose("train", overrides).recipe))


def test_the_paper_recipe_follows_the_model():
    kcbst, krm = recipe("recipe=paper", "model=kcbst"), recipe("model=yolov10", "recipe=paper")
    assert (kcbst.lr, kcbst.momentum, kcbst.batch_size, kcbst.image_size) == (0.001, 0.6, 16, 800)
    assert (krm.lr, krm.batch_size, krm.image_size, krm.augment.mosaic) == (0.01, 4, 640, 1)
    assert recipe("+experiment=kcbst_dota").image_size == 1024
    assert recipe("+experiment=kcbst_dota", "budget=smoke").image_size == 128


def test_schedules():
    cosine, linear = recipe("recipe=paper"), recipe("recipe=paper", "model=krm")
    assert cosine.rate(0, 0.1) == 0
    assert cosine.rate(0.5, 0.1) == pytest.approx(0.000505)
    assert linear.rate(0.05, 0.1) == pytest.approx(0.01 * 0.5 * (0.01 + 0.99 * 0.95))
    assert linear.rate(1, 0.1) == pytest.approx(0.0001)
    assert [linear.accumulation(p, 0.1) for p in (0, 0.04, 0.1, 1)] == [1, 7, 16, 16]
    assert [linear.warmup(n, 100 * n) for n in (100, 10, 1)] == [0.03, 0.1, 0.25]
    assert linear.ema(1200) == pytest.approx(0.451, abs=1e-3)


@pytest.mark.parametrize("bad", ["recipe.lr=fast", "recipe.optimizer=lion", "recipe.batch_size=0"])
def test_a_bad_value_is_named(bad):
    with pytest.raises(UserError, match=bad.split("=")[0]):
        recipe(bad)


@pytest.mark.parametrize("shape", [(3, 16, 48), (2, 40, 12)])
def test_orthogonalising_levels_the_singular_values(shape):
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalise(torch.randn(shape) * 50))
    assert values.min() > 0.6 and values.max() < 1.25


def test_muon_on_a_kernel_is_torchs_muon_on_its_matrix():
    torch.manual_seed(0)
    kernel = nn.Parameter(torch.randn(16, 8, 3, 3).contiguous(memory_format=torch.channels_last))
    start = kernel.detach().flatten(1).clone()
    matrix, shared = nn.Parameter(start.clone()), {"lr": 0.1, "weight_decay": 0.05}
    ours = Muon([kernel], [], betas=(0.9, 0.99), **shared)
    theirs = torch.optim.Muon([matrix], momentum=0.9, adjust_lr_fn="match_rms_adamw", **shared)
    for _ in range(3):
        kernel.grad = torch.randn_like(kernel)
        matrix.grad = kernel.grad.flatten(1).clone()
        ours.step()
        theirs.step()
    assert (kernel.flatten(1) - matrix).norm() < 0.03 * (matrix - start).norm()


@pytest.mark.parametrize("name", ["muon", "adamw", "sgd"])
def test_biases_and_norms_do_not_decay(name):
    model = nn.Sequential(nn.Conv2d(8, 8, 3, bias=False), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 1))
    before = copy.deepcopy(model)
    optimizer = build_optimizer(model, recipe(f"recipe.optimizer={name}"), fused=True)
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimizer.step()
    for new, old in zip(model.parameters(), before.parameters(), strict=True):
        assert torch.equal(new, old) == (new.ndim == 1)


@pytest.mark.parametrize(
    ("accelerator", "native", "chosen"),
    [("cuda", True, "bf16-mixed"), ("cuda", False, "16-mixed"), ("cpu", False, "32-true")],
)
def test_precision_suits_the_hardware(monkeypatch, accelerator, native, chosen):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: native)
    assert hardware.choose_precision("auto", accelerator) == chosen


def test_a_timed_clock_leaves_time_to_score(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.time", lambda: now[0])
    clock = TimedClock(110, windows_to_score=80, batch_size=8)
    now[0] = 20
    clock.tick(10, 20)  # two seconds a batch: 50 fit before the spare time, and scoring takes 6
    assert clock.progress(22) == pytest.approx(0.5)
