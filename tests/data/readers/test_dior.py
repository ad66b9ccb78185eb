import shutil

import pytest
from tests.data import made

from nadirlab.data.loading import load_dataset, load_split
from nadirlab.errors import UserError


def test_trains_on_trainval_less_a_holdout_and_reports_on_test(tmp_path):
    official = made.dior(tmp_path / "DIOR")
    settings = made.settings("dior", tmp_path)
    dataset = load_dataset(settings)
    train, val, test = map(made.names, dataset.splits.values())
    assert sorted(train + val) == official["train"] + official["val"]
    assert (len(val), test) == (1, official["test"])
    assert dataset.origins["test"] == "the official test list"
    assert made.rows(dataset.splits["test"][0], dataset.classes)[0][0] == "expressway-service-area"
    assert made.names(load_split(settings, "holdout").scenes) == val
    listed = load_split(settings, "val")
    assert made.names(listed.scenes) == official["val"]
    assert "which training also uses" in listed.origin


def test_train_on_all_holds_nothing_out(tmp_path):
    made.dior(tmp_path)
    splits = load_dataset(made.settings("dior", tmp_path, train_on_all=True)).splits
    assert [len(scenes) for scenes in splits.values()] == [16, 0, 4]


def test_without_a_test_list_val_is_reported_on_and_never_trained_on(tmp_path):
    official = made.dior(tmp_path, test=0)
    dataset = load_dataset(made.settings("dior", tmp_path))
    train, val, test = map(made.names, dataset.splits.values())
    assert (sorted(train + val), test) == (official["train"], official["val"])
    assert dataset.origins["test"] == "the official val list"


def test_labels_alone_can_be_scored_but_not_trained_on(tmp_path):
    made.dior(tmp_path / "whole")
    made.dior(tmp_path / "bare", images=False)
    whole, bare = (made.settings("dior", tmp_path / name) for name in ("whole", "bare"))
    split = load_split(bare, "test", images=False)
    assert (split.scenes[0].width, split.scenes[0].height) == (100, 80)
    assert split.fingerprint == load_split(whole, "test").fingerprint
    assert len(load_dataset(bare, images=False).splits["train"]) == 15
    with pytest.raises(UserError, match="is missing"):
        load_dataset(bare)
    with pytest.raises(UserError, match="needs the images"):
        load_split(bare, "holdout", images=False)


def test_older_layout_and_missing_lists(tmp_path):
    made.dior(tmp_path)
    before = load_dataset(made.settings("dior", tmp_path)).fingerprint
    for file in list(tmp_path.glob("Annotations/*/*.xml")):
        file.rename(tmp_path / "Annotations" / file.name)
    (tmp_path / "Annotations" / "Horizontal Bounding Boxes").rmdir()
    shutil.move(tmp_path / "ImageSets" / "Main", tmp_path)
    assert load_dataset(made.settings("dior", tmp_path)).fingerprint == before
    shutil.rmtree(tmp_path / "Main")
    with pytest.raises(UserError, match="official lists are not in"):
        load_dataset(made.settings("dior", tmp_path))
