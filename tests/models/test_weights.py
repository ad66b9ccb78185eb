"""Files here are laid out as the official ones; experiments/parity reads ones that peers wrote."""

import copy
import os
import sys
import types
from collections import OrderedDict

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.models.build import build_detector
from nadirlab.models.checkpoint import Checkpoint
from nadirlab.models.weights import load_weights, resolve_weights
from nadirlab.models.weights.official import LAYERS

NAMES = [*(f"thing {index}" for index in range(78)), "storage tank", "airplane"]
IMAGES = torch.rand(4, 3, 128, 128, generator=torch.Generator().manual_seed(0))
both = pytest.mark.parametrize("family", ["yolov5", "yolov10"])


@pytest.fixture(scope="module")
def trained(spec, settle):
    torch.manual_seed(0)
    detectors = {family: build_detector(spec(family), 80, seed=9) for family in LAYERS}
    return {family: settle(each, IMAGES).half().float() for family, each in detectors.items()}


def official_model(detector):
    """Its layers in an index-wired list, in float16."""
    detector = copy.deepcopy(detector).half()
    layers = OrderedDict((i, detector.get_submodule(p)) for i, p in LAYERS[detector.family].items())
    if detector.family == "yolov5":
        layers["24"].anchors /= torch.tensor([8, 16, 32]).view(3, 1, 1)
    else:
        head = layers["23"]
        head.one2one_cv2, head.one2one_cv3 = detector.one_to_one.cv2, detector.one_to_one.cv3
        head.dfl = nn.ModuleDict({"conv": nn.Conv2d(16, 1, 1, bias=False)})
    model = nn.ModuleDict({"model": nn.Sequential(layers)})
    model.names = dict(enumerate(NAMES))
    return model


@pytest.fixture(scope="module")
def files(trained, tmp_path_factory):
    """Their outermost class is from a package that is gone by the time they are read."""
    folder, package = tmp_path_factory.mktemp("weights"), types.ModuleType("absent_package")
    package.Model = type("Model", (nn.ModuleDict,), {"__module__": package.__name__})
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, package.__name__, package)
        for family, detector in trained.items():
            model = official_model(detector)
            model.__class__ = package.Model
            content = {"model": model, "ema": None, "best_fitness": np.ones(1), "path": folder}
            torch.save(content, folder / f"{family}.pt")
    return {family: folder / f"{family}.pt" for family in trained}


def started(described, file, classes=NAMES):
    detector = build_detector(described, len(classes))
    report = load_weights(detector, str(file), classes)
    return detector.eval(), report


@both
def test_a_pickled_model_loads_whole(family, trained, files, spec):
    before = torch.get_rng_state()
    detector, report = started(spec(family), files[family])
    assert_close(detector.state_dict(), trained[family].state_dict(), rtol=0, atol=0)
    assert "(80 of 80)" in report and "random" not in report and "not in this model" not in report
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("form", ["safetensors", "state dict", "ema"])
def test_other_forms_of_the_official_files(form, trained, spec, tmp_path):
    model, file = official_model(trained["yolov10"]), tmp_path / "weights.pt"
    if form == "safetensors":
        state = {f"model.{name}": v.contiguous() for name, v in model.state_dict().items()}
        pytest.importorskip("safetensors.torch").save_file(state, tmp_path / "model.safetensors")
        file = tmp_path
    else:
        torch.save(
            {"model": nn.ReLU(), "ema": model} if form == "ema" else model.state_dict(), file
        )
    detector, _ = started(spec("yolov10"), file)
    assert_close(detector.state_dict(), trained["yolov10"].state_dict(), rtol=0, atol=0)


def test_what_a_pickle_names_is_never_called(trained, spec, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"model": official_model(trained["yolov5"]), "x": MakesFolder()}, tmp_path / "w.pt")
    started(spec("yolov5"), tmp_path / "w.pt")
    assert not (tmp_path / "made").exists()


@torch.no_grad()
def test_yolov5_keeps_boxes_objectness_and_the_classes_it_knows(trained, files, spec):
    detector, report = started(spec("yolov5"), files["yolov5"], ["Airplane", "x", "storage_tank"])
    (boxes, scores), (expected, known) = detector.predict(IMAGES), trained["yolov5"].predict(IMAGES)
    assert_close(boxes, expected, atol=1e-3, rtol=0)
    assert_close(scores[..., [0, 2]], known[..., [79, 78]])
    assert "Airplane, storage_tank (2 of 3)" in report


@torch.no_grad()
def test_yolov10n_keeps_boxes_but_not_its_wider_class_branch(trained, files, spec):
    detector, report = started(spec("yolov10"), files["yolov10"], ["airplane", "ship"])
    assert_close(detector.predict(IMAGES)[0], trained["yolov10"].predict(IMAGES)[0])
    assert "class branches" in report and "(0 of 2)" in report


def test_our_checkpoint_loads_by_class_name_with_its_modules(spec, tmp_path):
    source = build_detector(spec("yolov10", "kan", "se"), 3, seed=4)
    fields = ["a", "b", "c"], Tiling(64), {}, 0, source.state_dict()
    Checkpoint(spec("yolov10", "kan", "se"), *fields).save(tmp_path / "best.ckpt")
    detector, report = started(spec("yolov10", "kan", "cbam"), tmp_path / "best.ckpt", ["c", "a"])
    assert_close(detector.backbone.p2.state_dict(), source.backbone.p2.state_dict())
    ours, theirs = (each.one_to_one.cv3[0][2].weight for each in (detector, source))
    assert_close(ours, theirs[[2, 0]])
    assert "kan at p2.unit_conv1: loaded" in report and "cbam at p5.after: new" in report
    assert "not in this model: p5.after.se" in report
    with pytest.raises(UserError, match="holds yolov10 at scale n"):
        started(spec("yolov5"), tmp_path / "best.ckpt")


@pytest.mark.parametrize(
    ("family", "name", "stage", "limit"),
    [
        ("yolov10", "kan", "p2", 0.05),
        ("yolov10", "rfa", "p3", 0.3),
        ("yolov10", "mlca", "top_down3", 0.3),
        ("yolov5", "cbam", "p5", 0.05),
        ("yolov5", "se", "p5", 0.05),
        ("yolov5", "coordinate", "p5", 0.05),
        ("yolov5", "eca", "p5", 0.35),
    ],
)
@pytest.mark.parametrize("training", [False, True])
@torch.no_grad()
def test_a_new_module_changes_features_little(family, name, stage, limit, training, files, spec):
    plain, variant = (started(spec(family, *names), files[family])[0] for names in ([], [name]))
    seen = []
    with plain.stages()[stage].register_forward_pre_hook(lambda _, inputs: seen.extend(inputs)):
        plain.features(IMAGES)
    naive = build_detector(spec(family, name), 80)
    naive.load_state_dict(plain.state_dict(), strict=False)
    expected, ours, unprepared = (
        each.stages()[stage].train(training)(seen[0]) for each in (plain, variant, naive)
    )
    error = (ours - expected).norm() / expected.norm()
    assert error < limit and error < (unprepared - expected).norm() / expected.norm()


@pytest.mark.parametrize("place", ["p5.unit_after", "p5.after"])
@torch.no_grad()
def test_swin_beside_the_pretrained_units_changes_nothing(place, trained, files, spec):
    described = spec("yolov5", "swin")
    described["modules"]["swin"]["at"] = [place]
    detector, _ = started(described, files["yolov5"])
    assert_close(detector(IMAGES), trained["yolov5"](IMAGES), rtol=0, atol=0)


def test_new_modules_start_open_and_still_learn(files, spec, targets):
    names = "swin", "cbam", "kan", "rfa", "mlca"
    detector, _ = started(spec("yolov10", *names), files["yolov10"])
    x = torch.randn(1, 128, 9, 9)
    assert torch.equal(detector.backbone.p5.block.m(x), x)
    optimiser = torch.optim.SGD(detector.train().parameters(), 0.01)
    for _ in range(2):  # a layer behind one of zeros gets its gradient from the second step
        optimiser.zero_grad()
        sum(
            detector.loss(detector(IMAGES[:2]), targets([(0, 0, 5, 5, 99, 99)])).values()
        ).backward()
        optimiser.step()
    assert all(
        w.grad.any() for p in detector.filled for w in detector.get_submodule(p).parameters()
    )


def test_the_wrong_architecture_is_named_and_nothing_changes(files, spec, tmp_path):
    for described in (spec("yolov5", scale="s"), spec("yolov10")):
        detector = build_detector(described, 80)
        before = copy.deepcopy(detector.state_dict())
        with pytest.raises(UserError, match="holds yolov5 at scale n"):
            load_weights(detector, files["yolov5"], NAMES)
        assert all(
            torch.equal(value, before[name]) for name, value in detector.state_dict().items()
        )
    torch.save(nn.Linear(2, 2), tmp_path / "other.pt")
    with pytest.raises(UserError, match="neither"):
        load_weights(detector, tmp_path / "other.pt", NAMES)


@pytest.mark.parametrize("name", ["cut.pt", "cut.safetensors"])
def test_a_damaged_file_is_explained(name, files, spec, tmp_path):
    (tmp_path / name).write_bytes(files["yolov5"].read_bytes()[:5000])
    with pytest.raises(UserError, match="damaged"):
        started(spec("yolov5"), tmp_path / name)


def test_only_hub_names_reach_the_hub(monkeypatch, tmp_path):
    asked, hub = [], pytest.importorskip("huggingface_hub")
    monkeypatch.setattr(hub, "hf_hub_download", lambda *names: asked.append(names) or "file")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "outputs").mkdir()
    for typo in ("yolov5s.pt", "weights/yolov5s.pt", "runs/a/best.ckpt", "outputs/run", "./a"):
        with pytest.raises(UserError, match="no file"):
            resolve_weights(typo)
    resolve_weights("owner/yolov10n")
    resolve_weights("owner/models:yolov5s.pt")
    assert asked == [("owner/yolov10n", "model.safetensors"), ("owner/models", "yolov5s.pt")]
    monkeypatch.setattr(hub, "hf_hub_download", lambda *_: (tmp_path / "absent").read_text())
    with pytest.raises(UserError, match="cannot fetch"):
        resolve_weights("owner/yolov10n")
