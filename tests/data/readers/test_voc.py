import pytest
from tests.data import made

from nadirlab.data.loading import load_dataset, load_split
from nadirlab.errors import UserError

CAR = ("car", 10, 20, 40, 50)


def everything(root):
    split = load_split(made.settings("voc", root), "all")
    return {scene.name: made.rows(scene, split.classes) for scene in split.scenes}


def test_files_as_people_save_them(tmp_path):
    made.image(tmp_path / "a.v2.JPG", mode="L")
    made.write(tmp_path / "a.v2.XML", "\ufeff" + made.xml(CAR, (" Car ", "1.5", 2, 9, 9), CAR))
    made.image(tmp_path / "cafe\u0301 机场.png", mode="RGBA")
    made.write(tmp_path / "caf\u00e9 机场.xml", made.xml(("飞机", 1, 2, 3, 4), size=(0, 0)))
    made.write(tmp_path / "classes.txt", "unused")
    made.write(tmp_path / "._a.v2.JPG", "a resource fork")
    assert everything(tmp_path) == {
        "a.v2": [CAR, ("car", 1.5, 2, 9, 9), CAR],
        "café 机场": [("飞机", 1, 2, 3, 4)],
    }


def test_devkit_layout_with_trainval_and_difficult_objects(tmp_path):
    root = tmp_path / "VOCdevkit" / "VOC2007"
    for name in "abcd":
        made.image(root / "JPEGImages" / f"{name}.jpg")
        made.image(root / "SegmentationClass" / f"{name}.png")
        text = made.xml(CAR, CAR).replace("<name>", "<difficult>1</difficult><name>", 1)
        made.write(root / "Annotations" / f"{name}.xml", text)
    made.lists(root / "ImageSets" / "Main", trainval="abc", val="c", test="d")
    splits = load_dataset(made.settings("voc", tmp_path)).splits
    assert [made.names(scenes) for scenes in splits.values()] == [["a", "b"], ["c"], ["d"]]
    assert splits["test"][0].objects.ignored.tolist() == [True, False]


def test_a_repeated_stem_keeps_to_its_own_folder(tmp_path):
    for folder, x in (("north", 1), ("south", 2), ("west", None)):
        made.image(tmp_path / folder / "1.jpg")
        if x:
            made.write(tmp_path / folder / "1.xml", made.xml(("car", x, 2, 9, 9)))
    assert everything(tmp_path) == {
        "north_1": [("car", 1, 2, 9, 9)],
        "south_1": [("car", 2, 2, 9, 9)],
    }


def test_split_folders(tmp_path):
    for folder in ("train", "valid", "test"):
        made.write(made.image(tmp_path / folder / "1.jpg").with_suffix(".xml"), made.xml(CAR))
    splits = load_dataset(made.settings("voc", tmp_path)).splits
    assert [scenes[0].path.parent.name for scenes in splits.values()] == ["train", "valid", "test"]


@pytest.mark.parametrize(
    "text",
    [
        made.xml(CAR, ("car", "NaN", 2, 3, 4)),
        made.xml(CAR, ("car", "", 2, 3, 4)),
        made.xml(CAR, ("", 1, 2, 3, 4)),
        made.xml(CAR, ("R&D", 1, 2, 3, 4)),
        "<annotation>\n<!-- <object> -->\n<object><name>car</name></object></annotation>",
    ],
)
def test_a_broken_file_is_named_with_its_line(tmp_path, text):
    made.write(made.image(tmp_path / "a.jpg").with_suffix(".xml"), text)
    with pytest.raises(UserError, match=r"a\.xml, line 3: "):
        everything(tmp_path)


def test_batches_with_their_own_image_and_label_folders(tmp_path):
    for batch, x in (("may", 1), ("june", 2)):
        made.image(tmp_path / batch / "images" / "1.jpg")
        made.write(tmp_path / batch / "Annotation" / "xml" / "1.xml", made.xml(("car", x, 2, 9, 9)))
    found = everything(tmp_path)
    assert (found["may_images_1"][0][1], found["june_images_1"][0][1]) == (1, 2)
