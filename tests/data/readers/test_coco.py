import json

import pytest
from tests.data import made

from nadirlab.data.loading import load_dataset, load_split
from nadirlab.errors import UserError


def document(prefix="", **changes):
    first = {"id": 1, "image_id": 70, "category_id": 9, "bbox": [10, 20, 30, 40], **changes}
    crowd = {"id": 2, "image_id": 70, "category_id": 3, "bbox": [0, 0, 50, 50], "iscrowd": 1}
    other = {"id": 3, "image_id": "5", "category_id": 3, "bbox": ["1", "2", "3.5", "4"]}
    content = {
        "images": [
            {"id": 70, "file_name": f"{prefix}é.jpg", "width": 100, "height": 80},
            {"id": 5, "file_name": f"{prefix}b.jpg"},
        ],
        "categories": [{"id": 9, "name": "ship"}, {"id": 3, "name": "car"}],
        "annotations": [first, crowd, other],
    }
    return "\ufeff" + json.dumps(content, ensure_ascii=False)


@pytest.mark.parametrize(
    ("labels", "images", "prefix"),
    [
        ("annotations/instances_{}2017.json", "{}2017", ""),
        ("{}/_annotations.coco.json", "{}", ""),
        ("{}.json", "images/{}", "C:\\Users\\someone\\pictures\\"),
    ],
)
def test_layouts_id_gaps_and_crowds(tmp_path, labels, images, prefix):
    for split in ("train", "val"):
        made.write(tmp_path / labels.format(split), document(prefix))
        for name in ("é", "b"):
            made.image(tmp_path / images.format(split) / f"{name}.jpg")
    made.write(tmp_path / "notes.json", "[]")
    settings = made.settings("coco", tmp_path)
    split = load_split(settings, "val")
    first, second = split.scenes
    assert made.rows(first, split.classes) == [("ship", 10, 20, 40, 60), ("car", 0, 0, 50, 50)]
    assert made.rows(second, split.classes) == [("car", 1, 2, 4.5, 6)]
    assert first.objects.crowd.tolist() == first.objects.ignored.tolist() == [False, True]
    assert first.path.parent == tmp_path / images.format("val")
    assert (split.image_ids, split.category_ids) == ({70: "é", 5: "b"}, {3: 0, 9: 1})
    assert not load_dataset(settings).problems


def test_one_file_without_images_can_be_scored(tmp_path):
    file = made.write(tmp_path / "truth.json", document())
    assert len(load_split(made.settings("coco", file), "all", images=False).scenes) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (document(bbox=[1, float("nan"), 3, 4]), r"annotation 1 \(id 1\) has the bbox \[1, nan"),
        (document(bbox=[]), "has the bbox"),
        (document(category_id=4), "category_id 4"),
        (document(image_id=8), "no image has the id 8"),
        (document()[:-9], "line 1: broken JSON"),
        (document().replace("file_name", "file"), "file_name"),
        (document().replace('"annotations": [', '"annotations": [7, '), "not in COCO form"),
        (document().replace('"ship"', "null"), "category 9 has an empty name"),
        ("[]", "not a COCO dataset"),
    ],
)
def test_bad_files_are_explained(tmp_path, text, message):
    made.write(tmp_path / "truth.json", text)
    with pytest.raises(UserError, match=message):
        load_split(made.settings("coco", tmp_path), "all", images=False)
