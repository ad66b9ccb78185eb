import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import MultiPoint, Polygon, box

from nadirlab.data.windows import PADDING, Tiling, crop, objects_in, pad, rescale
from nadirlab.errors import UserError
from nadirlab.types import Objects, Window

sides, seeds = st.integers(1, 700), st.integers(0, 2**32)


def oriented(polygon):
    plain = Objects.of([*polygon.min(0), *polygon.max(0)], [0])
    return Objects(plain.boxes, plain.labels, plain.ignored, plain.crowd, polygon[None])


def test_dota_windows_step_by_824_and_the_last_moves_back():
    windows = Tiling(1024, 1024, 200).windows(2304, 1792)
    assert [w[:2] for w in windows] == [(x, y) for y in (0, 768) for x in (0, 824, 1280)]
    assert Tiling(1024, 1024, 200).windows(1848, 700) == [(0, 0, 1024, 700), (824, 0, 1024, 700)]


@given(sides, sides, st.integers(32, 300), st.floats(0, 0.8))
def test_windows_lie_inside_cover_and_overlap(width, height, side, share):
    overlap = int(side * share)
    windows = Tiling(64, side, overlap).windows(width, height)
    assert len(set(windows)) == len(windows)
    covered = np.zeros((height, width), bool)
    for window in windows:
        assert crop(covered, window).shape == (min(side, height), min(side, width))
        crop(covered, window)[:] = True
    assert covered.all()
    for starts in ({w.x for w in windows}, {w.y for w in windows}):
        assert (np.diff(sorted(starts)) <= side - overlap).all()


@given(sides, sides, st.sampled_from([None, 50, 256, 1024]))
def test_every_window_fits_the_network_once_scaled(width, height, side):
    tiling = Tiling(96, side, 10)
    window = tiling.windows(width, height)[-1]
    pixels = rescale(
        np.zeros((window.height, window.width, 3), np.uint8), tiling.scale(width, height)
    )
    square = pad(pixels, 96)
    assert square.shape == (96, 96, 3)
    assert np.count_nonzero(square != PADDING) == pixels.size
    assert side or max(pixels.shape[:2]) == 96


@given(seeds)
def test_clipped_boxes_agree_with_shapely(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 200, (30, 2))
    objects = Objects.of(np.hstack([corners, corners + rng.uniform(1, 90, (30, 2))]), range(30))
    seen = objects_in(objects, Window(50, 60, 100, 80))
    parts = [box(*one) & box(50, 60, 150, 140) for one in objects.boxes]
    assert seen.labels.tolist() == [i for i, part in enumerate(parts) if part.area > 0]
    for clipped, i, ignored in zip(seen.boxes, seen.labels, seen.ignored, strict=True):
        assert clipped + np.array([50, 60] * 2) == pytest.approx(parts[i].bounds)
        assert ignored == (parts[i].area / box(*objects.boxes[i]).area <= 0.7)


@given(seeds)
def test_clipped_polygons_agree_with_shapely(seed):
    rng = np.random.default_rng(seed)
    for _ in range(10):
        angles = np.arange(4) * np.pi / 2 + rng.uniform(0, 1.5, 4)  # simple, and at times concave
        spokes = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(2, 70, (4, 1))
        polygon = rng.uniform(-30, 130, 2) + spokes
        part = Polygon(polygon) & box(0, 0, 100, 100)
        seen = objects_in(oriented(polygon), Window(0, 0, 100, 100))
        assert len(seen) == (part.area > 0)
        if len(seen):
            assert seen.ignored[0] == (part.area / Polygon(polygon).area <= 0.7)
            if MultiPoint(polygon).convex_hull.equals(Polygon(polygon)):
                assert seen.boxes[0] == pytest.approx(part.bounds)
            assert box(*seen.boxes[0]).buffer(1e-6).contains(part)


def test_exactly_70_percent_is_ignored_and_difficult_stays_so():
    objects = Objects.of([[30, 0, 130, 9], [29, 0, 129, 9], [5, 5, 9, 9]], [0] * 3, [0, 0, 1])
    assert objects_in(objects, Window(0, 0, 100, 100)).ignored.tolist() == [True, False, True]


@pytest.mark.parametrize(
    "settings", [(100,), (64, 200, 200), (64, 200, -1), (64, 0, 0), (64, "big", 0), (64, 99.5, 9)]
)
def test_bad_tilings_are_refused(settings):
    with pytest.raises(UserError):
        Tiling(*settings)
