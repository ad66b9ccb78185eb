import os
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nadirlab.data import pixels
from nadirlab.data.augment import Augmentation, Sample
from nadirlab.data.photometric import Photometric
from nadirlab.data.samples import Draw, Samples
from nadirlab.data.windows import PADDING, Tiling
from nadirlab.errors import UserError
from nadirlab.types import Objects, Scene, Window

STRONG = Augmentation(1, 0.5, 0.5, 0.1, (0.015, 0.7, 0.4), 0.5, True)


def painted(channel, box, width=96, height=64):
    image = np.zeros((height, width, 3), np.uint8)
    image[box[1] : box[3], box[0] : box[2], channel] = 255
    return Sample(image, np.array([box], float), np.array([channel]), np.array([False]))


@pytest.fixture
def scenes(tmp_path, monkeypatch):
    monkeypatch.setenv("NADIRLAB_CACHE", str(tmp_path / "cache"))
    made = []
    for i in range(10):
        image = np.random.default_rng(i).integers(0, 256, (100, 128, 3), np.uint8)
        cv2.imwrite(str(tmp_path / f"{i}.png"), image)
        objects = Objects.of([[10, 10, 50, 40]], [int(i == 9)]) if i else Objects.of()
        made.append(Scene(str(i), tmp_path / f"{i}.png", 128, 100, objects, f"digest{i}"))
    return made


@given(st.integers(0, 2**32), st.booleans())
def test_boxes_follow_their_pixels(seed, mosaic):
    parts = [painted(0, (50, 30, 90, 60)), painted(1, (4, 20, 40, 62)), painted(2, (60, 2, 94, 30))]
    parts.append(Sample(np.zeros((96, 50, 3), np.uint8), *(a[:0] for a in parts[0][1:])))
    augment = replace(STRONG, hsv=(0, 0, 0))
    sample = augment(parts if mosaic else parts[:1], 96, np.random.default_rng(seed))
    assert sample.image.shape == (96, 96, 3)
    for channel in range(3):
        ys, xs = np.nonzero(sample.image[..., channel] > 127)
        boxes = sample.boxes[sample.labels == channel]
        if len(xs):
            drawn = [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]
            np.testing.assert_allclose(boxes, [drawn], atol=0.6)
        else:
            assert sample.ignored[sample.labels == channel].all()


@given(st.integers(0, 2**32), st.integers(0, 88), st.integers(0, 88))
def test_a_focused_mosaic_shows_each_windows_object_and_no_padding(seed, x, y):
    parts = [painted(0, (x, y, x + 8, y + 8), height=96)] * 4
    sample = Augmentation(focus=1)(parts, 96, np.random.default_rng(seed))
    assert len(sample.boxes) == 4 and not sample.ignored.any()
    assert (sample.boxes[:, 2:] - sample.boxes[:, :2] >= 7.5).all()
    assert not sample.image[..., 1].any()


def test_no_augmentation_only_pads():
    part = painted(0, (50, 30, 90, 60))
    sample = Augmentation()([part], 96, np.random.default_rng(0))
    assert (sample.image[:64] == part.image).all() and (sample.image[64:] == PADDING).all()
    assert sample.boxes.tolist() == [[50, 30, 90, 60]] and not sample.ignored.any()


def test_all_eight_orientations_occur():
    turn, part = Augmentation(flip=0.5, quarter_turns=True), painted(0, (2, 10, 30, 20))
    seen = {tuple(turn([part], 96, np.random.default_rng(i)).boxes[0]) for i in range(80)}
    assert len(seen) == 8


def test_an_object_mostly_out_of_view_is_ignored():
    move, part = Augmentation(translate=0.4, min_visible=0.5), painted(0, (0, 0, 40, 40))
    samples = [move([part], 96, np.random.default_rng(i)) for i in range(50)]
    shares = np.concatenate([np.prod(s.boxes[:, 2:] - s.boxes[:, :2], 1) / 1600 for s in samples])
    assert (np.concatenate([s.ignored for s in samples]) == (shares <= 0.5)).all()
    assert (shares <= 0.5).any() and (shares > 0.5).any()


def test_a_sample_depends_on_seed_epoch_and_position_alone(scenes):
    def image(seed, epoch, position):
        noise = Photometric({"GaussNoise": {"p": 1}})
        return Samples(scenes, Tiling(64), STRONG, seed, 0, noise)[Draw(epoch, position, 0)].image

    assert (image(0, 1, 2) == image(0, 1, 2)).all()
    for other in [(1, 1, 2), (0, 0, 2), (0, 1, 3)]:
        assert (image(*other) != image(0, 1, 2)).any()


def test_an_epoch_shows_each_window_once_unless_balanced(scenes):
    plain, balanced = (Samples(scenes, Tiling(64), STRONG, 0, balance) for balance in (0, 1))
    assert sorted(plain.order(0)) == list(range(10))
    assert list(plain.order(0)) != list(plain.order(1))
    drawn = np.concatenate([balanced.order(epoch) for epoch in range(100)])
    assert np.mean(drawn == 9) == pytest.approx(8 / 17, abs=0.02)


def test_a_cached_scene_is_not_decoded_again(scenes, monkeypatch):
    cache, window = pixels.PixelCache(Tiling(32, 64, 16)), Window(48, 36, 64, 64)
    decoded = cache.read(scenes[0], window)
    assert cache.fill(scenes, 1) == 10
    monkeypatch.setattr(pixels, "read_image", None)
    assert decoded.shape == (32, 32, 3) and (cache.read(scenes[0], window) == decoded).all()


def test_the_cache_keeps_to_its_limit(scenes):
    for size in (64, 32):
        cache = pixels.PixelCache(Tiling(size, 64, 16))
        assert 0 < cache.fill(scenes, 80e-6) < 10
        assert sum(path.stat().st_size for path in cache.folder.glob("*.rgb")) < 82_000


def test_a_transform_that_would_move_boxes_is_refused():
    with pytest.raises(UserError, match="image-only"):
        Photometric({"Rotate": {}})


def test_albumentations_does_not_look_for_updates():
    script = """
import sys
calls = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        calls.append(event)
        raise OSError
sys.addaudithook(refuse)
from nadirlab.data.photometric import Photometric
Photometric({"Blur": None})
sys.exit(len(calls))
"""
    clean = {k: v for k, v in os.environ.items() if k != "NO_ALBUMENTATIONS_UPDATE"}
    assert subprocess.run([sys.executable, "-c", script], env=clean).returncode == 0


@given(st.integers(0, 2**32), st.integers(0, 88), st.integers(0, 88))
def test_a_crop_shows_its_windows_object_at_full_size(seed, x, y):
    part = painted(0, (x, y, x + 8, y + 8), height=96)
    sample = Augmentation()([part], 32, np.random.default_rng(seed))
    ys, xs = np.nonzero(sample.image[..., 0] > 127)
    assert sample.image.shape == (32, 32, 3) and not sample.image[..., 1].any()
    np.testing.assert_allclose(sample.boxes[:, 2:] - sample.boxes[:, :2], 8)
    np.testing.assert_allclose(sample.boxes[0, :2], [xs.min(), ys.min()], atol=0.6)


@pytest.mark.parametrize(("size", "cropped"), [(128, 128), (416, 256), (640, 320)])
def test_samples_are_cropped_until_the_mosaics_close(scenes, size, cropped):
    samples = Samples(scenes, Tiling(size), replace(STRONG, mosaic=0.5, crop=0.5), 0)
    for mosaic, side in ((True, cropped), (False, size)):
        assert {samples[Draw(0, i, i, mosaic)].image.shape for i in range(10)} == {(side, side, 3)}
