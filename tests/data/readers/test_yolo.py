import pytest
from tests.data import made

from nadirlab.data.loading import load_dataset, load_split
from nadirlab.errors import UserError

LINE = "1 0.25 0.5 0.1 0.25\n"
BOX = (20, 30, 30, 50)


def fill(root, pattern="{kind}/{split}", splits=("train", "val")):
    for split in splits:
        for name in "ab":
            made.image(root / pattern.format(kind="images", split=split) / f"{name}.JPG")
            made.write(root / pattern.format(kind="labels", split=split) / f"{name}.txt", LINE)
        made.write(root / pattern.format(kind="labels", split=split) / "classes.txt", "car\nno\n")
    return root


@pytest.mark.parametrize(
    ("pattern", "description"),
    [
        (
            "{kind}/{split}",
            "path: /home/someone/sets/x\ntrain: images/train\nval: images/val\ntest:",
        ),
        ("{kind}/{split}", "train: D:\\sets\\x\\images\\train\nval: D:\\sets\\x\\images\\val\\"),
        ("{kind}/{split}", "path: ../datasets/x\ntrain: [images/train]\nval: ./images/val/"),
        ("{split}/{kind}", "train: ../train/images\nval: ../val/images\ntest: ../test/images"),
        ("{split}/{kind}", "train: train\nval: val"),
        ("{split}", "train: /content/train\nval: /content/val"),
        ("{kind}/{split}", "train: train.txt\nval: /elsewhere/val.txt"),
        ("{kind}/{split}", "nc: 2"),
        ("{kind}/{split}", None),
        ("{split}/{kind}", None),
    ],
)
def test_layouts_and_other_people_s_paths(tmp_path, pattern, description):
    root = fill(tmp_path / "mine", pattern)
    if description:
        made.write(root / "set.yaml", f"\ufeff{description}\nnames:\n  1: no\n  0: car\n")
    if description and "train.txt" in description:
        made.lists(root, train=["./images/train/a.JPG", "/x/images/train/b.JPG"])
        made.lists(root, val=["C:\\x\\images\\val\\a.JPG", "images/val/b.JPG"])
    dataset = load_dataset(made.settings("yolo", root))
    assert [len(scenes) for scenes in dataset.splits.values()] == [1, 1, 2]
    assert all("val" in scene.path.relative_to(root).parts for scene in dataset.splits["test"])
    assert made.rows(dataset.splits["test"][0], dataset.classes) == [("no", *BOX)]
    assert {problem.kind for problem in dataset.problems} <= {"empty list"}


@pytest.mark.parametrize("written", ["../other/images", "{other}/images"])
def test_a_path_that_exists_beats_a_namesake_beside_the_yaml(tmp_path, written):
    fill(tmp_path, "{split}/{kind}", ("mine", "other"))
    val = written.format(other=tmp_path / "other")
    made.write(tmp_path / "mine/d.yaml", f"train: images\nval: {val}\nnames: [a, b]")
    dataset = load_dataset(made.settings("yolo", tmp_path / "mine"))
    assert {scene.path.parent for scene in dataset.splits["test"]} == {tmp_path / "other/images"}
    assert [problem.kind for problem in dataset.problems] == ["elsewhere"]


def test_segments_confidences_and_upright_coordinates(tmp_path):
    made.image(fill(tmp_path) / "images/val/a.JPG", 80, 100, exif=made.exif(6))
    text = "\ufeff1.0 0.25 0.5 0.1 0.25 0.93\r\n0\t.2 .375 .3 .4 .25 .625\r\n"
    made.write(tmp_path / "labels/val/a.txt", text)
    split = load_split(made.settings("yolo", tmp_path), "val")
    assert made.rows(split.scenes[0], split.classes) == [("no", *BOX), ("car", *BOX)]


def test_an_image_without_a_file_is_background_but_a_test_set_without_any_is_not(tmp_path):
    made.image(fill(tmp_path) / "images/val/c.jpg")
    made.image(tmp_path / "images/test/d.jpg")
    settings = made.settings("yolo", tmp_path)
    dataset = load_dataset(settings)
    assert [len(scene.objects) for scene in dataset.splits["test"]] == [1, 1, 0]
    assert [problem.kind for problem in dataset.problems] == ["unlabelled"]
    assert not load_split(settings, "test").labelled
    assert len(load_split({**settings, "backgrounds": False}, "val").scenes) == 2


def test_val_that_is_train_is_a_stated_leak(tmp_path):
    made.write(fill(tmp_path) / "d.yaml", "train: images/train\nval: images/train\nnames: [a, b]")
    problems = load_dataset(made.settings("yolo", tmp_path / "d.yaml")).problems
    assert [problem.kind for problem in problems] == ["leak", "leak"]


@pytest.mark.parametrize(
    "line",
    [
        "0 25 40 10 20",
        "0 .5 nan .1 .1",
        "0 .5 .5 .1",
        "2 .5 .5 .1 .1",
        "-1 .5 .5 .1 .1",
        "car .5 .5 .1 .1",
    ],
)
def test_a_bad_line_is_named(tmp_path, line):
    made.write(fill(tmp_path) / "labels/train/b.txt", LINE + line)
    with pytest.raises(UserError, match=r"b\.txt, line 2: "):
        load_dataset(made.settings("yolo", tmp_path))


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ("train: images/train\nval: valid/images\nnames: [a, b]", "val split is empty"),
        ("names: [a, b\ntrain: x", r"d\.yaml, line 2: broken YAML"),
        ("names: {0: a, 2: b}", "without gaps"),
        ("names: [a, a]", "a name of its own"),
    ],
)
def test_a_bad_description_is_explained(tmp_path, description, message):
    made.write(fill(tmp_path) / "d.yaml", description)
    with pytest.raises(UserError, match=message):
        load_dataset(made.settings("yolo", tmp_path))
