import threading
import weakref

import numpy as np
import PIL.Image
import pytest
from tests.inference.planted import BOXES, Spotter, picture

from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.inference import scenes as module
from nadirlab.inference.scenes import ImageSource, detect_scenes, detect_sources
from nadirlab.postprocess.topk import TopK
from nadirlab.types import Objects, Scene


@pytest.mark.parametrize(
    "tiling", [Tiling(128, 128, 32), Tiling(64, 128, 32), Tiling(320, 320, 32), Tiling(608)]
)
def test_boxes_come_back_whole_in_the_scenes_pixels(tiling):
    [[found]] = detect_sources(Spotter(), [ImageSource(picture())], tiling, [TopK()])
    np.testing.assert_allclose(sorted(found.boxes.tolist()), sorted(BOXES), atol=0.6)


def test_one_pass_and_one_decoding_serve_every_postprocessor(tmp_path, monkeypatch):
    scenes = []
    for i, (width, height) in enumerate([(300, 200), (50, 50), (50, 50), (300, 200)]):
        PIL.Image.fromarray(picture([[i, 0, 20, 20]], width, height)).save(tmp_path / f"{i}.png")
        scenes.append(Scene(str(i), tmp_path / f"{i}.png", width, height, Objects.of()))
    reads, read = [], module.read_image
    monkeypatch.setattr(
        module, "read_image", lambda path: reads.append(threading.current_thread()) or read(path)
    )
    network = Spotter()
    found = list(detect_scenes(network, scenes, Tiling(128, 128, 32), [TopK(), TopK(0.95)], 4))
    assert [low.boxes.tolist() for low, _ in found] == [[[i, 0, 20, 20]] for i in range(4)]
    assert [len(high) for _, high in found] == [0] * 4
    assert network.batches == [4, 4, 4, 2]
    assert len(reads) == 4
    assert threading.current_thread() not in reads


def test_decoded_scenes_are_let_go():
    alive, most = [], 0

    def sources():
        for _ in range(40):
            image = picture([], 64, 64)
            alive.append(weakref.ref(image))
            yield ImageSource(image)

    for done, _ in enumerate(detect_sources(Spotter(), sources(), Tiling(64), [TopK()], 4)):
        most = max(most, sum(image() is not None for image in list(alive)))
        assert len(alive) - done <= 9
    assert most <= 2


def test_skipped_windows_never_reach_the_network():
    class Blank(ImageSource):
        def read(self, window):
            return None

    network, sources = Spotter(), [Blank(picture()), ImageSource(picture()), Blank(picture())]
    found = detect_sources(network, sources, Tiling(128, 128, 32), [TopK()], 6)
    assert [len(part) for [part] in found] == [0, 4, 0]
    assert network.batches == [6]
    assert list(detect_sources(network, [], Tiling(64), [TopK()])) == []


def test_a_fault_in_the_reader_reaches_the_caller(tmp_path):
    scene = Scene("gone", tmp_path / "gone.png", 9, 9, Objects.of())
    with pytest.raises(UserError, match=r"gone\.png"):
        list(detect_scenes(Spotter(), [scene], Tiling(64), [TopK()]))
