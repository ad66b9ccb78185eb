import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from nadirlab.models.build import FAMILIES, build_detector
from nadirlab.models.cost import forward_gflops, gflops
from nadirlab.models.yolov5.anchors import fit_anchors, recall
from nadirlab.models.yolov5.head import COCO_ANCHORS

KCBST, KRM = ("yolov5", "swin", "cbam"), ("yolov10", "kan", "rfa", "mlca")
RIVALS = ("yolov5", "se", "eca", "coordinate")
VARIANTS = [KCBST[:1], KCBST[:2], KCBST[::2], KCBST, KRM[:1], KRM[:2], KRM[:3], KRM, RIVALS]
DFL = 16  # published YOLOv10 counts include the bin indices, as frozen weights


def count(module):
    return sum(weight.numel() for weight in module.parameters())


def weightless(family, scale, classes):
    with torch.device("meta"):
        return FAMILIES[family][0](scale, classes).eval()


def cost(network):
    with torch.device("meta"):
        return forward_gflops(network, 640)


@pytest.mark.parametrize(
    ("scale", "classes", "training", "fused", "flops"),
    [
        ("n", 80, 1_872_157, 1_867_405, 4.47),
        ("s", 80, 7_235_389, 7_225_885, 16.43),
        ("s", 20, 7_073_569, 7_064_065, 15.92),
        ("s", 15, 7_060_084, 7_050_580, 15.87),
    ],
)
def test_yolov5_has_the_published_size(scale, classes, training, fused, flops):
    detector = weightless("yolov5", scale, classes)
    assert (count(detector), len(detector.state_dict())) == (training, 349)
    detector = detector.fused()
    assert (count(detector), round(cost(detector), 2)) == (fused, flops)


@pytest.mark.parametrize(
    ("scale", "classes", "training", "fused", "flops", "entries"),
    [
        ("n", 80, 2_775_520, (2_762_608, 2_299_264), (8.6, 6.7), 595),
        ("s", 80, 8_128_272, (8_096_880, 7_248_960), (24.8, 21.6), 619),
        ("m", 80, 16_576_768, (16_543_024, 15_359_488), (63.9, 59.1), 799),
        ("b", 80, 20_574_384, (20_534_512, 19_065_792), (98.6, 92.0), 835),
        ("l", 80, 25_888_688, (25_839_728, 24_371_008), (127.0, 120.3), 1027),
        ("x", 80, 31_808_960, (31_738_160, 29_473_568), (170.6, 160.4), 1135),
        ("x", 10, 31_674_140, (31_603_340, 29_406_158), (169.9, 160.0), 1135),
        ("x", 4, 31_662_584, (31_591_784, 29_400_380), (169.8, 160.0), 1135),
    ],
)
def test_yolov10_has_the_published_size(scale, classes, training, fused, flops, entries):
    detector = weightless("yolov10", scale, classes)
    assert (count(detector) + DFL, len(detector.state_dict()) + 1) == (training, entries)
    detector = detector.fused()
    one = count(detector) + DFL, round(cost(detector), 1)
    both = one[0] + count(detector.one_to_one)
    detector.one_to_many = detector.one_to_one
    assert ((both, one[0]), (round(cost(detector), 1), one[1])) == (fused, flops)


@pytest.mark.parametrize(
    ("variant", "scale", "added"),
    [(KCBST, "s", 959_251), (KRM[:2], "x", 2_764_800), (KRM[::2], "x", 103_680)],
)
def test_parameters_that_the_modules_add(variant, scale, added, spec):
    with torch.device("meta"):
        detector = build_detector(spec(*variant, scale=scale), 20)
    assert count(detector) - count(weightless(variant[0], scale, 20)) == added


def test_gflops_counts_inference_with_linear_layers(spec):
    assert gflops(build_detector(spec("yolov10"), 80), 64) * 100 == pytest.approx(6.7, abs=0.01)
    plain, swin = (gflops(build_detector(spec(*v), 3), 64) for v in (KCBST[:1], KCBST[:2]))
    tokens, per_token = 2 * 2, (2 * 12 - 10) * 128**2
    assert (swin - plain) * 1e9 == pytest.approx(2 * tokens * per_token)


@pytest.mark.parametrize("variant", VARIANTS, ids="+".join)
def test_every_parameter_gets_a_gradient(variant, spec, targets):
    detector = build_detector(spec(*variant), 3)
    images = torch.rand(2, 3, 192, 192)
    with torch.inference_mode():  # as in the validation that comes before training
        detector.eval().predict(images[:1, :, :64, :64])
    rows = [(0, 0, 5, 5, 190, 190), (0, 1, 60, 60, 71, 73), (1, 2, 20, 20, 150, 140)]
    rows += [(1, 1, 6, 166, 10, 170), (1, 0, 174, 174, 178, 178)]  # only on the coarser cells
    sum(detector.loss(detector.train()(images), targets(rows)).values()).backward()
    for name, weight in detector.named_parameters():
        assert weight.grad.isfinite().all() and weight.grad.any(), name


@pytest.mark.parametrize("variant", [KCBST, KRM, RIVALS], ids="+".join)
@torch.no_grad()
def test_predictions_survive_fusing_and_ignore_the_batch(variant, spec, settle):
    images = torch.rand(3, 3, 96, 128)
    detector = settle(build_detector(spec(*variant), 3).double(), images.double())
    expected, fused = detector.predict(images.double()), detector.fused().fused()
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in fused.modules())
    assert_close(fused.predict(images.double()), expected)
    assert_close(detector.predict(images[1:2].double()), [part[1:2] for part in expected])


@pytest.mark.parametrize(("variant", "cells"), [(KCBST, 3 * 126), (KRM, 126)])
def test_predictions_are_float32_under_autocast(variant, cells, spec):
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        boxes, scores = build_detector(spec(*variant), 4).eval().predict(torch.rand(1, 3, 64, 96))
    assert (boxes.shape, scores.shape) == ((1, cells, 4), (1, cells, 4))
    assert boxes.dtype == scores.dtype == torch.float32


def test_boxes_decode_as_worked_out_by_hand(spec):
    images = torch.zeros(1, 3, 64, 96)
    yolov5, yolov10 = (build_detector(spec(family), 2).eval() for family in ("yolov5", "yolov10"))
    for weight in (*yolov5.head.parameters(), *yolov10.one_to_one.parameters()):
        nn.init.zeros_(weight)
    # The last cell's centre is (80, 48). Zero logits give its anchor, or 7.5 strides a side.
    boxes, scores = yolov5.predict(images)
    assert boxes[0, -1].tolist() == [80 - 186.5, 48 - 163, 80 + 186.5, 48 + 163]
    assert scores[0, -1].tolist() == [0.25, 0.25]
    assert yolov10.predict(images)[0][0, -1].tolist() == [-160, -192, 320, 288]


def test_the_one_to_one_head_starts_as_a_copy_and_trains_only_itself(spec):
    detector = build_detector(spec("yolov10"), 3)
    assert_close(detector.one_to_one.state_dict(), detector.one_to_many.state_dict())
    detector(torch.rand(2, 3, 64, 64))["one_to_one"].classes[0].sum().backward()
    assert all(weight.grad is None for weight in detector.neck.parameters())


def test_anchors_are_fitted_only_where_they_miss_boxes(spec):
    random, default = np.random.default_rng(0), np.float32(COCO_ANCHORS).reshape(9, 2)
    assert fit_anchors(random.uniform(15, 200, (200, 2)), default, 0) is default
    assert fit_anchors(np.zeros((0, 2)), default, 0) is default
    thin = random.uniform((2, 30), (4, 200), (200, 2))
    detector = build_detector(spec("yolov5"), 1)
    detector.adapt(thin, 3)
    fitted = detector.state_dict()["head.anchors"].view(9, 2).numpy()
    assert recall(thin, default) < 0.5 and recall(thin, fitted) == 1
    assert (np.diff(fitted.prod(1)) >= 0).all()
    assert np.array_equal(fitted, fit_anchors(thin, default, 3))
    lone = np.array([[3.0, 150.0]])
    assert recall(lone, fit_anchors(lone, default, 0)) == 1
