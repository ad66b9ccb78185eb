import csv
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nadirlab.data.loading import Split
from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.inference.formats.dota import write_task2
from nadirlab.inference.formats.table import write_csv
from nadirlab.inference.outside import read_detections
from nadirlab.types import Detections, Objects, Scene

HEADER = "image,class,score,xmin,ymin,xmax,ymax\n"
EXPECTED = [[(1, 0.75, 10.5, 20, 1030.5, 40)], [], [(0, 0.5, 1, 2, 3, 4)]]


def split(names=("002", "010", "bär"), classes=("ship", "storage tank")):
    scenes = [Scene(name, Path(name), 1848, 1000, Objects.of()) for name in names]
    return Split(
        classes=classes, scenes=scenes, origin="the test list", labelled=True, problems=[],
        image_ids={}, category_ids={}, fingerprint="",
    )  # fmt: skip


def rows(found):
    return [
        list(map(tuple, np.column_stack([part.labels, part.scores, part.boxes]).tolist()))
        for part in found
    ]


@pytest.fixture
def read(tmp_path):
    def read(text, name="found.csv", data=None, **options):
        if text is not None:
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        tiling = Tiling(32, 1024, 200)
        return rows(read_detections(tmp_path / name, data or split(), tiling, **options))

    return read


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "002,storage tank,0.75,10.5,20,1030.5,40\nbär,ship,0.5,1,2,3,4",
        "\ufeffImage;Class;Score;X min;Y min;X max;Y max;\r\n"
        "2;Storage Tank;0,75;10,5;20;1.030,50;40;\r\n;;;;;;;\r\nba\u0308r;ship;0,5;1;2;3;4;\r\n",
        "sep=,\nMy results,,\n\n" + HEADER + '="002",storage_tank,75%,10.5,20,"1,030.5",40\n'
        + HEADER + "bär, ship , 5E-01, 1, 2, 3, 4\n",
        "\tymax\txmax\tymin\txmin\tscore\tclass\timage\r0\t40\t1030.5\t20\t10.5\t.75\t"
        "storage-tank\tC:\\data\\002.JPG\r1\t4\t3\t2\t1\t.5\tship\timages/bär.png\r",
        HEADER + '"2.0","storage tank","0,75","10,5","20","1030,5","40"\nbär,ship,"0,5",1,2,3,4\n',
    ],
)  # fmt: skip
def test_csv_as_people_save_it(read, text):
    assert read(text) == EXPECTED


def test_a_header_alone_is_no_detections(read):
    assert read(HEADER) == read("[]", "found.json") == [[], [], []]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("003,ship,1,1,2,3,4", r"line 3: the image '003' is not in this split"),
        ("002,boat,1,1,2,3,4", r"line 3: the dataset has no class 'boat'.*ship, storage tank"),
        ("002,1,1,1,2,3,4", "line 3: the dataset has no class '1'"),
        ("002,ship,nan,1,2,3,4", "line 3.*NaN"),
        ("002,ship,1,1,2,inf,4", "line 3.*infinity"),
        ("002,ship,,1,2,3,4", "line 3: '' is not a number"),
        ('002,ship,1,"1,5",2,3,4', "line 3: '1,5' is not a number"),
        ("002,ship,1,1,2,3", "line 3 has 6 cell"),
        ("002,ship,1,1,5,2,3,4", "line 3 has 8 cell"),
        ("002,ship,1,50,50,10,10", "line 3: the box has a negative size"),
        ("002__0__0,ship,1,1,2,3,4", "both 002 and its tiles"),
        ("010__512__0,ship,1,1,2,3,4", r"tile of 010 at \(512, 0\).*data.window=1024"),
    ],
)
def test_a_bad_row_is_named(read, line, words):
    with pytest.raises(UserError, match=words):
        read(f"{HEADER}002,ship,0.5,1,2,3,4\n{line}\n")


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        (None, "absent.csv", "does not exist"),
        ("", "found.csv", "needs a header"),
        ("image,class,score,x,y,w,h\n", "found.csv", "needs a header"),
        (HEADER + "002,ship,1,0.1,0.1,0.9,0.9\n", "found.csv", "in pixels"),
        (HEADER.encode("utf-16"), "found.csv", "UTF-8"),
        ("PK", "found.xlsx", "as CSV"),
        ("PK", "found.zip", "not a zip"),
        ("[{", "found.json", "broken JSON"),
        ("{}", "found.json", "not COCO results"),
        ('[{"image_id": 2, "bbox": [1, 2, 3]}]', "found.json", "detection 1"),
        ('[{"image_id":2,"category_id":3,"score":1,"bbox":[1,2,3,4]}]', "a.json", "category_id 3"),
        ("002 1 0 0 9 0 9 9 0 9", "Task2_ship.txt", "line 1: cannot read"),
        (None, ".", "no Task2_"),
    ],
)
def test_a_bad_file_is_explained(read, text, name, words):
    with pytest.raises(UserError, match=words):
        read(text, name)


def test_a_stem_that_could_be_two_images_is_refused(read):
    with pytest.raises(UserError, match="'2' could be '002' or '02'"):
        read(HEADER + "2,ship,1,1,2,3,4", data=split(["002", "02"]))
    with pytest.raises(UserError, match="not in this split"):
        read(HEADER + "1_23,ship,1,1,2,3,4", data=split(["12_3"]))


def coco(*pairs, **more):
    boxes = [(0.75, [10.5, 20, 1020, 20]), (0.5, [1, 2, 2, 2])]
    return json.dumps(
        [
            {"image_id": image, "category_id": label, "score": score, "bbox": box}
            | {key: values[i] for key, values in more.items()}
            for i, ((image, label), (score, box)) in enumerate(zip(pairs, boxes, strict=True))
        ]
    )


def test_coco_results_by_position_name_or_the_datasets_own_ids(read):
    assert read(coco((2, 2), ("bär", 1)), "a.json") == EXPECTED
    assert read(coco(("002", 1), ("bär", 0)), "a.json") == EXPECTED
    names = {"file_name": ["002.jpg", "bär.jpg"], "category_name": ["storage tank", "ship"]}
    assert read(coco((7, 7), (8, 8), **names), "a.json") == EXPECTED
    own = replace(split(), image_ids={10: "002", 2: "bär"}, category_ids={90: 1, 3: 0})
    assert read(coco((10, 90), (2, 3)), "a.json", own) == EXPECTED


def test_coco_ids_that_could_count_from_either_end_are_pointed_out(read, capsys):
    text = coco((2, 1), (2, 1))
    assert read(text, "a.json")[0][0][0] == 0
    assert "first_category=0" in capsys.readouterr().out
    assert read(text, "a.json", first_category=0)[0][0][0] == 1


def test_task2_reads_back_from_a_zip_and_a_folder(read, tmp_path):
    classes = ("ship", "storage-tank", "plane")
    found = {
        name: Detections.of([r[2:] for r in part], [r[1] for r in part], [r[0] for r in part])
        for name, part in zip(("002", "010", "bär"), EXPECTED, strict=True)
    }
    write_task2(tmp_path / "task2.zip", found, classes)
    with zipfile.ZipFile(tmp_path / "task2.zip") as archive:
        assert archive.namelist() == [f"Task2_{name}.txt" for name in classes]
        assert archive.read("Task2_storage-tank.txt") == b"002 0.75 10.50 20.00 1030.50 40.00\n"
        archive.extractall(tmp_path / "unpacked" / "inner")
    assert read(None, "task2.zip") == read(None, "unpacked") == EXPECTED
    with pytest.raises(UserError, match="cannot hold the name 'a b'"):
        write_task2(tmp_path / "task2.zip", {"a b": Detections.of()}, classes)


def test_detections_on_tiles_are_merged(read):
    text = "002__0__0,ship,0.9,1000,5,1024,25\n002__824__0,ship,0.8,176,5,230,25\n"
    assert read(HEADER + text) == [[(0, 0.8, 1000, 5, 1054, 25)], [], []]
    assert read(HEADER + text, data=split(["002__0__0", "002__824__0"]))[1][0][2] == 176


names = st.text("=+-@'\",;| aé1\n", min_size=1, max_size=5).filter(lambda s: s == s.strip())


@given(st.lists(names, min_size=2, max_size=2, unique=True), st.integers(0, 2**32))
def test_our_csv_keeps_names_as_text_and_reads_back_the_same(tmp_path_factory, names, seed):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    rng = np.random.default_rng(seed)
    boxes = np.sort(rng.uniform(0, 2e4, (5, 4))).astype("f4")
    found = Detections(boxes, rng.random(5, "f4") ** 9, rng.integers(2, size=5))
    write_csv(path, [(names[0], found)], names)
    with path.open(encoding="utf-8", newline="") as file:
        assert not any(cell[0] in "=+-@" for row in csv.reader(file) for cell in row)
    [back] = read_detections(path, split(names[:1], tuple(names)), Tiling(32))
    assert rows(
        [Detections(back.boxes.astype("f4"), back.scores.astype("f4"), back.labels)]
    ) == rows([found])
