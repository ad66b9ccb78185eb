import json
import os
import shutil
import sys
import tarfile

import numpy as np
import pytest
from tests.data import made

from nadirlab.cli.main import main
from nadirlab.data.audit import audit
from nadirlab.data.images import read_image
from nadirlab.data.loading import load_dataset, load_split
from nadirlab.data.tiles import tile_origin
from nadirlab.data.windows import Tiling
from nadirlab.data.yolo_export import export_yolo
from nadirlab.errors import UserError


def run(tmp_path, *overrides):
    main(["audit", f"data.root={tmp_path / 'data'}", f"output={tmp_path / 'out'}", *overrides])
    return json.loads((tmp_path / "out" / "audit.json").read_bytes())


def test_every_problem_is_listed_and_the_command_succeeds(tmp_path, capsys):
    root = tmp_path / "data"
    for name in "abcdefg":
        text = made.xml(("$\\frac [/b]", 10, 20, 40, 50), ("飞机", 5, 5, 5, 9))
        made.write(made.image(root / f"{name}.jpg").with_suffix(".xml"), text)
    shutil.copy(root / "a.jpg", root / "b.jpg")
    made.write(root / "c.jpg", "not an image")
    made.write(root / "d.xml", "<annotation>")
    (root / "e.xml").unlink()
    (root / "f.jpg").unlink()
    lists = made.lists(tmp_path / "lists", train="acde", val="g", test="b")
    found = run(tmp_path, "data=voc", f"data.splits={lists}")
    assert (found["images"], found["objects"]) == (6, 10)
    assert {(p["kind"], p["file"][-5:]) for p in found["problems"] if p["kind"] != "dropped"} == {
        ("leak", "a.jpg"),
        ("unreadable", "c.jpg"),
        ("broken", "d.xml"),
        ("unlabelled", "e.jpg"),
        ("orphan labels", "f.xml"),
    }
    assert "$\\frac [/b]" in capsys.readouterr().out
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert written == {"audit.json", "classes.png", "sizes.png", "samples.jpg"}


def test_data_too_small_to_split_and_without_objects_is_still_audited(tmp_path):
    made.write(made.image(tmp_path / "data" / "a.jpg").with_suffix(".xml"), made.xml())
    found = run(tmp_path, "data=voc")
    assert (found["splits"], found["problems"][0]["kind"]) == ({"all": ["a"]}, "empty split")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_file_names_from_a_gbk_archive_are_reported(tmp_path):
    path = made.image(tmp_path / "data" / "a.jpg")
    path = path.rename(path.with_stem(os.fsdecode("飞".encode("gbk"))))
    made.write(path.with_suffix(".xml"), made.xml(("car", 1, 2, 300, 9)))
    assert run(tmp_path, "data=voc")["splits"] == {"all": ["\\xb7\\xc9"]}


def test_official_lists_and_training_s_use_of_them_are_both_shown(tmp_path):
    found = audit(made.settings("dota", made.dota(tmp_path))).as_json()
    assert {name: len(stems) for name, stems in found["splits"].items()} == {
        "train": 4,
        "val": 2,
        "test": 2,
    }
    assert found["training"]["test"] == {
        "origin": "the official val list",
        "images": ["P0004", "P0005"],
    }
    assert (found["images"], found["labelled_images"], found["problems"]) == (8, 6, [])


def test_the_export_reads_back_as_the_same_data(tmp_path):
    root = made.nwpu(tmp_path / "data", 9)
    made.image(root / "positive image set" / "001.jpg", exif=made.exif(6))
    ours = load_dataset(made.settings("nwpu", root))
    export_yolo(load_dataset(made.settings("nwpu", root, split_seed=1)), Tiling(32), tmp_path / "y")
    theirs = load_dataset(made.settings("yolo", export_yolo(ours, Tiling(32), tmp_path / "y")))
    for split, scenes in ours.splits.items():
        for scene, copy in zip(scenes, theirs.splits[split], strict=True):
            assert made.rows(scene, ours.classes) == made.rows(copy, theirs.classes)
            assert np.array_equal(read_image(scene.path), read_image(copy.path))
    with pytest.raises(UserError, match="holds other files"):
        export_yolo(ours, Tiling(32), root)


def test_exported_tiles_map_back_onto_their_scene(tmp_path):
    root = made.dota(tmp_path / "data")
    run(tmp_path, "data=dota", "data.window=64", "data.overlap=28", "export=yolo")
    split = load_split(made.settings("yolo", tmp_path / "out" / "yolo"), "test")
    tiles = {tile_origin(tile.name): tile for tile in split.scenes}
    assert set(tiles) == {(s, x, y) for s in ("P0004", "P0005") for x in (0, 36) for y in (0, 16)}
    for (scene, x, y), tile in tiles.items():
        pixels = read_image(root / "val" / "images" / f"{scene}.png")[y : y + 64, x : x + 64]
        assert np.array_equal(read_image(tile.path), pixels)
        assert made.rows(tile, split.classes) == [("plane", 10, 20 - y, 40, 50 - y)] * (x == 0)
    assert (tile_origin("a__b__3__40"), tile_origin("P0004")) == (("a__b", 3, 40), None)


@pytest.mark.parametrize(
    ("name", "images", "objects"),
    [("nwpu", 650, 3896), ("rsod", 102, 818), ("dior", 13, 58), ("dota", 5, 660)],
)
def test_real_counts(real_data, name, images, objects):
    settings = made.settings(name, real_data)
    found = audit(settings).as_json()
    assert (found["images"], found["objects"]) == (images, objects)
    kinds = [problem["kind"] for problem in found["problems"]]
    rsod = name == "rsod"
    assert [kinds.count(k) for k in ("duplicate", "unlabelled", "leak")] == [3 * rsod, 2 * rsod, 0]
    assert found["difficult_objects"] == 6 * (name == "dota")
    if name == "nwpu":
        totals = [sum(split[c] for split in found["counts"].values()) for c in found["classes"]]
        assert totals == [757, 302, 655, 390, 524, 159, 163, 224, 124, 598]
    assert all(load_dataset(settings).splits.values())


def test_real_dior_labels_at_full_size(real_data, tmp_path):
    with tarfile.open(real_data / "dior-annotations.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    found = audit(made.settings("dior", tmp_path)).as_json()
    assert (found["images"], found["objects"]) == (23_463, 192_518)
    assert [len(stems) for stems in found["splits"].values()] == [5862, 5863, 11_738]
    assert sum(sum(split.values()) for split in found["counts"].values()) == 192_518 - 6
