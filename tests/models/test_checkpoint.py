import dataclasses

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.models.build import build_detector
from nadirlab.models.checkpoint import Checkpoint


@pytest.fixture(scope="module")
def trained(spec, settle):
    described = spec("yolov5", "swin", "cbam")
    detector = settle(build_detector(described, 2, seed=5), torch.rand(2, 3, 64, 64))
    detector.head.anchors.mul_(0.5)
    fields = ["ship", "港"], Tiling(64, 128, 16), {"name": "smooth"}, 7, detector.state_dict()
    return detector, Checkpoint(described, *fields, {"map50": np.float64(0.5)})


@pytest.fixture
def file(trained, tmp_path):
    trained[1].save(tmp_path / "best.ckpt")
    return tmp_path / "best.ckpt"


def test_a_checkpoint_rebuilds_its_detector(trained, file):
    (detector, saved), images = trained, torch.rand(1, 3, 64, 64)
    loaded = Checkpoint.load(file)
    for name in ("model", "classes", "tiling", "postprocess", "step", "info"):
        assert getattr(loaded, name) == getattr(saved, name)
    assert_close(loaded.build().predict(images), detector.predict(images), rtol=0, atol=0)
    assert torch.load(file, weights_only=True)["version"] == 1


def test_a_failed_save_keeps_the_old_file(trained, file, monkeypatch):
    def full_disk(path, _):
        path.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(type(file), "write_bytes", full_disk)
    with pytest.raises(OSError, match="No space"):
        trained[1].save(file)
    assert Checkpoint.load(file).step == 7 and list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    "target",
    [
        "torch.nn.Identity",
        "nadirlab.models.blocks.kan.nn.Identity",
        "nadirlab.models.blocks.cbam.torch.nn.Identity",
        "nadirlab.models.blocks:kan.nn.Identity",
    ],
)
def test_outside_code_is_built_only_with_trust(trained, target, spec):
    described = spec("yolov5", "swin", "cbam", own={"_target_": target, "at": "p3.after"})
    checkpoint = dataclasses.replace(trained[1], model=described)
    with pytest.raises(UserError, match="trust=true"):
        checkpoint.build()
    assert isinstance(checkpoint.build(trust=True).backbone.p3.after.own, torch.nn.Identity)


def test_weights_that_do_not_fit_are_refused(trained, spec):
    with pytest.raises(UserError, match="do not fit"):
        dataclasses.replace(trained[1], model=spec("yolov5")).build()


def flip_a_byte(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.unlink(), "no checkpoint file"),
        (lambda file: file.write_bytes(b""), "damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:100_000]), "cut short"),
        (flip_a_byte, "checksum"),
        (lambda file: torch.save({"state_dict": {}}, file), "not a nadirlab checkpoint"),
        (lambda file: torch.save({"model": torch.nn.ReLU()}, file), "model.weights="),
        (lambda file: torch.save(torch.load(file) | {"version": 2}, file), "format 2"),
        (lambda file: torch.save(torch.load(file) | {"classes": None}, file), "'classes'"),
        (lambda file: torch.save(torch.load(file) | {"tiling": {}}, file), "damaged"),
    ],
)
def test_a_bad_file_is_explained(file, spoil, message):
    spoil(file)
    with pytest.raises(UserError, match=message):
        Checkpoint.load(file)
