import json
import shutil
import subprocess

import numpy as np
import PIL.Image
import pytest
from tests.inference.planted import BOXES, assert_found, picture, spotter

from nadirlab import Predictor
from nadirlab.data.windows import PADDING, Tiling
from nadirlab.inference.raster import RasterSource
from nadirlab.types import Window

rasterio, pyogrio, shapely = map(pytest.importorskip, ("rasterio", "pyogrio", "shapely"))
Affine = rasterio.Affine
NORTH_UP = Affine(0.5, 0, 500_000, 0, -0.5, 4_200_000)
ROTATED = NORTH_UP @ Affine.rotation(33)
TILED = {"tiled": True, "blockxsize": 64, "blockysize": 64, "compress": "deflate"}


def bands(dtype="uint16", dark=300, bright=3000):
    return np.where(picture().transpose(2, 0, 1), bright, dark).astype(dtype)


def write(path, values=None, crs="EPSG:32633", transform=NORTH_UP, driver="GTiff", **options):
    values = bands() if values is None else values
    count, height, width = values.shape
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(
        path, "w", driver, width, height, count, crs, transform, values.dtype, **options
    ) as file:
        file.write(values)
    return path


def polygons(path, **options):
    facts, _, shapes, _ = pyogrio.raw.read(path, **options)
    return facts["crs"], shapely.from_wkb(shapes)


def worst_miss(shapes, transform, boxes):
    """In pixels: how far the planted box that is worst served lies from its nearest polygon."""
    assert len(shapes) == len(boxes)
    planted = [
        shapely.Polygon([transform @ at for at in shapely.box(*box).exterior.coords])
        for box in boxes
    ]
    misses = shapely.hausdorff_distance(np.array(planted)[:, None], shapes).min(1)
    return misses.max() / abs(transform.determinant) ** 0.5


def from_degrees(shapes, crs):
    from rasterio.warp import transform

    return shapely.transform(shapes, lambda xy: np.transpose(transform("EPSG:4326", crs, *xy.T)))


@pytest.mark.parametrize(
    ("name", "values", "options"),
    [
        ("striped.tif", bands(), {}),
        ("tiled.tif", bands(), TILED),
        ("by_band.TIFF", bands(), {"interleave": "band", "bigtiff": "yes", "compress": "lzw"}),
        ("bytes.tif", bands("uint8", 20, 250), TILED),
        ("signed.tif", bands("int16", -900, 900), {}),
        ("reflectance.tif", bands("float32", 0.02, 0.4), {}),
        ("grey.tif", bands()[:1], {}),
        ("deep.png", bands(), {"driver": "PNG"}),
        ("deep.jp2", bands(), {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}),
    ],
)
def test_every_layout_and_depth_reads_alike(tmp_path, name, values, options):
    assert_found(Predictor(spotter())(write(tmp_path / name, values, **options)).boxes)


def test_bands_are_chosen_from_one(predict, tmp_path, caplog):
    values = np.full((8, 200, 300), 300, np.uint16)
    values[4] = bands()[0]
    path = write(tmp_path / "a.tif", values)
    assert len(predict(path, "bands=[5,3,2]")) == len(predict(path, "bands=5")) == len(BOXES)
    assert predict(path, "bands=[3,5,2]") == []
    assert not caplog.records
    with pytest.raises(SystemExit, match="has 8 band"):
        predict(path, "bands=9")


def test_one_stretch_serves_the_whole_scene(tmp_path):
    ramp = np.broadcast_to(np.linspace(1000, 4000, 600).astype(np.uint16), (3, 50, 600))
    source = RasterSource(write(tmp_path / "a.tif", ramp))
    left, right = (source.read(Window(x, 0, 300, 50)) for x in (0, 300))
    np.testing.assert_allclose(np.hstack([left, right])[0, :, 0], np.linspace(0, 255, 600), atol=1)
    assert len(Predictor(spotter(), stretch=[0, 65535])(write(tmp_path / "b.tif"))) == 0


@pytest.mark.parametrize(("dtype", "nodata"), [("uint16", 65535), ("float32", np.nan)])
def test_nodata_is_skipped_and_left_out_of_the_stretch(tmp_path, dtype, nodata):
    values = np.pad(bands(dtype), ((0, 0), (0, 0), (0, 308)), constant_values=nodata)
    path, model = write(tmp_path / "a.tif", values, nodata=nodata), spotter()
    [scene] = Predictor(model).each(path)
    assert_found(scene.found.boxes)
    assert (scene.windows, scene.skipped, sum(model.network.batches)) == (12, 4, 8)
    assert scene.stretch.tolist() == [[300, 3000]] * 3
    assert (RasterSource(path).read(Window(290, 0, 50, 50))[:, 10:] == PADDING).all()


def test_a_geotiff_that_is_cut_short_gives_no_partial_result(predict, tmp_path):
    whole = write(tmp_path / "in" / "a.tif", bands("uint8", 20, 250)).read_bytes()
    (tmp_path / "in" / "b.tif").write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.raises(SystemExit, match=r"1 of 2 files failed.*b\.tif"):
        predict(tmp_path / "in")
    assert len(polygons(tmp_path / "out" / "detections.gpkg")[1]) == len(BOXES)


@pytest.mark.parametrize("transform", [NORTH_UP, ROTATED, NORTH_UP @ Affine.scale(1, -1)])
def test_planted_objects_land_on_their_coordinates(predict, tmp_path, capsys, transform):
    predict(write(tmp_path / "007.tif", transform=transform))
    assert "0.5 m a pixel" in capsys.readouterr().out
    crs, shapes = polygons(tmp_path / "out" / "detections.gpkg")
    assert crs == "EPSG:32633"
    assert worst_miss(shapes, transform, BOXES) < 0.01
    _, shapes = polygons(tmp_path / "out" / "detections.geojson")
    assert worst_miss(from_degrees(shapes, crs), transform, BOXES) < 0.01
    assert all(shape.exterior.is_ccw for shape in shapes)
    layer = json.loads((tmp_path / "out" / "detections.geojson").read_text())
    assert "crs" not in layer
    assert layer["features"][0]["properties"]["image"] == "007"
    assert layer["features"][0]["geometry"]["coordinates"][0][0] == pytest.approx([15, 37.95], 1e-3)


def test_planted_objects_in_a_rotated_scene_of_20000_px(predict, tmp_path):
    # In the corners, on a seam, where four windows meet, and longer than the overlap.
    boxes = [[0, 0, 30, 20], [19_960, 19_980, 20_000, 20_000], [1000, 500, 1050, 530]]
    boxes += [[9990, 9990, 10_040, 10_040], [14_500, 3300, 15_400, 3340]]
    path, profile = tmp_path / "a.tif", {"tiled": True, "sparse_ok": True, "nodata": 0}
    with rasterio.open(
        path, "w", "GTiff", 20_000, 20_000, 1, "EPSG:32633", ROTATED, "uint16", **profile
    ) as file:
        for x0, y0, x1, y1 in boxes:
            file.write(np.full((1, y1 - y0, x1 - x0), 4000, "u2"), window=((y0, y1), (x0, x1)))
    predict(path, "stretch=[0,4095]", "pictures=false", model=spotter(Tiling(1024, 1024, 24)))
    crs, shapes = polygons(tmp_path / "out" / "detections.gpkg")
    assert worst_miss(shapes, ROTATED, boxes) < 0.01
    _, shapes = polygons(tmp_path / "out" / "detections.geojson")
    assert worst_miss(from_degrees(shapes, crs), ROTATED, boxes) < 0.01


def test_windows_too_large_to_hold_are_reduced_as_they_are_read(tmp_path):
    path = write(tmp_path / "a.tif", bands("uint8", 20, 250)[:1].repeat(16, 1).repeat(16, 2))
    found = Predictor(spotter(), scale=1 / 32)(path)
    assert_found(found.boxes / 16, within=0.6)


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's programs are absent")
@pytest.mark.parametrize("count", [len(BOXES), 0])
def test_ogrinfo_opens_both_layers(predict, tmp_path, count):
    predict(write(tmp_path / "a.tif", transform=ROTATED), *["stretch=[0,65535]"] * (not count))
    for name in ("detections.geojson", "detections.gpkg"):
        command = ["ogrinfo", "-so", "-al", tmp_path / "out" / name]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert f"Feature Count: {count}\n" in result.stdout
        assert result.stderr == ""


def test_names_that_look_like_dates_or_numbers_stay_text(predict, tmp_path):
    predict(write(tmp_path / "2024-05-01.tif"), model=spotter(name="007"))
    _, _, _, (images, names, *_) = pyogrio.raw.read(tmp_path / "out" / "detections.gpkg")
    assert (images[0], names[0]) == ("2024-05-01", "007")


def test_each_coordinate_system_gets_a_layer(predict, tmp_path):
    for name, crs in (("a", "EPSG:32633"), ("b", "EPSG:32634"), ("c", "EPSG:32633")):
        write(tmp_path / "in" / f"{name}.tif", crs=crs)
    predict(tmp_path / "in")
    layers = [polygons(tmp_path / "out" / "detections.gpkg", layer=i) for i in range(2)]
    assert [(crs, len(shapes)) for crs, shapes in layers] == [("EPSG:32633", 8), ("EPSG:32634", 4)]
    assert len(polygons(tmp_path / "out" / "detections.geojson")[1]) == 12


def test_a_box_across_the_antimeridian_is_cut(predict, tmp_path):
    predict(write(tmp_path / "a.tif", None, "EPSG:4326", Affine(1e-5, 0, 179.9985, 0, -1e-5, -17)))
    _, shapes = polygons(tmp_path / "out" / "detections.geojson")
    assert sorted(shapely.get_num_geometries(shapes)) == [1, 1, 1, 2]
    assert np.abs(shapely.get_coordinates(shapes)[:, 0]).max() == 180
    areas = [(x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in BOXES]
    assert sorted(shapely.area(shapes) * 1e10) == pytest.approx(sorted(areas), 1e-3)


def test_a_world_file_gives_a_geopackage_and_no_layer_outlives_its_run(predict, tmp_path, capsys):
    predict(write(tmp_path / "a.tif"))
    PIL.Image.fromarray(picture()).save(tmp_path / "b.png")
    (tmp_path / "b.pgw").write_text("0.5\n0\n0\n-0.5\n500000.25\n4199999.75\n")
    predict(tmp_path / "b.png")
    assert "names no coordinate system" in capsys.readouterr().out
    assert worst_miss(polygons(tmp_path / "out" / "detections.gpkg")[1], NORTH_UP, BOXES) < 0.01
    assert not (tmp_path / "out" / "detections.geojson").exists()
