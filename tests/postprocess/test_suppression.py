import math

import numpy as np
import pytest

from nadirlab.cli.settings import compose, plain
from nadirlab.errors import UserError
from nadirlab.postprocess import build_postprocessor
from nadirlab.postprocess.kmeans import fit_means, nearest
from nadirlab.postprocess.nms import Nms
from nadirlab.postprocess.smooth import KDetector
from nadirlab.postprocess.topk import TopK


def outputs(seed, count=120, classes=3):
    """Clumps of boxes of very different sizes, with equal scores among them."""
    rng = np.random.default_rng(seed)
    clump = rng.integers(12, size=count)
    sides = rng.uniform(5, 120, (12, 2))[clump] * rng.uniform(0.6, 1.5, (count, 2))
    centres = rng.uniform(0, 200, (12, 2))[clump] + sides * rng.normal(0, 0.1, (count, 2))
    boxes = np.hstack([centres - sides / 2, centres + sides / 2]).astype(np.float32)
    return boxes, (rng.random((count, classes)) ** 3).round(2).astype(np.float32)


def literal_candidates(boxes, scores, floor, count):
    pairs = [
        {"box": boxes[i].tolist(), "score": float(score), "label": label}
        for (i, label), score in np.ndenumerate(scores)
        if score >= floor
    ]
    return sorted(pairs, key=lambda pair: -pair["score"])[:count]


def centre(box):
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def iou(a, b):
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def literal_kmeans(points, k):
    """Steps 1 to 4 of section 3.3.1."""
    distinct = sorted(set(points))
    picks = np.random.default_rng(0).choice(len(distinct), min(k, len(distinct)), replace=False)
    means = [distinct[i] for i in picks]
    for _ in range(30):
        clusters = [closest(point, means) for point in points]
        for j in set(clusters):
            means[j] = np.mean([p for p, c in zip(points, clusters, strict=True) if c == j], axis=0)
    return means


def closest(point, means):
    return min(range(len(means)), key=lambda j: math.dist(point, means[j]))


def literal_suppression(pairs, threshold, floor, means=None):
    """Eq. 10, or with `means` Eq. 11 to 14."""
    kept = []
    while pairs:
        best = max(pairs, key=lambda pair: pair["score"])
        kept.append(best)
        pairs = [pair for pair in pairs if pair is not best]
        for pair in pairs:
            m, b = best["box"], pair["box"]
            if pair["label"] != best["label"] or iou(m, b) < threshold:
                continue
            if means is None:
                pair["score"] = 0
            elif closest(centre(m), means) == closest(centre(b), means):
                corners = (min(m[0], b[0]), min(m[1], b[1])), (max(m[2], b[2]), max(m[3], b[3]))
                pair["score"] *= math.dist(centre(m), centre(b)) / math.dist(*corners)
        pairs = [pair for pair in pairs if pair["score"] >= floor]
    return kept


def assert_same(found, pairs):
    assert len(pairs) > 10
    assert found.labels.tolist() == [pair["label"] for pair in pairs]
    assert found.boxes.tolist() == [pair["box"] for pair in pairs]
    np.testing.assert_allclose(found.scores, [pair["score"] for pair in pairs], rtol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_topk_is_the_best_pairs(seed):
    boxes, scores = outputs(seed)
    assert_same(TopK(0.055, 50)(boxes, scores), literal_candidates(boxes, scores, 0.055, 50))


@pytest.mark.parametrize("threshold", [0.1, 0.5, 0.7])
@pytest.mark.parametrize("seed", range(4))
def test_nms_follows_equation_10(seed, threshold):
    boxes, scores = outputs(seed)
    pairs = literal_suppression(literal_candidates(boxes, scores, 0.001, 200), threshold, 0.001)
    assert_same(Nms(iou=threshold, candidates=200)(boxes, scores), pairs)


@pytest.mark.parametrize(("k", "clustered"), [(1, 200), (8, 200), (20, 60)])
@pytest.mark.parametrize("seed", range(3))
def test_k_detector_follows_equations_11_to_14(seed, k, clustered):
    boxes, scores = outputs(seed)
    pairs = literal_candidates(boxes, scores, 0.001, 200)
    means = literal_kmeans([centre(pair["box"]) for pair in pairs[:clustered]], k)
    detector = KDetector(candidates=200, clustered=clustered, k_max=k)
    regions = detector.regions(boxes, scores)
    np.testing.assert_allclose(regions.means, means)
    assert regions.clusters.tolist() == [closest(centre(pair["box"]), means) for pair in pairs]
    assert_same(detector(boxes, scores), literal_suppression(pairs, 0.5, 0.001, means))


def test_decay_worked_out_by_hand():
    # IoU is exactly the threshold; the centres are 10 apart and the enclosing diagonal is 50.
    boxes, scores = np.array([[0.0, 0, 30, 30], [10, 0, 40, 30]]), np.array([[0.9], [0.8]])
    assert KDetector(k_max=1)(boxes, scores).scores == pytest.approx([0.9, 0.16])
    assert KDetector(k_max=2)(boxes, scores).scores == pytest.approx([0.9, 0.8])
    assert Nms()(boxes, scores).scores == pytest.approx([0.9])


def test_k_follows_the_training_step():
    spec = {"name": "smooth", "k_init": 2, "k_max": 6, "k_period": 10}
    steps = [0, 1, 10, 11, 21, 10_000, None]
    assert [build_postprocessor(spec, step).k for step in steps] == [3, 4, 4, 5, 6, 6, 6]
    assert all(math.ceil(6 - math.exp(-step / 10)) == 6 for step in steps[1:-1])  # Eq. 9


def test_k_is_limited_to_the_distinct_centres():
    points = np.array([[1.0, 2], [1, 2], [5, 5]])
    means = fit_means(points, 8)
    assert means[nearest(points, means)].tolist() == points.tolist()
    assert len(means) == 2


@pytest.mark.parametrize("name", ["nms", "smooth", "topk"])
def test_nothing_and_nonsense_give_no_detection(name):
    select = build_postprocessor({"name": name})
    boxes, scores = outputs(0)
    assert len(select(boxes, scores * 0)) == 0
    assert len(select(boxes, scores * np.nan)) == 0
    assert len(select(boxes * np.nan, scores)) == 0
    assert len(select(boxes[:0], scores[:0])) == 0


@pytest.mark.parametrize("name", ["nms", "smooth"])
def test_a_window_of_2000_objects_loses_none(name):
    corners = np.mgrid[:50, :40].reshape(2, -1).T * 20.0
    boxes = np.repeat(np.hstack([corners, corners + 15]), 9, axis=0)
    scores = np.repeat(np.linspace(0.9, 0.1, 2000), 9)[:, None]
    assert len(build_postprocessor({"name": name})(boxes, scores)) == 2000


def test_the_cap_keeps_the_best():
    boxes, scores = outputs(1)
    capped, whole = KDetector(max_detections=20)(boxes, scores), KDetector()(boxes, scores)
    assert capped.scores.tolist() == whole.scores[:20].tolist()


def test_configs_have_the_classes_defaults_and_share_them():
    specs = {}
    for name in ("nms", "smooth", "topk"):
        words = ["checkpoint=x", "data=generated", f"postprocess={name}", "min_score=0.001"]
        specs[name] = plain(compose("evaluate", words).postprocess)
        assert build_postprocessor(specs[name]) == build_postprocessor({"name": name})
    assert specs["nms"].items() - specs["smooth"].items() == {("name", "nms")}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"name": "soft"}, "nms, smooth, topk"),
        ({"name": "topk", "iou": 0.5}, "no setting 'iou'"),
        ({"name": "nms", "min_score": 25}, "from 0 to 1"),
        ({"name": "nms", "iou": 0}, "postprocess.iou"),
        ({"name": "smooth", "k_period": 0}, "k_period"),
    ],
)
def test_bad_settings_are_named(spec, words):
    with pytest.raises(UserError, match=words):
        build_postprocessor(spec)
