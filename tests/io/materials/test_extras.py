"""Opacity, height and a user's own maps, in our folder and in library downloads."""

import shutil

import pytest
import torch

import svbrdf
from svbrdf.errors import UserError
from svbrdf.io.images import write_image
from svbrdf.io.materials import find_materials, read_material, write_material
from tests.io.materials.test_search import DIELECTRIC, IMAGES, X, assert_same, write_set

OPACITY = (4 * X).clamp(0, 1)


def test_our_folder_keeps_every_extra_by_name_also_in_a_zip(tmp_path):
    own = {"metallic": X.abs(), "sheen": 40 * torch.rand(3, 32, 32) - 7, "flow": torch.randn(2, 32, 32)}
    material = DIELECTRIC.with_extras(opacity=OPACITY, height=0.1 * X, **own)
    write_material(tmp_path / "leaf", material)
    assert not find_materials(tmp_path).skipped
    for path in (tmp_path / "leaf", shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "leaf")):
        read = read_material(path)
        assert_same(read, DIELECTRIC, 4e-3)
        torch.testing.assert_close(dict(read.extras), dict(material.extras), atol=2e-3, rtol=0)

    write_material(tmp_path / "leaf", DIELECTRIC)
    assert not read_material(tmp_path / "leaf").extras and not (tmp_path / "leaf/opacity.png").exists()


@pytest.mark.parametrize("name", ["../up", "Normal", ""])
def test_an_extra_cannot_name_another_file(tmp_path, name):
    with pytest.raises(UserError, match="needs a name of its own"):
        write_material(tmp_path / "leaf", DIELECTRIC.with_extras(**{name: X}))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("tag", "image"),
    [("Opacity", OPACITY), ("alpha", OPACITY.expand(3, -1, -1)), ("Color", torch.cat([IMAGES["color"], OPACITY]))],
)
def test_a_downloads_opacity_is_a_map_or_the_colours_alpha(tmp_path, tag, image):
    write_image(write_set(tmp_path) / f"Tiles_{tag}.png", image, 16)
    material = read_material(tmp_path)
    assert_same(material, DIELECTRIC)
    torch.testing.assert_close(material.extras["opacity"], OPACITY, atol=1e-4, rtol=0)


@pytest.mark.parametrize("alpha", [0.0, 1.0])
def test_an_even_black_or_white_alpha_is_no_opacity(tmp_path, alpha):
    write_image(write_set(tmp_path) / "Tiles_Color.png", torch.cat([IMAGES["color"], alpha + 0 * X]))
    assert not read_material(tmp_path).extras


def test_maps_that_are_not_kept_are_named(tmp_path, caplog):
    tags = "Color=color NormalGL=gl NormalDX=dx Roughness=rough Opacity=metal Emission=other Sheen=other Preview=other"
    svbrdf.export_material(write_set(tmp_path / "in", tags), "strip", tmp_path / "out")
    assert "these maps are not kept: Tiles_Emission.png, Tiles_Sheen.png\n" in caplog.text
    assert "strip has no slot for opacity" in caplog.text
