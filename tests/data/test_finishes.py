from dataclasses import replace

import pytest
import torch

from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.feeds import draw_shoot
from svbrdf.data.finishes import foiled, is_metal, metal_hint, no_darker_than, plain
from svbrdf.data.inlays import labelled
from svbrdf.material import Material
from tests.settings import scene_config


def draws(batch):
    return Draws(draw_table(0, 0, batch), noise_bank(0, 32))


def test_no_dielectric_is_quite_black_but_a_metal_has_no_diffuse_colour():
    black, metal = (Material.uniform((32, 32), 0, 0.3, specular) for specular in (0.04, 0.6))
    after = no_darker_than(Material.stack([black, metal]), 0.02).diffuse
    assert after[0].min() == pytest.approx(0.02) and after[1].max() < 1e-5


def test_a_dark_brown_stays_brown():
    red, _, blue = no_darker_than(Material.uniform((2, 2), (0.02, 0.005, 0.002))[None], 0.01).diffuse[0, :, 0, 0]
    assert red > 4 * blue


def test_samples_that_are_not_picked_stay_as_they_are(make_material):
    before = make_material((32, 32))[None]
    after = plain(foiled(before, draws(1), torch.zeros(1, 1, 1, 1, dtype=torch.bool)), draws(1), 0)
    for ours, theirs in zip(after.maps, before.maps, strict=True):
        torch.testing.assert_close(ours, theirs)


def test_the_network_is_told_of_all_foil_and_the_hint_never_lies(make_material):
    dielectric = replace(make_material((32, 32)), specular=torch.full((3, 32, 32), 0.04))
    foil = (drawn := draws(200)).chance(0.5, 1, 1, 1)
    after = foiled(Material.stack([dielectric] * 200), drawn, foil)
    share, hint = is_metal(after).float().mean((1, 2, 3)), metal_hint(after, drawn, foil)
    assert torch.equal(share == 1, foil.flatten()) and (after.diffuse * is_metal(after)).max() == 0
    assert share[hint > 0].min() > 0.85 and share[hint < 0].max() == 0 and hint[share == 1].min() == 1


def test_a_plain_surface_keeps_its_mean_colour_and_its_relief(make_material):
    before = make_material((32, 32))[None]
    after = plain(before, Draws(torch.zeros(1, 2)), 1)
    torch.testing.assert_close(after.diffuse[..., 0, 0], before.diffuse.mean((2, 3)), atol=1e-3, rtol=0)
    assert after.diffuse.std((2, 3)).max() < 1e-6 and torch.equal(after.normal, before.normal)


def test_a_label_is_a_pale_dielectric_on_part_of_its_share_of_the_samples():
    before = Material.stack([Material.uniform((32, 32), 0, 0.3, 0.6)] * 200)
    after = labelled(before, draws(200), 0.5)
    inside = ~is_metal(after)
    covered = inside.float().mean((1, 2, 3))
    assert 80 < (covered > 0).sum() < 120 and covered.max() < 0.9
    assert after.diffuse.amax(1, keepdim=True)[inside].min() > 0.24
    for ours, theirs in zip(after.maps, before.maps, strict=True):
        assert torch.equal(ours * ~inside, theirs * ~inside)


def test_a_lamp_leaves_little_light_in_the_shade():
    lamp, sky = (draw_shoot(draws(50), scene_config(name="daylight", phone=1, lamp=s), 1, 32) for s in (1, 0))
    assert lamp.scene.ambient.max() < 0.25 < sky.scene.ambient.mean()
