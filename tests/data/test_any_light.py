import dataclasses

import torch

from svbrdf.data.daylight import daylight_shoot
from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.feeds import draw_shoot
from svbrdf.data.phone import phone_shoot
from svbrdf.data.shoot import photograph, where
from svbrdf.material import Material
from tests.settings import scene_config


def test_each_sample_is_photographed_as_in_its_own_scene(make_material):
    config = scene_config(name="any-light", phone=0.8, no_flash=0.5, lamp=0.4)
    draws, again = (Draws(draw_table(0, 0, 16), noise_bank(0, 32)) for _ in range(2))
    materials = Material.stack([make_material()] * 16)
    photos, lighting = photograph(materials, draw_shoot(draws, config, 2, 32))

    in_daylight = again.chance(0.5)
    flash, _ = photograph(materials, phone_shoot(again, dataclasses.replace(config, no_flash=0), 2, 32))
    day, sunlit = photograph(materials, daylight_shoot(again, config, 2, 32))
    assert 4 <= in_daylight.sum() <= 12 and torch.equal(lighting.no_flash, in_daylight)
    # Within one 8-bit step: a second lobe without a share still has its Fresnel term.
    assert (photos - where(in_daylight, day, flash)).abs().mean((1, 2, 3, 4)).max() < 1 / 255
    assert torch.equal(lighting.sun_hint, where(in_daylight, sunlit.sun_hint, 0))
