import json
import shutil
import zipfile
from dataclasses import asdict, replace

import PIL.Image
import pytest
import torch

from nadirlab.cli.main import main
from nadirlab.cli.settings import compose, plain
from nadirlab.data.loading import load_split
from nadirlab.data.readers.dota import CLASSES as DOTA_CLASSES
from nadirlab.data.windows import Tiling
from nadirlab.inference.formats.table import COLUMNS
from nadirlab.inference.network import TorchNetwork
from nadirlab.inference.scenes import detect_scenes
from nadirlab.metrics.scoring import score
from nadirlab.models.build import build_detector
from nadirlab.models.checkpoint import Checkpoint
from nadirlab.postprocess import build_postprocessor
from nadirlab.types import METRICS

DATA = ["data=generated", "data.size=128", "data.train=4", "data.val=2", "data.test=3"]
MODEL = {"family": "yolov5", "scale": "n", "weights": None, "modules": {}}
SMOOTH = {"name": "smooth", "min_score": 0.0001, "k_period": 10}


@pytest.fixture(scope="module")
def split():
    return load_split(plain(compose("score", ["detections=x", *DATA]).data), "test")


def untrained(classes):
    detector = build_detector(MODEL, len(classes))
    torch.manual_seed(0)
    with torch.no_grad():  # settled batch norms make the outputs depend on the image
        for module in detector.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        detector.train()(torch.rand(2, 3, 96, 96))
    return Checkpoint(MODEL, list(classes), Tiling(96, 96, 48), SMOOTH, 15, detector.state_dict())


@pytest.fixture(scope="module")
def checkpoint(split):
    return untrained(split.classes)


@pytest.fixture
def evaluate(checkpoint, tmp_path, monkeypatch):
    def evaluate(*words, model=checkpoint, data=DATA, pictures=False):
        if not pictures:
            monkeypatch.setattr("nadirlab.metrics.pictures.write_pictures", lambda *_: None)
        model.save(tmp_path / "best.ckpt")
        return run("evaluate", tmp_path, f"checkpoint={tmp_path / 'best.ckpt'}", *data, *words)

    return evaluate


def run(command, folder, *words):
    main([command, f"output={folder / command}", *words])
    metrics = folder / command / "metrics.json"
    return json.loads(metrics.read_text()) if metrics.exists() else None


def test_evaluate_gives_the_score_of_training_and_score_repeats_it(
    evaluate, checkpoint, split, tmp_path
):
    metrics = evaluate(pictures=True)
    network, smooth = TorchNetwork(checkpoint.build().fused()), build_postprocessor(SMOOTH, 15)
    found = [one for [one] in detect_scenes(network, split.scenes, checkpoint.tiling, [smooth])]
    expected = score([scene.objects for scene in split.scenes], found, split.classes, "coco")
    assert expected.map50 > 0
    assert asdict(expected).items() <= metrics.items()
    written = {file.name for file in (tmp_path / "evaluate").iterdir()}
    assert {"precision_recall.png", "confusion.png", "worst_1.jpg"} <= written
    table = tmp_path / "evaluate" / "detections.csv"
    assert table.read_text().splitlines()[0] == ",".join(COLUMNS)
    again = run("score", tmp_path, f"detections={table}", *DATA)
    for key in (*METRICS, "dataset", "split", "fingerprint", "protocol"):
        assert again[key] == metrics[key]


def test_settings_override_the_checkpoints_own(evaluate):
    metrics = evaluate("postprocess=nms", "postprocess.iou=0.6", "data.window=null", "protocol=voc")
    assert {"name": "nms", "iou": 0.6, "min_score": 0.0001}.items() <= metrics[
        "postprocess"
    ].items()
    assert (metrics["tiling"]["window"], metrics["protocol"]) == (None, "voc")
    metrics = evaluate("min_score=1", "data.window=128")
    assert metrics["postprocess"] == {**SMOOTH, "min_score": 1}
    assert metrics["tiling"] == {"size": 96, "window": 128, "overlap": 48}
    assert metrics["map50"] == 0


def test_classes_are_matched_by_name_or_refused(evaluate, checkpoint, split, tmp_path):
    def names(classes):
        evaluate(model=replace(checkpoint, classes=classes))
        rows = (tmp_path / "evaluate" / "detections.csv").read_text().splitlines()[1:]
        return [row.split(",")[1] for row in rows]

    mirror = dict(zip(split.classes, split.classes[::-1], strict=True))
    swapped = names([name.upper() for name in mirror.values()])
    assert swapped == [mirror[name] for name in names(list(split.classes))]
    with pytest.raises(SystemExit, match="cannot detect"):
        names([f"other {i}" for i in range(len(mirror))])


@pytest.mark.parametrize(
    ("word", "message"),
    [("device=abacus", "device=abacus"), ("protocol=x", "voc07"), ("batch_size=0", "batch_size")],
)
def test_bad_settings_get_a_message(evaluate, word, message):
    with pytest.raises(SystemExit, match=message):
        evaluate(word)


def test_images_that_the_checkpoint_was_trained_on_are_counted(evaluate, checkpoint, split, capsys):
    model = replace(checkpoint, info={"trained_on": [split.scenes[1].digest, "another"]})
    assert evaluate(model=model)["images_trained_on"] == 1
    assert "trained on 1 of these 3 images" in capsys.readouterr().out


def test_outside_code_needs_trust(evaluate, checkpoint):
    modules = {"own": {"_target_": "torch.nn.Identity", "at": ["p5.after"], "enabled": True}}
    foreign = replace(checkpoint, model={**MODEL, "modules": modules})
    with pytest.raises(SystemExit, match="trust=true"):
        evaluate(model=foreign)
    assert evaluate("trust=true", model=foreign)["map50"] == evaluate()["map50"]


def test_dotas_unlabelled_test_split_gives_a_submission(evaluate, tmp_path):
    root = tmp_path / "DOTA"
    for i, name in enumerate(("train", "val", "test")):
        (root / name / "images").mkdir(parents=True)
        PIL.Image.new("RGB", (140, 100), (i, 99, 99)).save(root / name / "images" / f"P000{i}.png")
        if name != "test":
            (root / name / "labelTxt").mkdir()
            (root / name / "labelTxt" / f"P000{i}.txt").write_text("0 0 9 0 9 9 0 9 ship 0\n")
    data, model = ["data=dota", f"data.root={root}"], untrained(DOTA_CLASSES)
    assert evaluate("split=val", model=model, data=data)["protocol"] == "dota"
    assert evaluate(model=model, data=data) is None
    with zipfile.ZipFile(tmp_path / "evaluate" / "Task2.zip") as archive:
        assert archive.namelist() == [f"Task2_{name}.txt" for name in DOTA_CLASSES]
        lines = b"".join(map(archive.read, archive.namelist())).decode().splitlines()
    assert {line.split()[0] for line in lines} == {"P0002"}
    assert max(float(line.split()[4]) for line in lines) == 140
    with pytest.raises(SystemExit, match="no labels"):
        run("score", tmp_path, f"detections={tmp_path / 'evaluate' / 'Task2.zip'}", *data)


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        ("voc07", {"map50": 0.840103}),
        ("voc", {"map50": 0.874072}),
        ("coco", {"map50": 0.867575, "map50_95": 0.464343}),
    ],
)
def test_the_reference_scores_of_faster_rcnn(real_data, tmp_path, protocol, expected):
    metrics = run(
        "score", tmp_path, f"detections={real_data / 'nwpu-faster-rcnn-detections.csv'}",
        "data=nwpu", f"data.root={real_data}", f"data.splits={real_data / 'nwpu-split'}",
        f"protocol={protocol}",
    )  # fmt: skip
    assert {key: metrics[key] for key in expected} == pytest.approx(expected, abs=1e-5)


def test_the_labels_of_exported_dota_tiles_score_perfectly(real_data, tmp_path):
    data = ["data=dota", f"data.root={real_data}"]
    run("audit", tmp_path, *data, "export=yolo")
    lines, tiles = [",".join(COLUMNS)], tmp_path / "audit" / "yolo"
    for file in (tiles / "labels" / "test").iterdir():
        with PIL.Image.open(tiles / "images" / "test" / f"{file.stem}.png") as tile:
            width, height = tile.size
        for line in file.read_text().splitlines():
            label, x, y, w, h = map(float, line.split())
            box = (
                (x - w / 2) * width,
                (y - h / 2) * height,
                (x + w / 2) * width,
                (y + h / 2) * height,
            )
            lines.append(",".join(map(str, (file.stem, DOTA_CLASSES[int(label)], 1, *box))))
    shutil.rmtree(tiles)
    (tmp_path / "tiles.csv").write_text("\n".join(lines))
    metrics = run("score", tmp_path, f"detections={tmp_path / 'tiles.csv'}", *data, "split=val")
    assert (metrics["map50"], metrics["precision"], metrics["recall"]) == (1, 1, 1)
