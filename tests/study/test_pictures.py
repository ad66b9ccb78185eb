import numpy as np
import PIL.Image
import pytest
import torch

from nadirlab.data.images import read_image
from nadirlab.data.windows import Tiling
from nadirlab.models.build import build_detector
from nadirlab.models.detector import Detector
from nadirlab.postprocess import build_postprocessor
from nadirlab.study.gallery import Gallery
from nadirlab.study.pictures import SIDE, choose_examples, draw_examples
from nadirlab.types import Objects, Scene

RULES = {name: build_postprocessor({"name": name}) for name in ("nms", "smooth")}


class SpotFinder(Detector):
    """Finds the one white square, and its only feature is brightness."""

    forward = loss = None

    def __init__(self):
        super().__init__("n", 1)
        self.unused = torch.nn.Parameter(torch.zeros(1))

    def features(self, images):
        return [torch.nn.functional.avg_pool2d((images > 0.9).float(), 8)]

    def predict(self, images):
        ys, xs = torch.where(images[0, 0] > 0.9)
        box = torch.stack([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]).float()
        return box[None, None], torch.ones(1, 1, 1)


@pytest.fixture
def scene(tmp_path):
    image = np.zeros((440, 880, 3), np.uint8)
    image[200:360, 640:800] = 255
    PIL.Image.fromarray(image).save(tmp_path / "a.png")
    return Scene("a", tmp_path / "a.png", 880, 440, Objects.of([[640, 200, 800, 360]], [0]))


@pytest.mark.parametrize(
    ("tiling", "box"),
    [(Tiling(352), (320, 100, 400, 180)), (Tiling(352, 440, 0), (200, 200, 360, 360))],
)
def test_every_picture_puts_the_object_where_it_is(scene, tmp_path, tiling, box):
    draw_examples(SpotFinder(), [scene], ["spot"], tiling, RULES, tmp_path)
    gallery, (x0, y0, x1, y1) = Gallery(tmp_path), box
    centre = (y0 + y1) // 2, (x0 + x1) // 2
    for path in (gallery.labels(0), gallery.detections(0, "nms")):
        picture = read_image(path).astype(int)
        assert picture.shape[1] == SIDE
        left_edge = picture[centre[0], x0 - 1 : x0 + 2]
        assert (left_edge[:, 0] - left_edge[:, 2]).max() > 40  # yellow, on black and white
    heat = read_image(gallery.features(0)).astype(int)
    ys, xs = np.nonzero(heat[..., 0] - heat[..., 2] > 30)
    assert (ys.mean(), xs.mean()) == pytest.approx(centre, abs=4)
    regions = read_image(gallery.regions(0, "smooth"))
    ys, xs = np.nonzero(regions[y0 + 5 : y1 - 5, x0 + 5 : x1 - 5].max(2) < 100)  # the cross
    assert (ys.mean() + y0 + 5, xs.mean() + x0 + 5) == pytest.approx(centre, abs=2)
    assert not gallery.regions(0, "nms").exists()


@pytest.mark.parametrize("family", ["yolov5", "yolov10"])
def test_an_untrained_detector_that_finds_nothing_is_drawn(scene, tmp_path, family):
    spec = {"family": family, "scale": "n", "weights": None, "modules": {}}
    rules = {"smooth": build_postprocessor({"name": "smooth", "min_score": 0.99})}
    draw_examples(build_detector(spec, 1).fused(), [scene], ["spot"], Tiling(64), rules, tmp_path)
    assert Gallery(tmp_path).scenes() == ["a"]
    assert [read_image(p).shape for p in tmp_path.glob("*.jpg")] == [(SIDE // 2, SIDE, 3)] * 4


def test_examples_run_from_sparse_to_dense_in_any_order(tmp_path):
    scenes = [
        Scene(str(n), tmp_path, 9, 9, Objects.of([[0, 0, 1, 1]] * n, [0] * n)) for n in range(10)
    ]
    for ordered in (scenes, scenes[::-1]):
        assert [scene.name for scene in choose_examples(ordered)] == ["3", "6", "9"]
