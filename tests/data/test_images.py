import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from tests.data import made

from nadirlab.data import images
from nadirlab.data.images import check_image, read_image
from nadirlab.errors import UserError


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1"])
def test_every_mode_becomes_rgb(tmp_path, mode):
    path = made.image(tmp_path / "é.png", mode=mode)
    with PIL.Image.open(path) as stored:
        assert np.array_equal(read_image(path), np.array(stored.convert("RGB")))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_is_applied_to_pixels_and_size(tmp_path, suffix, orientation):
    path = made.image(tmp_path / f"a{suffix}", 20, 10, exif=made.exif(orientation))
    with path.open("rb") as file, PIL.Image.open(file) as stored:
        upright = np.array(PIL.ImageOps.exif_transpose(stored))
    assert np.array_equal(read_image(path), upright)
    assert check_image(path)[:2] == ((10, 20) if orientation > 4 else (20, 10))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp", ".webp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.95])
def test_a_truncated_image_is_refused(tmp_path, suffix, share):
    path = made.image(tmp_path / f"cut{suffix}", 600, 520)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(UserError, match=r"cut\..* Replace it"):
        check_image(path)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3)])
def test_sixteen_bits_are_refused_rather_than_cut_to_black(tmp_path, name, shape):
    cv2.imwrite(tmp_path / name, np.full(shape, 200, np.uint16))
    with pytest.raises(UserError, match="more than 8 bits"):
        read_image(tmp_path / name)


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    path = made.image(tmp_path / "a.bmp")
    data = bytearray(path.read_bytes())
    data[18:26] = (40_000).to_bytes(4, "little") * 2
    path.write_bytes(data)
    with pytest.raises(
        UserError, match=f"40,000 × 40,000 px, over the limit of {images.MAX_PIXELS:,}"
    ):
        check_image(path)
