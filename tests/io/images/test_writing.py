import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from svbrdf.errors import UserError
from svbrdf.io.images import encode_image, write_image
from svbrdf.material.maps import row_bands


@pytest.fixture
def image(monkeypatch):
    monkeypatch.setattr(row_bands, "__defaults__", (50,))
    return torch.rand(4, 9, 11, generator=torch.Generator().manual_seed(0)) * 1.2 - 0.1


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("order", [[0], [2, 1, 0], [2, 1, 0, 3]])
def test_values_are_clipped_and_rounded(tmp_path, image, suffix, bits, order):
    before = image.clone()
    write_image(path := tmp_path / "new" / f"a{suffix}", image[: len(order)], bits)
    written = np.atleast_3d(cv2.imread(path, cv2.IMREAD_UNCHANGED))[..., order]
    assert written.dtype == f"uint{bits}"
    expected = (image[: len(order)].clamp(0, 1) * (2**bits - 1)).round().permute(1, 2, 0)
    assert np.array_equal(written, expected.numpy())
    assert torch.equal(image, before)
    assert path.read_bytes() == encode_image(image[: len(order)], suffix, bits)
    assert list(path.parent.iterdir()) == [path]


def test_float_formats_keep_every_value(tmp_path, image):
    expected = image[:3].permute(1, 2, 0).numpy()
    write_image(tmp_path / "a.npy", image[:3])
    assert np.array_equal(np.load(tmp_path / "a.npy"), expected)
    exr = pytest.importorskip("OpenEXR")
    write_image(tmp_path / "a.exr", image[:3])
    write_image(tmp_path / "grey.exr", image[:1])
    assert np.array_equal(exr.File(str(tmp_path / "a.exr")).channels()["RGB"].pixels, expected)
    assert np.array_equal(exr.File(str(tmp_path / "grey.exr")).channels()["Y"].pixels, expected[..., 0])


def test_jpeg_keeps_the_colour(tmp_path):
    write_image(tmp_path / "a.jpg", torch.tensor([0.8, 0.4, 0.2])[:, None, None].expand(3, 8, 8))
    with Image.open(tmp_path / "a.jpg") as written:
        assert written.getpixel((4, 4)) == pytest.approx((204, 102, 51), abs=2)


@pytest.mark.parametrize(
    ("name", "bits", "value", "cause"),
    [("a.gif", 8, 0.0, "not a format"), ("a.jpg", 16, 0.0, "8 bits, not 16"), ("a.png", 8, np.nan, "NaN")],
)
def test_a_refused_image_leaves_the_old_file(tmp_path, name, bits, value, cause):
    (tmp_path / name).write_bytes(b"old")
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        write_image(tmp_path / name, torch.full((3, 2, 2), value), bits)
    assert (tmp_path / name).read_bytes() == b"old"
