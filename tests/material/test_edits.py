import math
import re
from dataclasses import replace

import pytest
import torch

from svbrdf.color import luminance
from svbrdf.errors import UserError
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.material.edits import Edits, apply_edits
from svbrdf.material.finishing import finish
from svbrdf.material.metalness import to_metalness
from svbrdf.material.plausibility import check_base_color
from svbrdf.render import surface_points


def half_metal():
    metalness = torch.tensor([[[0.0, 1.0]]])
    color = torch.tensor([0.6, 0.3, 0.1]).reshape(3, 1, 1).expand(3, 1, 2)
    return Material.from_metalness(Material.uniform((1, 2)).normal, color, torch.full((1, 1, 2), 0.3), metalness)


def test_no_edit_changes_nothing(make_material):
    material = make_material()
    assert all(map(torch.equal, apply_edits(material, Edits(width=2)).maps, material.maps))
    assert Edits().changes() == {} and Edits(relief=2, even=True).changes() == {"relief": 2, "even": True}


@pytest.mark.parametrize("factor", [0, 0.5, 3, -1])
def test_relief_multiplies_the_slopes(make_material, factor):
    material = make_material()
    edited = apply_edits(material, Edits(relief=factor))
    torch.testing.assert_close(tilt_from_normal(edited.normal), factor * tilt_from_normal(material.normal))
    torch.testing.assert_close(edited.normal.norm(dim=0), torch.ones(32, 32))


def test_roughness_is_added_and_stays_in_range(make_material):
    material = make_material()
    edited = apply_edits(material, Edits(roughness=0.4))
    torch.testing.assert_close(edited.roughness, (material.roughness + 0.4).clamp(0, 1))
    assert torch.equal(material.roughness, make_material().roughness)


@pytest.mark.parametrize(("metal", "metalness"), [("auto", [0, 1]), ("no", [0, 0]), ("yes", [1, 1])])
def test_brightness_multiplies_the_base_colour_of_metal_and_dielectric_alike(metal, metalness):
    color, found = to_metalness(apply_edits(half_metal(), Edits(brightness=2, metal=metal)))
    torch.testing.assert_close(color[:, 0].T, torch.tensor([[1.0, 0.6, 0.2]] * 2), atol=1e-4, rtol=0)
    assert found.flatten().tolist() == pytest.approx(metalness, abs=1e-4)


def test_brightness_leaves_a_dielectric_its_own_reflectance():
    edited = apply_edits(Material.uniform((2, 2), diffuse=0.4, specular=0.02), Edits(brightness=0.5))
    torch.testing.assert_close(edited.maps, Material.uniform((2, 2), diffuse=0.2, specular=0.02).maps)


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
    finished = finish(given, height=fine + coarse, edits=Edits(fine_relief=2, coarse_relief=0.5))
    inner = ..., slice(20, -20)
    torch.testing.assert_close(
        tilt_from_normal(finished.material.normal)[:1][inner], (2 * slope[0] + slope[1] / 2)[inner], atol=0.005, rtol=0
    )
    torch.testing.assert_close(finished.height[inner], (2 * fine + coarse / 2)[inner], atol=3e-4, rtol=0)


def test_roughness_contrast_scales_what_there_is_and_borrows_what_there_is_not(make_material):
    varied = make_material()
    for factor in (0, 1.5):
        roughness = apply_edits(varied, Edits(roughness_contrast=factor)).roughness
        torch.testing.assert_close(roughness, torch.lerp(varied.roughness.mean(), varied.roughness, factor))
    dark = (torch.arange(64) % 8 == 0).expand(1, 64, 64)
    plain = replace(Material.uniform((64, 64)), diffuse=torch.where(dark, 0.1, 0.5).expand(3, -1, -1))
    roughness = apply_edits(plain, Edits(roughness_contrast=2)).roughness
    assert roughness[dark].min() > roughness[~dark].max() + 0.05 and roughness.mean() == pytest.approx(0.6, abs=1e-3)


@pytest.mark.parametrize("metalness", [0.0, 1.0])
def test_saturation_and_warmth_change_the_hue_and_not_the_luminance(metalness):
    color, flat = torch.tensor([0.5, 0.3, 0.2])[:, None, None], Material.uniform((1, 1))
    given = Material.from_metalness(flat.normal, color, flat.roughness, torch.full((1, 1, 1), metalness))
    edits = Edits(saturation=0), Edits(saturation=1.5), Edits(warmth=1), Edits(warmth=-1)
    grey, vivid, warm, cold = colors = [to_metalness(apply_edits(given, each))[0] for each in edits]
    assert all(luminance(each).item() == pytest.approx(luminance(color).item(), abs=1e-4) for each in colors)
    assert grey.std() < 1e-4 and vivid.std() == pytest.approx(1.5 * color.std().item(), abs=1e-3)
    assert warm[0] / warm[2] > 1.5 * color[0] / color[2] > 2.25 * cold[0] / cold[2]


def test_a_black_is_reported_and_the_brightness_that_is_named_lifts_it(caplog):
    black = Material.uniform((4, 4), diffuse=0)
    assert check_base_color(black, "coal") == {"too_dark": 1, "too_bright": 0}
    factor = float(re.search(r"--brightness of ([\d.]+)", caplog.text)[1])
    assert check_base_color(apply_edits(black, Edits(brightness=factor)), "coal")["too_dark"] == 0


def test_a_mask_confines_every_edit_and_turns_with_the_maps(make_material):
    material, mask = make_material(), torch.tensor([[1.0, 0.0]]).repeat_interleave(16, 1)
    edits = Edits(relief=2, fine_relief=2, roughness=0.1, roughness_contrast=2, saturation=0, metal="yes", even=True)
    inside, confined = (finish(material, edits=replace(edits, rotate=180, mask=each)).material for each in (None, mask))
    for before, after in zip(finish(material, edits=Edits(rotate=180)).material.maps, confined.maps, strict=True):
        assert torch.equal(before[..., :16], after[..., :16]) and not torch.allclose(before[..., 16:], after[..., 16:])
    assert finish(material, edits=Edits(rotate=180, mask=mask)).mask[0, 0].tolist() == [0] * 16 + [1] * 16
    torch.testing.assert_close(confined.specular[..., 16:], inside.specular[..., 16:])
