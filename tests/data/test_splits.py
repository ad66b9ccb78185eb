import shutil
from collections import Counter

import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.data import made

from nadirlab.data.listing import Entry, Labels
from nadirlab.data.loading import load_dataset, load_split, summary
from nadirlab.data.sampling import divide
from nadirlab.errors import UserError


@pytest.fixture
def settings(tmp_path):
    return made.settings("nwpu", made.nwpu(tmp_path / "nwpu"))


def members(settings):
    return {name: made.names(scenes) for name, scenes in load_dataset(settings).splits.items()}


def test_data_ordered_by_class_is_split_class_by_class(settings):
    splits = load_dataset(settings).splits
    for name, each in (("train", 7), ("val", 1), ("test", 2)):
        assert Counter(s.objects.labels[0] for s in splits[name]) == dict.fromkeys(range(3), each)
    assert (
        made.names(load_split(settings, "test", images=False).scenes) == members(settings)["test"]
    )
    assert members({**settings, "split_seed": 1}) != members(settings)


@given(st.lists(st.lists(st.sampled_from("abcdef"), max_size=3), min_size=3, max_size=60))
def test_a_split_is_a_partition_without_empty_parts_whatever_the_order(contents):
    entries = [Entry(str(i), None, Labels(names=names)) for i, names in enumerate(contents)]
    parts = divide(entries, (0.1, 0.2), 0)
    assert all(parts)
    assert Counter(entry for part in parts for entry in part) == Counter(entries)
    assert [part[::-1] for part in divide(entries[::-1], (0.1, 0.2), 0)] == parts


@pytest.mark.parametrize("same_bytes", [True, False])
def test_identical_images_never_straddle_a_split_that_we_make(settings, tmp_path, same_bytes):
    folder = tmp_path / "nwpu" / "positive image set"
    for i in range(1, 16):
        source, copy = folder / f"{i:03}.jpg", folder / f"{i + 15:03}.jpg"
        with PIL.Image.open(source) as image:
            image.copy().save(copy, comment=b"" if same_bytes else b"saved again")
            image.copy().save(source)
    for seed in range(4):
        dataset = load_dataset({**settings, "split_seed": seed})
        pairs = [{int(scene.name) % 15 for scene in scenes} for scenes in dataset.splits.values()]
        assert sum(map(len, pairs)) == len(set().union(*pairs)) == 15
        assert {problem.kind for problem in dataset.problems} == {"duplicate"}


def test_a_user_s_leaking_lists_are_used_as_given_and_the_leak_is_stated(settings, tmp_path):
    folder = tmp_path / "nwpu" / "positive image set"
    shutil.copy(folder / "001.jpg", folder / "004.jpg")
    given = {"train": ["001", "002"], "val": ["003"], "test": ["004", "002"]}
    settings["splits"] = made.lists(tmp_path / "lists", **given)
    assert members(settings) == given
    assert "LEAK: 2 image(s)" in summary(load_dataset(settings))


def test_without_a_val_list_validation_comes_from_train(settings, tmp_path):
    train = ["\ufeff001.jpg", "C:\\sets\\002.JPG", " 003 ", "images/004.jpg", "001"]
    settings["splits"] = made.lists(tmp_path / "lists", train=train, test=["030"])
    found = members(settings)
    assert sorted(found["train"] + found["val"]) == ["001", "002", "003", "004"]
    assert (len(found["val"]), found["test"]) == (1, ["030"])
    assert made.names(load_split(settings, "val").scenes) == found["val"]


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"train": ["001", "002", "1"], "test": ["003"]}, r"train\.txt, line 3: .* no image '1'"),
        ({"train": ["001", "002"], "test": []}, r"test split is empty: .*test\.txt"),
        ({"test": ["001"]}, "no train split"),
        ({"train": ["001"], "test": ["002"]}, "too few"),
        ({}, "holds no train.txt"),
    ],
)
def test_bad_lists_are_explained(settings, tmp_path, lists, message):
    with pytest.raises(UserError, match=message):
        load_dataset({**settings, "splits": made.lists(tmp_path / "lists", **lists), "limit": 1})


def test_a_limit_keeps_a_covering_subset_of_each_split_and_opens_no_other_image(settings, tmp_path):
    whole, small = members(settings), load_dataset({**settings, "limit": 3})
    assert [len(scenes) for scenes in small.splits.values()] == [3, 3, 4]
    for name, scenes in small.splits.items():
        assert set(made.names(scenes)) <= set(whole[name])
        assert {scene.objects.labels[0] for scene in scenes} == {0, 1, 2}
    assert "a subset (3 of 21 scenes)" in small.origins["train"]
    spare = min(set(whole["train"]) - set(made.names(small.splits["train"])))
    made.write(tmp_path / "nwpu" / "positive image set" / f"{spare}.jpg", "broken")
    assert load_dataset({**settings, "limit": 3}).fingerprint == small.fingerprint
    with pytest.raises(UserError, match=rf"{spare}\.jpg cannot be read"):
        load_dataset(settings)


@pytest.mark.parametrize(
    "change", [{"limit": 0}, {"val_share": 10}, {"test_share": 0.95}, {"classes": "car"}]
)
def test_bad_settings_are_named(settings, change):
    with pytest.raises(UserError, match=f"data.{next(iter(change))}"):
        load_dataset({**settings, **change})
