import math
import re
from dataclasses import replace

import pytest
import torch

from svbrdf.color import luminance
from svbrdf.edits import Edits
from svbrdf.errors import UserError
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.material.finishing import finish
from svbrdf.material.metalness import to_metalness
from svbrdf.material.plausibility import check_base_color
from svbrdf.render import surface_points


def edited(material, edits):
    return finish(material, edits=edits).material


def half_metal():
    metalness = torch.tensor([[[0.0, 1.0]]])
    color = torch.tensor([0.6, 0.3, 0.1]).reshape(3, 1, 1).expand(3, 1, 2)
    return Material.from_metalness(Material.uniform((1, 2)).normal, color, torch.full((1, 1, 2), 0.3), metalness)


def test_no_edit_changes_nothing(make_material):
    material = make_material()
    assert all(map(torch.equal, edited(material, Edits(width=2)).maps, material.maps))
    assert Edits().changes() == {} and Edits(relief=2, even=True).changes() == {"relief": 2, "even": True}


@pytest.mark.parametrize("factor", [0, 0.5, 3, -1])
def test_relief_multiplies_the_slopes(make_material, factor):
    material = make_material()
    result = edited(material, Edits(relief=factor))
    torch.testing.assert_close(tilt_from_normal(result.normal), factor * tilt_from_normal(material.normal))
    torch.testing.assert_close(result.normal.norm(dim=0), torch.ones(32, 32))


def test_roughness_is_added_and_stays_in_range(make_material):
    material = make_material()
    result = edited(material, Edits(roughness=0.4))
    torch.testing.assert_close(result.roughness, (material.roughness + 0.4).clamp(0, 1))
    assert torch.equal(material.roughness, make_material().roughness)


@pytest.mark.parametrize(("metal", "metalness"), [("auto", [0, 1]), ("no", [0, 0]), ("yes", [1, 1])])
def test_brightness_multiplies_the_base_colour_of_metal_and_dielectric_alike(metal, metalness):
    color, found = to_metalness(edited(half_metal(), Edits(brightness=2, metal=metal)))
    torch.testing.assert_close(color[:, 0].T, torch.tensor([[1.0, 0.6, 0.2]] * 2), atol=1e-4, rtol=0)
    assert found.flatten().tolist() == pytest.approx(metalness, abs=1e-4)


def test_brightness_leaves_a_dielectric_its_own_reflectance():
    result = edited(Material.uniform((2, 2), diffuse=0.4, specular=0.02), Edits(brightness=0.5))
    torch.testing.assert_close(result.maps, Material.uniform((2, 2), diffuse=0.2, specular=0.02).maps)


@pytest.mark.parametrize(
    "wrong",
    [{"relief": math.nan}, {"roughness": 30}, {"brightness": -1}, {"metal": "gold"}, {"width": 0}, {"width": math.inf}],
)
def test_a_wrong_value_names_its_option(wrong):
    with pytest.raises(UserError, match=f"--{next(iter(wrong))} "):
        Edits(**wrong)


def test_fine_and_coarse_relief_scale_their_own_slopes_and_the_height():
    x = surface_points((8, 400))[0]
    fine, coarse = torch.sin(200 * x)[None] / 2000, torch.sin(2 * torch.pi * x)[None] / 60
    slope = [-torch.gradient(part, spacing=2 / 400, dim=2)[0] for part in (fine, coarse)]
    given = replace(Material.uniform((8, 400)), normal=normal_from_tilt(torch.cat([slope[0] + slope[1], 0 * fine])))
    finished = finish(given.with_extras(height=fine + coarse), edits=Edits(fine_relief=2, coarse_relief=0.5))
    inner = ..., slice(20, -20)
    torch.testing.assert_close(
        tilt_from_normal(finished.material.normal)[:1][inner], (2 * slope[0] + slope[1] / 2)[inner], atol=0.005, rtol=0
    )
    torch.testing.assert_close(finished.height[inner], (2 * fine + coarse / 2)[inner], atol=3e-4, rtol=0)


def test_roughness_contrast_scales_what_there_is_and_borrows_what_there_is_not(make_material):
    varied = make_material()
    for factor in (0, 1.5):
        roughness = edited(varied, Edits(roughness_contrast=factor)).roughness
        torch.testing.assert_close(roughness, torch.lerp(varied.roughness.mean(), varied.roughness, factor))
    dark = (torch.arange(64) % 8 == 0).expand(1, 64, 64)
    plain = replace(Material.uniform((64, 64)), diffuse=torch.where(dark, 0.1, 0.5).expand(3, -1, -1))
    roughness = edited(plain, Edits(roughness_contrast=2)).roughness
    assert roughness[dark].min() > roughness[~dark].max() + 0.05 and roughness.mean() == pytest.approx(0.6, abs=1e-3)


@pytest.mark.parametrize("metalness", [0.0, 1.0])
def test_saturation_and_warmth_change_the_hue_and_not_the_luminance(metalness):
    color, flat = torch.tensor([0.5, 0.3, 0.2])[:, None, None], Material.uniform((1, 1))
    given = Material.from_metalness(flat.normal, color, flat.roughness, torch.full((1, 1, 1), metalness))
    edits = Edits(saturation=0), Edits(saturation=1.5), Edits(warmth=1), Edits(warmth=-1)
    grey, vivid, warm, cold = colors = [to_metalness(edited(given, each))[0] for each in edits]
    assert all(luminance(each).item() == pytest.approx(luminance(color).item(), abs=1e-4) for each in colors)
    assert grey.std() < 1e-4 and vivid.std() == pytest.approx(1.5 * color.std().item(), abs=1e-3)
    assert warm[0] / warm[2] > 1.5 * color[0] / color[2] > 2.25 * cold[0] / cold[2]


def test_a_black_is_reported_and_the_brightness_that_is_named_lifts_it(caplog):
    black = Material.uniform((4, 4), diffuse=0)
    assert check_base_color(black, "coal") == {"too_dark": 1, "too_bright": 0}
    factor = float(re.search(r"--brightness of ([\d.]+)", caplog.text)[1])
    assert check_base_color(edited(black, Edits(brightness=factor)), "coal")["too_dark"] == 0


def test_a_mask_confines_every_edit_and_turns_with_the_maps(make_material):
    material, mask = make_material(), torch.tensor([[1.0, 0.0]]).repeat_interleave(16, 1)
    edits = Edits(relief=2, fine_relief=2, roughness=0.1, roughness_contrast=2, saturation=0, metal="yes", even=True)
    confined = edited(material, replace(edits, rotate=180, mask=mask))
    for before, after in zip(finish(material, edits=Edits(rotate=180)).material.maps, confined.maps, strict=True):
        assert torch.equal(before[..., :16], after[..., :16]) and not torch.allclose(before[..., 16:], after[..., 16:])
    assert to_metalness(confined)[1][..., 16:].min() == 1


def test_roughness_is_set_to_a_range(make_material):
    roughness = edited(make_material(), Edits(roughness_range=(0.1, 0.3))).roughness
    assert (roughness.min(), roughness.max()) == pytest.approx((0.1, 0.3)) and 0.03 < roughness.std() < 0.06
    assert edited(Material.uniform((4, 4)), Edits(roughness_range=(0.1, 0.3))).roughness.mean() == pytest.approx(0.2)


@pytest.mark.parametrize("authored", [False, True])
@pytest.mark.parametrize("color", [0.0, 0.03, (0.3, 0.01, 0.01), (0.0, 0.0, 0.8), (0.95, 0.7, 0.3)])
def test_a_region_made_metal_is_wholly_metal_and_the_rest_stays(color, authored):
    given, left = Material.uniform((4, 8), diffuse=color, specular=0.06), torch.arange(8).expand(4, 8) < 4
    plain = finish(given, authored=authored)
    foil = finish(given, authored=authored, edits=Edits(regions=[{"mask": left, "metal": "yes"}]))
    base_color, metalness = to_metalness(foil.material, authored=foil.authored)
    assert metalness[:, left].min() == 1 and 0.49 < luminance(base_color)[:, left].min() < 0.75
    assert base_color[:, 0, 0].argmax() == given.diffuse[:, 0, 0].argmax() and foil.authored == authored
    for before, after in zip(plain.material.images, foil.material.images, strict=True):
        assert torch.equal(before[:, ~left], after[:, ~left])


def test_regions_act_in_order_over_the_edits_of_the_whole():
    place = torch.arange(4).expand(2, 4)
    regions = [{"mask": place < 2, "roughness": -0.3}, {"mask": place % 2, "roughness_range": (0.9, 0.9)}]
    result = edited(Material.uniform((2, 4)), Edits(roughness=0.1, regions=regions))
    assert result.roughness[0, 0].tolist() == pytest.approx([0.4, 0.9, 0.7, 0.9]) and set(result.extras) == {"height"}


def test_relief_in_a_region_leaves_no_cliff_at_its_edge():
    x = surface_points((32, 128))[0]
    wave = 0.02 * torch.cos(8 * torch.pi * x)[None]
    normal = normal_from_tilt(torch.cat([-torch.gradient(wave, spacing=2 / 128, dim=2)[0], 0 * wave]))
    given = replace(Material.uniform((32, 128)), normal=normal).with_extras(height=wave)
    height = finish(given, edits=Edits(regions=[{"mask": x.abs() < 0.5, "relief": 3}])).height
    assert height.diff().abs().max() == pytest.approx(3 * wave.diff().abs().max().item(), rel=0.1)
