import pytest
import torch
from PIL import Image

from svbrdf.io.images.sheets import GAP, LABEL_HEIGHT
from svbrdf.material import Material
from svbrdf.report.preview import relit, write_preview


def test_the_preview_shows_the_photo_the_maps_and_a_light_from_the_upper_left(tmp_path):
    material = Material.uniform((300, 600), diffuse=(0.5, 0, 0), roughness=0.4, specular=0.04)
    material = material.with_extras(height=torch.arange(600.0).expand(1, 300, 600))
    write_preview(tmp_path / "preview.png", torch.full((3, 600, 1200), 0.214), material)
    image = Image.open(tmp_path / "preview.png")
    step_x, step_y = 256 + GAP, 128 + LABEL_HEIGHT + GAP
    assert image.size == (4 * step_x + GAP, 2 * step_y + GAP)

    def pixel(tile, x=128, y=64):
        return image.getpixel((GAP + tile % 4 * step_x + x, GAP + LABEL_HEIGHT + tile // 4 * step_y + y))

    expected = [(127.5,) * 3, (127.5, 127.5, 255), (187.5, 0, 0), (102,) * 3, (56,) * 3, (128,) * 3]
    for tile, colour in enumerate(expected):
        assert pixel(tile) == pytest.approx(colour, abs=1)
    assert pixel(6, 40, 5)[1] > pixel(6, 215, 122)[1] + 40
    assert pixel(7)[0] > 2 * pixel(7)[2]
    assert image.crop((GAP, 0, step_x, LABEL_HEIGHT)).convert("L").getextrema()[1] > 150


def test_a_sliver_still_has_room_for_its_labels(tmp_path):
    sliver = Material.uniform((2000, 3)).with_extras(height=torch.zeros(1, 2000, 3))
    write_preview(str(tmp_path / "preview.png"), torch.zeros(3, 2000, 3), sliver)
    assert Image.open(tmp_path / "preview.png").width > 240


def test_a_cut_out_is_relit_only_where_it_is_solid():
    solid = (torch.arange(256) < 100).float().expand(1, 256, 256)
    picture = relit(Material.uniform((256, 256)).with_extras(opacity=solid))
    assert picture[..., :100].min() > 0 and picture[..., 100:].max() == 0
