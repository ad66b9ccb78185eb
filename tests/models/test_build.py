import pytest
import torch
from torch import nn
from torch.testing import assert_close

from nadirlab.errors import UserError
from nadirlab.models.build import build_detector
from nadirlab.models.probe import check_modules
from nadirlab.models.slots import places

OWN = """
import torch
from torch import nn

class Gate(nn.Module):
    def __init__(self, channels, fault=None):
        super().__init__()
        self.conv, self.fault = nn.Conv2d(channels, channels, 1), fault
        if fault == "unused":
            self.spare = nn.Parameter(torch.ones(1))

    def forward(self, x):
        y = self.conv(x).view(len(x), -1).view_as(x)  # needs the default layout
        match self.fault:
            case "shape": return y[:, 1:]
            case "pair": return y, y
            case "detach": return y.detach()
            case "raise": return y @ torch.ones(999)
            case "nan": return y.log()
        return y

class Doubles(nn.Module):
    def __init__(self, channels):
        super().__init__()

    def forward(self, x):
        return x.mul_(2)
"""
SE = "nadirlab.models.blocks.SE"


@pytest.fixture(autouse=True)
def _own_code(tmp_path, monkeypatch):
    (tmp_path / "own_gates.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize(
    ("family", "names", "replaced"),
    [
        ("yolov5", ["swin", "cbam"], ("backbone.p5.block.m.",)),
        ("yolov10", ["kan", "rfa", "mlca"], ("backbone.p2.block.m.", "backbone.p3.block.m.")),
    ],
)
def test_variants_share_the_names_and_weights_of_common_layers(family, names, replaced, spec):
    before = torch.get_rng_state()
    plain, full = (build_detector(spec(family, *n), 3, seed=0).state_dict() for n in ([], names))
    assert torch.equal(before, torch.get_rng_state())
    assert all(name.startswith(replaced) for name in plain if name not in full)
    assert all(torch.equal(plain[name], full[name]) for name in plain if name in full)
    other = build_detector(spec(family), 3, seed=1).state_dict()
    assert not torch.equal(*(state["backbone.stem.conv.weight"] for state in (plain, other)))


def test_a_modules_weights_depend_on_seed_name_and_place_alone(spec):
    def weights(*others, seed=0, at="p5.after"):
        detector = build_detector(spec("yolov5", *others, gate={"_target_": SE, "at": at}), 3, seed)
        return detector.backbone.p5.after.gate.reduce.weight

    alone = weights()
    assert torch.equal(alone, weights("swin", "cbam", at=["p3.after", "p5.after"]))
    assert not torch.equal(alone, weights(seed=1))


def test_modules_share_a_slot_in_the_order_listed_and_switch_off(spec):
    absent = {"_target_": "not.installed", "enabled": False}
    detector = build_detector(spec("yolov5", "se", "cbam", off=absent, unset=None), 3)
    assert [name for name, _ in detector.backbone.p5.after.named_children()] == ["se", "cbam"]


@pytest.mark.parametrize("family", ["yolov5", "yolov10"])
@pytest.mark.parametrize(
    "kinds", [("block", "after"), ("units",), ("unit_conv1", "unit_conv2", "unit_after")]
)
def test_a_users_module_works_in_every_place(family, kinds, spec, targets):
    at = [p for p in places(build_detector(spec(family), 3)) if p.split(".")[1] in kinds]
    own = {"_target_": "own_gates.Gate", "at": at}
    detector = build_detector(spec(family, own=own), 3)
    raw = detector(torch.rand(2, 3, 64, 64))
    sum(detector.loss(raw, targets([(0, 0, 5, 5, 60, 60)])).values()).backward()
    assert set(detector.filled.values()) == {f"own at {place}" for place in at}
    assert all(weight.grad is not None for weight in detector.parameters())


def test_a_users_module_that_works_in_place_leaves_the_bypass_alone(spec):
    own = {"_target_": "own_gates.Doubles", "at": "p2.units"}
    described = spec("yolov10", own=own)
    check_modules(described, 3, 64)
    block, x = build_detector(described, 3).eval().backbone.p2.block, torch.randn(1, 32, 4, 4)
    entry = block.cv1(x)
    assert_close(block(x), block.cv2(torch.cat([entry, 2 * entry[:, 16:]], 1)))


def test_unit_after_comes_before_the_residual_addition(spec):
    detector = build_detector(spec("yolov10"), 3)
    for place in ("p2.unit_after", "bottom_up5.unit_after"):  # a bottleneck and a CIB
        (socket,) = places(detector)[place]
        socket.parent.append(nn.Dropout(1.0))
        x = torch.randn(2, socket.channels, 4, 4)
        assert_close(detector.stages()[place.split(".")[0]].block.m(x), x)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"_target_": SE, "at": "p9.after"}, "stage from p2, p3"),
        ({"_target_": SE, "at": "p5"}, "p5.block, p5.units"),
        ({"_target_": SE, "at": "top_down4.block"}, "that stage has: top_down4.units"),
        ({"_target_": SE, "at": "bottom_up5.unit_conv1"}, "bottom_up5.unit_after"),
        ({"_target_": SE, "at": ["p3.after", "p3.after"]}, "twice"),
        ({"_target_": SE, "at": "p5.units"}, "same layers"),
        ({"_target_": SE, "at": "p5.block"}, "same layers"),
        ({"_target_": SE, "at": "p5.unit_after"}, "same layers"),
        ({"_target_": SE}, "needs a _target_ and a place"),
        ({"_target_": SE, "at": "p3.after", "enabled": "no"}, "true or false"),
        ({"_target_": SE, "at": "p3.after", "reductoin": 4}, "reductoin"),
        ({"_target_": SE, "at": "p3.after", "reduction": 0}, "cannot be built"),
        ({"_target_": "no_such_package.Gate", "at": "p3.after"}, "cannot import"),
        ({"_target_": "own_gates.Gaet", "at": "p3.after"}, "Gaet"),
        ({"_target_": "math.sqrt", "at": "p3.after"}, "gives a float"),
        (False, "own.enabled=true or false"),
    ],
)
def test_a_bad_module_is_explained(entry, message, spec):
    with torch.device("meta"), pytest.raises(UserError, match=message):
        build_detector(spec("yolov10", "swin", own=entry), 3)


def test_a_bad_model_is_explained(spec):
    with pytest.raises(UserError, match="yolov5, yolov10"):
        build_detector(spec("yolov8"), 3)
    with pytest.raises(UserError, match="n, s, m, l, x"):
        build_detector(spec("yolov5", scale="b"), 3)
    with pytest.raises(UserError, match="another name"):
        build_detector(spec("yolov5", forward={"_target_": SE, "at": "p3.after"}), 3)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("shape", r"\(2, 64, 8, 8\) into \(2, 63, 8, 8\)"),
        ("pair", "into a tuple"),
        ("detach", "no gradient to its input"),
        ("unused", "no gradient to spare"),
        ("raise", "RuntimeError"),
        ("nan", "NaN"),
    ],
)
def test_the_probe_names_a_faulty_module(fault, message, spec):
    own = {"_target_": "own_gates.Gate", "at": "p3.after", "fault": fault}
    with pytest.raises(UserError, match=f"'own' at 'p3.after' .*{message}"):
        check_modules(spec("yolov5", own=own), 3, 64)


def test_the_probe_passes_our_modules_and_draws_no_random_numbers(spec):
    before = torch.get_rng_state()
    check_modules(spec("yolov10", "swin", "cbam", "kan", "rfa", "mlca", "se", "coordinate"), 3, 32)
    assert torch.equal(before, torch.get_rng_state())
