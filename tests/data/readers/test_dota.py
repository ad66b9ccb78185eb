import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.data import made

from nadirlab.data.loading import load_dataset, load_split
from nadirlab.data.readers import dota
from nadirlab.errors import UserError


def test_each_split_name_means_what_a_user_expects(tmp_path):
    settings = made.settings("dota", made.dota(tmp_path))
    dataset = load_dataset(settings)
    assert [len(scenes) for scenes in dataset.splits.values()] == [3, 1, 2]
    assert dataset.origins["test"] == "the official val list"
    for name in ("val", "report"):
        assert made.names(load_split(settings, name).scenes) == ["P0004", "P0005"]
    for name in ("test", "submission"):
        split = load_split(settings, name)
        assert (made.names(split.scenes), split.labelled) == (["P0006", "P0007"], False)
    everything = {**settings, "train_on_all": True}
    assert [len(scenes) for scenes in load_dataset(everything).splits.values()] == [6, 0, 0]
    assert "which training also uses" in load_split(everything, "report").origin


def test_training_never_opens_the_test_images(tmp_path):
    made.write(made.dota(tmp_path) / "test" / "images" / "P0006.png", "not an image")
    assert not load_dataset(made.settings("dota", tmp_path)).problems


@pytest.mark.parametrize("kept", ["val", "test"])
def test_one_split_alone_can_be_evaluated(tmp_path, kept):
    root = made.dota(tmp_path / "DOTA")
    for name in {"train", "val", "test"} - {kept}:
        shutil.rmtree(root / name)
    assert len(load_split(made.settings("dota", root), kept).scenes) == 2
    with pytest.raises(UserError):
        load_dataset(made.settings("dota", root))


def test_labels_alone_can_be_scored(tmp_path):
    shutil.rmtree(made.dota(tmp_path) / "val" / "images")
    split = load_split(made.settings("dota", tmp_path), "val", images=False)
    assert made.rows(split.scenes[0], split.classes) == [("plane", 10, 20, 40, 50)]


def test_every_form_of_line(tmp_path):
    text = "\ufeff10.5 20 40 20 40 50 10 50 ship\n-9 9 30 -5 120 30 20 60  container-crane\t2\n"
    made.write(made.dota(tmp_path) / "val" / "labelTxt" / "P0004.txt", text)
    split = load_split(made.settings("dota", tmp_path), "val")
    scene = split.scenes[0]
    expected = [("ship", 10, 20, 40, 50), ("container-crane", 0, 0, 100, 60)]
    assert (made.rows(scene, split.classes), len(split.classes)) == (expected, 16)
    assert scene.objects.ignored.tolist() == [False, True]
    assert scene.objects.polygons[1].tolist() == [[-9, 9], [30, -5], [120, 30], [20, 60]]


def test_the_download_s_label_folders(tmp_path):
    made.dota(tmp_path, "labelTxt-v1.0/labelTxt")
    made.dota(tmp_path, "labelTxt-v1.5/DOTA-v1.5_val")
    other = "1 1 9 1 9 9 1 9 ship 0"
    made.write(tmp_path / "val/labelTxt-v1.0/Val_Task2_gt/valset_reclabelTxt/P0004.txt", other)
    made.write(tmp_path / "val/labelTxt-v1.5/DOTA-v1.5_val/P0004.txt", other)
    for labels, name in ((None, "plane"), ("labelTxt-v1.5", "ship")):
        split = load_split(made.settings("dota", tmp_path, labels=labels), "val")
        assert made.rows(split.scenes[0], split.classes)[0][0] == name


@pytest.mark.parametrize(
    "line",
    [
        "1 2 3 4 plane 0",
        "1 2 3 4 5 6 7 8",
        "1 2 3 4 5 6 nan 8 plane 0",
        "1 2 3 4 5 6 7 8 plane 0 0",
        "1 2 3 4 5 6 7 8 plane x",
        "1 2 3 4 5 6 7 8 ufo 0",
        "note: checked",
    ],
)
def test_any_other_line_is_refused(tmp_path, line):
    made.write(made.dota(tmp_path) / "train" / "labelTxt" / "P0001.txt", f"gsd:0.1\n{line}\n")
    with pytest.raises(UserError, match=r"P0001\.txt, line 2: .*Correct"):
        load_dataset(made.settings("dota", tmp_path))


@given(st.lists(st.lists(st.floats(-1e5, 1e5), min_size=8, max_size=8), max_size=5))
def test_written_polygons_are_read_back_exactly(tmp_path_factory, polygons):
    text = "\r\n".join(" ".join(map(repr, polygon)) + " plane" for polygon in polygons)
    labels = dota.parse(made.write(tmp_path_factory.getbasetemp() / "polygons.txt", text))
    assert labels.polygons == [value for polygon in polygons for value in polygon]
    assert labels.boxes[2::4] == [max(polygon[::2]) for polygon in polygons]
