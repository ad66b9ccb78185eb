import json

import numpy as np
import PIL.Image
import pytest
from tests.inference.planted import BOXES, assert_found, picture, spotter

from nadirlab import Detections, Predictor
from nadirlab.data.drawing import class_colour
from nadirlab.data.images import read_image
from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.inference.formats.table import read_csv
from nadirlab.inference.resolution import scene_sides
from nadirlab.types import Objects, Scene


def save(path, *arguments, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(picture(*arguments)).save(path, **options)
    return path


def test_the_command_and_the_api_find_the_same_in_files_and_arrays(predict, tmp_path):
    path = save(tmp_path / "007.png")
    rows = predict(path)
    assert {(image, name) for image, name, *_ in rows} == {("007", "patch")}
    assert_found([[float(cell) for cell in row[3:]] for row in rows])
    results = json.loads((tmp_path / "out" / "detections.json").read_text())
    assert_found([[x, y, x + w, y + h] for x, y, w, h in (one["bbox"] for one in results)])
    assert {(one["image_id"], one["file_name"], one["category_id"]) for one in results} == {
        (7, "007", 1)
    }
    grey, mirrored = picture()[..., 0], picture()[..., ::-1]
    deep, fractions = picture().astype(np.uint16) * 9 + 300, picture() / 255
    for image in (path, str(path), PIL.Image.fromarray(grey), grey, mirrored, deep, fractions):
        found = Predictor(spotter())(image)
        assert isinstance(found, Detections)
        assert_found(found.boxes)


def test_the_picture_shows_the_boxes_and_a_large_scene_is_reduced(predict, tmp_path, monkeypatch):
    monkeypatch.setattr("nadirlab.inference.pictures.LONGEST", 150)
    predict(save(tmp_path / "a.png"))
    shown = read_image(tmp_path / "out" / "pictures" / "a.detections.jpg")
    assert shown.shape == (100, 150, 3)
    np.testing.assert_allclose(shown[69, 90], class_colour(0), atol=30)
    np.testing.assert_allclose([shown[60, 90], shown[85, 90]], [[255] * 3, [0] * 3], atol=30)


def test_a_photograph_is_turned_upright(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(picture())).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert_found(Predictor(spotter())(tmp_path / "a.jpg").boxes)


def test_unreadable_files_are_reported_and_the_rest_finished(predict, tmp_path, capsys):
    folder = tmp_path / "in"
    whole = save(folder / "a.png").read_bytes()
    (folder / "b.png").write_bytes(whole[: len(whole) // 2])
    (folder / "c.jpg").touch()
    (folder / "d.png").symlink_to("gone.png")
    (folder / "notes.txt").write_text("no image")
    save(folder / "e.bmp")
    with pytest.raises(SystemExit, match="3 of 5 files failed"):
        predict(folder)
    said = capsys.readouterr().err
    assert all(name in said for name in ("b.png", "c.jpg", "d.png"))
    table = (tmp_path / "out" / "detections.csv").read_text().splitlines()[1:]
    assert [line[0] for line in table] == list("aaaaeeee")


def test_files_that_share_a_stem_stay_apart(predict, tmp_path):
    for name in ("june/1.png", "july/1.png", "july/1.bmp", "july/2.png"):
        save(tmp_path / "in" / name, BOXES[:1])
    names = {row[0] for row in predict(tmp_path / "in")}
    assert names == {"june/1.png", "july/1.png", "july/1.bmp", "2"}
    assert len(list((tmp_path / "out" / "pictures").rglob("*.jpg"))) == 4


def test_names_stay_text(predict, tmp_path):
    name, label = '=1+1, "é"', "-港"
    [row] = predict(save(tmp_path / f"{name}.png", BOXES[:1]), model=spotter(name=label))
    assert row[:2] == [f"'{name}", f"'{label}"]
    again = read_csv(tmp_path / "out" / "detections.csv")
    assert (list(again.images), list(again.classes)) == ([name], [label])
    [result] = json.loads((tmp_path / "out" / "detections.json").read_text(encoding="utf-8"))
    assert (result["image_id"], result["category_name"]) == (name, label)


def test_inputs_in_the_output_folder_are_kept_and_earlier_pictures_are_not(predict, tmp_path):
    folder = tmp_path / "out" / "pictures"
    first, second = save(folder / "a.jpg"), save(folder / "b.png")
    before = first.read_bytes()
    assert predict(folder) == predict(folder)
    with pytest.raises(SystemExit, match="picture of detections"):
        predict(folder / "a.detections.jpg")
    predict(second)
    assert first.read_bytes() == before
    assert {file.name for file in folder.iterdir()} == {"a.jpg", "b.png", "b.detections.jpg"}


@pytest.mark.parametrize(("scale", "window"), [(0.5, 256), (2, 64)])
def test_scale_resamples_and_boxes_stay_in_the_scenes_pixels(scale, window):
    predictor = Predictor(spotter(), scale=scale)
    assert (predictor.tiling.window, predictor.tiling.overlap) == (window, window // 4)
    assert_found(predictor(picture()).boxes, within=0.6)


def test_a_whole_image_model_sees_a_large_scene_at_its_training_resolution():
    scenes = [Scene("", None, side, 100, Objects.of()) for side in (200, 256, 300)]
    tiling = Predictor(spotter(Tiling(128), scene_sides=scene_sides(scenes))).tiling
    assert len(tiling.windows(300, 200)) == 1
    assert tiling.scale(300, 200) == Tiling(128).scale(300, 200)
    assert tiling.scale(4000, 4000) == 128 / 256


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("scale=0", "scale is 0"),
        ("scale=half", "scale is 'half'"),
        ("overlap=128", "cannot overlap"),
        ("bands=[0,1,2]", "counted from 1"),
        ("bands=[4,2,1]", "has 3 band"),
        ("stretch=[9,1]", "black and white"),
        ("batch_size=0", "batch_size"),
        ("source=nowhere", "does not exist"),
        (f"source={__file__}", "none of the formats"),
    ],
)
def test_bad_settings_get_a_message(predict, tmp_path, word, message):
    with pytest.raises(SystemExit, match=message):
        predict(save(tmp_path / "a.png"), word)


def test_the_api_refuses_what_is_no_image(tmp_path):
    predictor = Predictor(spotter())
    with pytest.raises(UserError, match="moveaxis"):
        predictor(picture().transpose(2, 0, 1))
    with pytest.raises(UserError, match="is a folder"):
        predictor(tmp_path)
    with pytest.raises(UserError, match="holds no images"):
        list(predictor.each(tmp_path))
