from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nadirlab.boxes import shift, sizes
from nadirlab.data.loading import load_split
from nadirlab.data.windows import Tiling, objects_in
from nadirlab.postprocess.merge import merge_windows
from nadirlab.types import Detections, Objects, Window

PAIR = [Window(0, 0, 1024, 1024), Window(824, 0, 1024, 1024)]


def merged(left, right):
    """Rows of xmin, xmax, score in two windows that share x from 824 to 1024."""
    found = [
        Detections.of(
            [(x0, 100, x1, 160) for x0, x1, _ in rows], [row[2] for row in rows], [0] * len(rows)
        )
        for rows in (left, right)
    ]
    result = merge_windows(PAIR, found, 1848, 1024)
    return [(box[0], box[2], s) for box, s in zip(result.boxes, result.scores, strict=True)]


def perfect(objects, width, height, tiling, fragments=True, rng=None):
    """Merge what a detector sees that reports each window's share of every object."""
    windows, found = tiling.windows(width, height), []
    for window in windows:
        seen = objects_in(replace(objects, ignored=objects.crowd), window)
        seen = seen if fragments else seen[~seen.ignored]
        scores = np.ones(len(seen)) if rng is None else rng.uniform(0.3, 1, len(seen))
        found.append(Detections(shift(seen.boxes, window.x, window.y), scores, seen.labels))
    return merge_windows(windows, found, width, height)


def rows(part):
    return sorted(map(tuple, np.column_stack([part.labels, part.boxes]).round(4).tolist()))


def test_an_object_in_the_overlap_is_kept_once():
    assert merged([(900, 950, 0.7)], [(902, 951, 0.9)]) == [(902, 951, 0.9)]


def test_the_uncut_view_wins_even_with_a_lower_score():
    assert merged([(980, 1024, 0.9)], [(980, 1040, 0.6)]) == [(980, 1040, 0.6)]
    assert merged([(980, 1016, 0.9)], [(980, 1040, 0.6)]) == [(980, 1040, 0.6)]


def test_an_object_larger_than_the_overlap_is_joined():
    assert merged([(500, 1022, 0.8)], [(825, 1400, 0.7)]) == [(500, 1400, 0.8)]


def test_an_object_that_both_windows_think_cut_is_not_lost():
    assert merged([(840, 1024, 0.8)], [(824, 1008, 0.7)]) == [(824, 1024, 0.8)]


def test_a_fragment_yields_to_the_window_that_saw_all_of_it():
    assert merged([(1010, 1024, 0.8)], []) == []


def test_what_only_one_window_found_uncut_is_kept():
    assert merged([(900, 950, 0.8)], []) == [(900, 950, 0.8)]


def test_detections_of_one_window_are_never_compared():
    twins = [(100, 150, 0.9), (100, 150, 0.8), (900, 950, 0.7), (900, 950, 0.6)]
    assert merged(twins, []) == twins


def test_true_neighbours_stay_two():
    left, right = [(900, 950, 0.9), (910, 960, 0.4)], [(900, 950, 0.4), (910, 960, 0.8)]
    assert merged(left, right) == [(900, 950, 0.9), (910, 960, 0.8)]
    assert merged([(700, 1000, 0.9)], [(845, 1150, 0.8)]) == [(700, 1000, 0.9), (845, 1150, 0.8)]


def test_a_weak_duplicate_does_not_take_the_link():
    left, right = [(900, 950, 0.9), (903, 953, 0.03)], [(903, 953, 0.8), (900, 950, 0.02)]
    assert [score for *_, score in merged(left, right)] == [0.9, 0.03]


def test_classes_are_kept_apart():
    found = [Detections.of([900, 100, 950, 160], [0.9], [label]) for label in (0, 1)]
    assert len(merge_windows(PAIR, found, 1848, 1024)) == 2


@pytest.mark.parametrize("overlap", [0, 30, 200])
def test_an_object_over_many_windows_is_joined(overlap):
    objects = Objects.of([[50, 70, 900, 800], [230, 0, 280, 1000]], [0, 1])
    assert rows(perfect(objects, 1000, 1000, Tiling(256, 256, overlap))) == rows(objects)


@given(
    st.integers(0, 2**32), st.integers(100, 900), st.integers(100, 900), st.integers(40, 150),
    st.sampled_from([20, 38, 300]),
)  # fmt: skip
def test_a_perfect_detector_finds_each_object_once(seed, width, height, overlap, largest):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, (width - 5, height - 5), (150 if largest < 300 else 15, 2))
    ends = np.minimum(corners + rng.uniform(4, largest, corners.shape), (width, height))
    objects = Objects.of(np.hstack([corners, ends]), rng.integers(2, size=len(corners)))
    assert rows(perfect(objects, width, height, Tiling(256, 256, overlap))) == rows(objects)


@pytest.mark.parametrize("fragments", [True, False])
@pytest.mark.parametrize(("window", "overlap"), [(1024, 200), (1024, 512), (640, 200), (512, 128)])
def test_real_dota_objects_are_found_exactly_once(real_data, window, overlap, fragments):
    settings = {"_target_": "nadirlab.data.readers.dota.read", "root": real_data / "DOTA"}
    scenes = load_split(settings, "all", images=False).scenes
    assert sum(len(scene.objects) for scene in scenes) == 660
    tiling = Tiling(32, window, overlap)
    for scene in scenes:
        objects, size = scene.objects, (scene.width, scene.height)
        frames = np.array([(x, y, x + w, y + h) for x, y, w, h in tiling.windows(*size)])
        whole = ((frames - objects.boxes[:, None]) * (-1, -1, 1, 1) >= 0).all(2).any(1)
        if window < 1024:
            # A stated limit: P0706's slanted, parallel piers then span seams and can be confused.
            whole &= sizes(objects.boxes).max(axis=1) <= overlap
        # An outline that leaves the image has a smaller box once it is clipped.
        expected = objects_in(objects, Window(0, 0, *size))
        for rng in (None, np.random.default_rng(0)):
            found = perfect(objects, *size, tiling, fragments, rng)
            times = Counter(rows(found))
            assert [times[row] for row in rows(expected[whole])] == [1] * whole.sum()
            assert window < 1024 or len(found) <= len(objects)
        if scene.name == "P0706" and window == 1024:
            assert len(found) == whole.sum() == 536
