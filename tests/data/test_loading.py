import os
import shutil

import pytest
from tests.data import made

from nadirlab.data import images, text
from nadirlab.data.loading import load_dataset
from nadirlab.data.readers import nwpu
from nadirlab.errors import UserError


@pytest.mark.parametrize("name", ["nwpu", "rsod", "dior", "dota", "voc", "yolo", "coco"])
@pytest.mark.parametrize("folder", [".", "absent"])
def test_missing_data_says_what_to_do(tmp_path, name, folder):
    with pytest.raises(UserError, match=r"(?s)data was found in .*data\.root=.*make demo"):
        load_dataset(made.settings(name, tmp_path / folder))


def test_the_fingerprint_follows_contents_and_not_paths(tmp_path):
    def fingerprint(name):
        return load_dataset(made.settings("nwpu", tmp_path / name)).fingerprint

    shutil.copytree(made.nwpu(tmp_path / "a", 6), tmp_path / "b")
    first = fingerprint("a")
    assert fingerprint("b") == first
    label = tmp_path / "a" / "ground truth" / "001.txt"
    status = label.stat()
    label.write_bytes(label.read_bytes().replace(b"40", b"41"))
    os.utime(label, ns=(status.st_atime_ns, status.st_mtime_ns))  # as `cp -p` would leave it
    made.image(tmp_path / "b" / "positive image set" / "001.jpg", quality=50)
    assert len({first, fingerprint("a"), fingerprint("b")}) == 3


def test_unchanged_files_are_not_read_again_and_the_folder_is_left_alone(tmp_path, monkeypatch):
    settings = made.settings("nwpu", made.nwpu(tmp_path, 6))
    files = set(tmp_path.rglob("*"))
    first = load_dataset(settings)
    monkeypatch.setattr(nwpu, "numbered_lines", None)
    monkeypatch.setattr(images, "_opened", None)
    assert load_dataset(settings).fingerprint == first.fingerprint
    assert set(tmp_path.rglob("*")) == files


def test_a_damaged_or_unwritable_cache_changes_nothing(tmp_path, monkeypatch):
    settings = made.settings("nwpu", made.nwpu(tmp_path / "data", 6))
    monkeypatch.setenv("NADIRLAB_CACHE", str(tmp_path / "cache"))
    first = load_dataset(settings).fingerprint
    for book in (tmp_path / "cache").rglob("*.json"):
        book.write_text("{")
    assert load_dataset(settings).fingerprint == first
    monkeypatch.setenv("NADIRLAB_CACHE", str(made.write(tmp_path / "a file", "")))
    assert load_dataset(settings).fingerprint == first


def test_an_oversized_or_undecodable_label_file_is_refused(tmp_path):
    label = made.nwpu(tmp_path, 6) / "ground truth" / "001.txt"
    os.truncate(label, text.MAX_MEBIBYTES * 2**20 + 1)
    with pytest.raises(UserError, match=r"001\.txt is over the limit of 64 MiB"):
        load_dataset(made.settings("nwpu", tmp_path))
    label.write_text("(1,2),(3,4),1", encoding="utf-16")
    with pytest.raises(UserError, match=r"001\.txt, line 1: .* Save it as UTF-8"):
        load_dataset(made.settings("nwpu", tmp_path))


def test_a_split_without_objects_is_refused(tmp_path):
    made.dota(tmp_path)
    for file in tmp_path.glob("val/labelTxt/*"):
        file.write_text("gsd:1")
    with pytest.raises(UserError, match=r"\(the official val list\) holds no object"):
        load_dataset(made.settings("dota", tmp_path))


def test_a_user_s_own_reader_needs_no_edit_to_the_package(tmp_path, monkeypatch):
    source = """
from nadirlab.data.listing import Entry, Labels, Listing

def read(root, side):
    labels = Labels()
    labels.add("tree", (0, 0, side, side))
    return Listing(["tree"], [Entry(path.stem, path, labels) for path in root.rglob("*.jpg")])
"""
    monkeypatch.syspath_prepend(made.write(tmp_path / "code" / "my_trees.py", source).parent)
    root = made.nwpu(tmp_path / "data", 6)
    dataset = load_dataset({"_target_": "my_trees.read", "name": "trees", "root": root, "side": 90})
    assert made.rows(dataset.splits["val"][0], dataset.classes) == [("tree", 0, 0, 90, 80)]
    with pytest.raises(UserError, match="cannot be imported"):
        load_dataset({"_target_": "my_tree.read"})
