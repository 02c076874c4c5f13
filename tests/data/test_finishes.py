from dataclasses import replace

import pytest
import torch

from svbrdf.config import SceneConfig
from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.feeds import draw_shoot
from svbrdf.data.finishes import draw_foil, draw_wear, foiled, is_metal, metal_hint, plain, worn
from svbrdf.material import Material, normal_from_tilt
from svbrdf.render.sensor import Sensor, develop


def draws(batch):
    return Draws(draw_table(0, 0, batch), noise_bank(0, 32))


@pytest.fixture
def grooved():
    """With a groove down the middle."""
    tilt = torch.zeros(2, 32, 32)
    tilt[0, :, 12:16], tilt[0, :, 16:20] = 0.6, -0.6
    return replace(Material.uniform((32, 32), 0.3), normal=normal_from_tilt(tilt))[None]


def test_a_hollow_is_darker_and_less_glossy(grooved):
    after = worn(grooved, draw_wear(draws(1), 1))
    for image in (after.diffuse, after.specular):
        assert image[..., 15:17].mean() < 0.8 * image[..., :4].mean()


def test_no_dielectric_is_quite_black_but_a_metal_has_no_diffuse_colour():
    black, metal = (Material.uniform((32, 32), 0, 0.3, specular) for specular in (0.04, 0.6))
    after = worn(Material.stack([black, metal]), draw_wear(draws(2), 1)).diffuse
    assert after[0].min() > 0.01 and after[1].max() == 0


def test_samples_that_are_not_picked_stay_as_they_are(make_material):
    before = make_material((32, 32))[None]
    after = plain(worn(foiled(before, draw_foil(draws(1), 0)), draw_wear(draws(1), 0)), torch.ones(1, 1, 1, 1))
    for ours, theirs in zip(after.maps, before.maps, strict=True):
        torch.testing.assert_close(ours, theirs)


def test_foil_covers_all_or_a_print_and_the_hint_never_lies(make_material):
    dielectric = replace(make_material((32, 32)), specular=torch.full((3, 32, 32), 0.04))
    foil = draw_foil(draws(200), 0.5)
    after = foiled(Material.stack([dielectric] * 200), foil)
    share, hint = is_metal(after).float().mean((1, 2, 3)), metal_hint(after, foil)
    assert ((share > 0.1) & (share < 0.8)).any() and (after.diffuse * is_metal(after)).max() == 0
    assert share[hint > 0].min() > 0.85 and share[hint < 0].max() == 0 and (hint[share == 1] == 0).any()


def test_a_plain_surface_keeps_its_mean_colour_and_its_relief(make_material):
    before = make_material((32, 32))[None]
    after = plain(before, torch.zeros(1, 1, 1, 1))
    torch.testing.assert_close(after.diffuse[..., 0, 0], before.diffuse.mean((2, 3)), atol=1e-3, rtol=0)
    assert after.diffuse.std((2, 3)).max() < 1e-6 and torch.equal(after.normal, before.normal)


def test_crushed_blacks_are_in_the_photo_but_not_in_the_target():
    shoot = draw_shoot(draws(4), SceneConfig(name="phone", phone=1, no_flash=0, crushed=1), 1, 32)
    assert shoot.sensor.black.min() > 0 and shoot.look.black is None
    values = develop(torch.tensor([0.01, 0.5]).expand(3, 1, 2), Sensor(black=torch.tensor(0.02), encoding="linear"))
    assert values[0, 0].tolist() == pytest.approx([0, 0.5], abs=0.005)


def test_a_lamp_leaves_little_light_in_the_shade():
    lamp, sky = (draw_shoot(draws(50), SceneConfig(name="daylight", phone=1, lamp=s), 1, 32) for s in (1, 0))
    assert lamp.scene.ambient.max() < 0.25 < sky.scene.ambient.mean()
