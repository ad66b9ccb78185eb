import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from tests.metrics.literal import CLASSES, coco_ap, guesses, pascal_ap, scenes

from nadirlab.data.loading import load_split
from nadirlab.errors import UserError
from nadirlab.metrics.bootstrap import resampled
from nadirlab.metrics.matching import match
from nadirlab.metrics.mistakes import find_mistakes
from nadirlab.metrics.protocols import PROTOCOLS
from nadirlab.metrics.scoring import score
from nadirlab.types import METRICS, Detections, Objects

THRESHOLDS = np.linspace(0.5, 0.95, 10)


def row_of_boxes(count):
    return [(20 * i, 0, 20 * i + 10, 10) for i in range(count)]


@pytest.mark.parametrize("protocol", ["voc", "voc07"])
@pytest.mark.parametrize("seed", range(6))
def test_pascal_protocols_follow_the_rules(seed, protocol):
    truth, found = scenes(seed)
    scores = score(truth, found, CLASSES, protocol)
    assert list(scores.per_class) == ["a", "b", "c"]
    for label, values in enumerate(scores.per_class.values()):
        ap = [pascal_ap(truth, found, label, t, protocol == "voc07") for t in THRESHOLDS]
        assert (values["map50"], values["map50_95"]) == pytest.approx((ap[0], np.mean(ap)))


@pytest.mark.parametrize("seed", range(4))
def test_coco_follows_the_rules_at_every_size(seed):
    truth, found = scenes(seed, crowds=True)
    scores = score(truth, found, CLASSES, "coco")
    ours = {"all": vars(scores), **scores.by_size}
    ranges = {"all": (), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2,)}
    for name, limits in ranges.items():
        ap = [[coco_ap(truth, found, c, t, *limits) for c in range(3)] for t in THRESHOLDS]
        assert ours[name]["map50"] == pytest.approx(np.nanmean(ap[0]))
        assert ours[name]["map50_95"] == pytest.approx(np.nanmean(ap))


@pytest.mark.parametrize("seed", range(3))
def test_dota_follows_the_official_rules_on_real_scenes(real_data, seed):
    settings = {"_target_": "nadirlab.data.readers.dota.read", "root": real_data / "DOTA"}
    split = load_split(settings, "all", images=False)
    official = []  # read apart from the product's reader, and never clipped
    for scene in split.scenes:
        [file] = (real_data / "DOTA").glob(f"*/labelTxt/{scene.name}.txt")
        lines = [cells for line in file.read_text().splitlines() if len(cells := line.split()) > 8]
        points = np.array([cells[:8] for cells in lines], float).reshape(-1, 4, 2).astype(int)
        boxes = np.hstack([points.min(1), points.max(1)])
        labels = [split.classes.index(cells[8]) for cells in lines]
        official.append(
            Objects.of(boxes, labels, [cells[9:] not in ([], ["0"]) for cells in lines])
        )
    assert sum(objects.ignored.sum() for objects in official) == 6
    rng = np.random.default_rng(seed)
    found = [guesses(objects, rng, 15) for objects in official]
    scores = score([scene.objects for scene in split.scenes], found, split.classes, "dota")
    expected = {n: pascal_ap(official, found, split.classes.index(n)) for n in scores.per_class}
    assert {n: v["map50"] for n, v in scores.per_class.items()} == pytest.approx(
        expected, abs=1e-12
    )
    assert 0.1 < scores.map50 < 0.9


def test_an_iou_of_exactly_one_half_passes_only_under_coco():
    def ap(protocol, truth, box):
        return score([Objects.of(truth, [0])], [Detections.of(box, [1], [0])], "a", protocol).map50

    assert ap("coco", (0, 0, 10, 10), (0, 0, 10, 5)) == 1
    assert ap("voc", (0, 0, 9, 9), (0, 0, 9, 4)) == 0
    assert ap("voc", (0, 0, 9, 9), (0, 0, 9, 4.1)) == 1
    assert ap("voc07", (0, 0, 9, 9.9), (0, 0, 9, 4.1)) == 0
    assert ap("dota", (0, 0, 9, 9.9), (0, 0, 9, 4.1)) == 1


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_dense_scene_has_no_cap(protocol):
    boxes = row_of_boxes(5000)
    found = Detections.of(boxes, np.linspace(1, 0.1, 5000), [0] * 5000)
    scores = score([Objects.of(boxes, [0] * 5000)], [found], CLASSES, protocol)
    assert [getattr(scores, name) for name in METRICS] == [1, 1, 1, 1]
    assert list(scores.by_size) == ["small"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_detections_in_a_crowd_or_on_an_ignored_object_do_not_count(protocol):
    boxes = np.array([[0.0, 0, 10, 10], [50, 0, 60, 10], [0, 0, 45, 99]])
    truth = Objects(boxes, np.zeros(3, int), np.array([0, 1, 1], bool), np.array([0, 0, 1], bool))
    found = Detections.of(
        [[20, 50, 30, 60], [20, 70, 30, 80], [50, 0, 60, 10], [0, 0, 10, 9]], [4, 3, 2, 1], [0] * 4
    )
    scores = score([truth], [found], "a", protocol)
    assert (scores.map50, scores.precision, scores.recall) == (1, 1, 1)


def test_no_detections_or_no_objects_score_zero():
    truth, found = scenes(0)
    for pair in (truth, [Detections.of()] * 8), ([Objects.of()] * 8, found), ([], []):
        scores = score(*pair, CLASSES, "coco")
        assert [getattr(scores, name) for name in METRICS] == [0, 0, 0, 0]


@pytest.mark.parametrize("seed", range(3))
def test_precision_and_recall_are_at_the_floor_of_best_mean_f1(seed):
    truth, found = scenes(seed, ties=True)
    matches = match(truth, found, 3, PROTOCOLS["coco"])
    options = []
    for floor in np.unique(Detections.join(found).scores)[::-1]:
        pairs = []
        for part in matches:
            kept = part.outcomes_at_50()[part.scores >= floor].tolist()
            hits, misses = kept.count(1), kept.count(0)
            pairs.append((hits / max(hits + misses, 1), hits / part.counted[0].sum()))
        f1 = np.mean([2 * p * r / (p + r) if p + r else 0 for p, r in pairs])
        options.append((f1, *np.mean(pairs, axis=0)))
    scores = score(truth, found, CLASSES, "coco")
    assert (scores.precision, scores.recall) == pytest.approx(max(options)[1:])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_order_of_scenes_plays_no_part_even_with_ties(protocol):
    truth, found = scenes(1, count=20, ties=True)
    expected = score(truth, found, CLASSES, protocol)
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(20)
        shuffled = [truth[i] for i in order], [found[i] for i in order]
        assert score(*shuffled, CLASSES, protocol) == expected


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("protocol", ["coco", "voc", "dota"])
def test_a_resample_scores_like_its_scenes_listed_again(protocol, metric):
    truth, found = scenes(2, crowds=True, ties=protocol == "coco")
    weights = np.vstack([np.random.default_rng(0).multinomial(8, [1 / 8] * 8, 6), np.eye(8)[:2]])
    values = resampled(truth, found, CLASSES, protocol, metric, weights.astype(int))
    for row, value in zip(weights.astype(int), values, strict=True):
        picks = np.repeat(range(8), row)
        scores = score([truth[i] for i in picks], [found[i] for i in picks], CLASSES, protocol)
        expected = getattr(scores, metric) if scores.per_class else np.nan
        assert value == pytest.approx(expected, nan_ok=True)


def test_mistakes_worked_out_by_hand():
    boxes = row_of_boxes(6)
    truth = [Objects.of(), Objects.of(boxes[:5], [0, 0, 1, 1, 1], [0, 0, 0, 0, 1])]
    found = [
        Detections.of(boxes[:2], [0.9, 0.1], [1, 1]),  # a stray, and one below the floor
        Detections.of(
            [boxes[i] for i in (0, 0, 1, 2, 4)], [0.9, 0.8, 0.9, 0.5, 0.9], [0, 0, 1, 1, 1]
        ),
    ]
    coco = PROTOCOLS["coco"]
    mistakes = find_mistakes(truth, found, match(truth, found, 2, coco), coco)
    assert mistakes.min_score == 0.5
    assert mistakes.confusion.tolist() == [[1, 1, 0], [0, 1, 1], [1, 1, 0]]
    assert mistakes.missed[1].boxes[:, 0].tolist() == [20, 60]
    assert [part.scores.tolist() for part in mistakes.false] == [[0.9], [0.8, 0.9]]


def test_mismatched_arguments_are_refused():
    truth, found = scenes(0)
    with pytest.raises(UserError, match="coco, voc, voc07, dota"):
        score(truth, found, CLASSES, "pascal")
    with pytest.raises(ValueError, match="8 scenes"):
        score(truth, found[1:], CLASSES, "coco")
    with pytest.raises(ValueError, match="4 classes"):
        score(truth, [replace(part, labels=part.labels + 4) for part in found], CLASSES, "coco")


def test_scoring_needs_no_torch():
    code = "import sys, nadirlab.cli.score, nadirlab.metrics.bootstrap\n"
    code += "sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
