import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.data import made

from nadirlab.data.images import Facts, read_image
from nadirlab.data.listing import Labels
from nadirlab.data.loading import load_split
from nadirlab.data.repairs import repair


def test_each_repair_is_made_and_counted_with_the_image_s_own_size(tmp_path):
    boxes = (90, 70, 130, 90), (5, 5, 5, 9), (200, 0, 210, 9), (40, 50, 10, 20)
    text = made.xml(*(("car", *box) for box in boxes), size=(800, 800))
    made.write(made.image(tmp_path / "a.jpg").with_suffix(".xml"), text)
    split = load_split(made.settings("voc", tmp_path), "all")
    assert split.scenes[0].objects.boxes.tolist() == [[90, 70, 100, 80], [10, 20, 40, 50]]
    messages = {problem.kind: problem.message for problem in split.problems}
    assert messages.keys() == {"size", "reversed", "clipped", "dropped"}
    assert messages["dropped"].startswith("2 boxes (line 3, 4)")


@pytest.mark.parametrize("orientation", range(5, 9))
def test_boxes_drawn_before_an_exif_turn_follow_the_pixels(tmp_path, orientation):
    pixels = np.zeros((80, 100, 3), np.uint8)
    pixels[20:50, 10:30] = 255
    PIL.Image.fromarray(pixels).save(tmp_path / "a.png", exif=made.exif(orientation))
    made.write(tmp_path / "a.xml", made.xml(("car", 10, 20, 30, 50), size=(100, 80)))
    (scene,) = load_split(made.settings("voc", tmp_path), "all").scenes
    ys, xs = np.nonzero(read_image(scene.path)[..., 0])
    assert scene.objects.boxes.tolist() == [[xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]]


@given(st.lists(st.lists(st.tuples(*[st.integers(-5, 15)] * 4), max_size=5), max_size=5))
def test_one_pass_equals_repairing_box_by_box(scenes):
    written = [Labels() for _ in scenes]
    for labels, boxes in zip(written, scenes, strict=True):
        for box in boxes:
            labels.add("car", box)
    facts = [Facts(6 + i, 10) for i in range(len(scenes))]
    repaired, _ = repair(written, facts, [""] * len(scenes), {"car": 0})
    for objects, boxes, image in zip(repaired, scenes, facts, strict=True):
        expected = []
        for x0, y0, x1, y1 in boxes:
            left, right = sorted(min(max(x, 0), image.width) for x in (x0, x1))
            top, bottom = sorted(min(max(y, 0), image.height) for y in (y0, y1))
            expected += [[left, top, right, bottom]] * (left < right and top < bottom)
        assert objects.boxes.tolist() == expected
