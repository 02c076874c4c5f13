import dataclasses
import math

import torch

from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.feeds import draw_shoot
from svbrdf.data.finishes import nearer_matte
from svbrdf.data.shoot import photograph
from svbrdf.material import Material, normal_from_tilt
from svbrdf.render import standard, surface_points
from tests.settings import scene_config


def shoot_of(batch, phone, **more):
    draws = Draws(draw_table(0, 0, batch), noise_bank(0, 32))
    return draw_shoot(draws, scene_config(name="daylight", phone=phone, **more), 1, 32)


def test_without_phones_the_photos_are_like_the_standard_daylight_photo(make_material):
    material, shoot = make_material(), shoot_of(12, 0)
    photos, lighting = photograph(Material.stack([material] * 12), shoot)
    for photo, (x, y) in zip(photos, lighting.sun.tolist(), strict=True):
        assert (photo - standard.daylight_photo(material, math.degrees(math.atan2(y, x)))).abs().mean() < 0.02


def test_grooves_are_darker_with_shadows_and_the_true_shading_is_that_of_a_flat_surface():
    shoot, flat = shoot_of(40, 1), Material.stack([Material.uniform((32, 32), 0.2, 1, 0)] * 40)
    shoot = dataclasses.replace(shoot, auto_exposure=None, sensor=type(shoot.sensor)(bits=None))
    photos, lighting = photograph(flat, shoot)
    seen = torch.nn.functional.avg_pool2d(photos.mean(2), 2)
    assert (seen / (0.2 * lighting.log_shading[:, 0].exp())).log().abs().mean() < 0.02

    slopes = torch.sin(12 * surface_points((32, 32))[:2])
    grooved = dataclasses.replace(flat, normal=normal_from_tilt(slopes).expand(40, -1, -1, -1))
    ratio = photograph(grooved, shoot)[0] / photograph(grooved, dataclasses.replace(shoot, shadows=None))[0]
    assert ratio.max() < 1.001 and ratio.amin((1, 2, 3, 4)).median() < 0.3


def test_the_direction_is_told_exactly_or_with_doubt_or_not_at_all():
    shoot = shoot_of(600, 0)
    told, untold = (shoot.sun_hint == shoot.sun).all(1), (shoot.sun_hint == 0).all(1)
    assert min(share.float().mean() for share in (told, untold, ~told & ~untold)) > 0.15
    agreement = (shoot.sun_hint * shoot.sun).sum(1)[~told & ~untold]
    assert agreement.mean() > 0.3 and agreement.min() < 0


def test_even_light_without_a_phone_shows_the_colour_map_and_no_direction(make_material):
    maps, shoot = make_material(), shoot_of(8, 0, even=1)
    metalness = (surface_points((32, 32))[:1] > 0).float()
    material = Material.stack([Material.from_metalness(maps.normal, maps.diffuse, maps.roughness, metalness)] * 8)
    photos, lighting = photograph(material, dataclasses.replace(shoot, sensor=type(shoot.sensor)(bits=None)))
    assert (photos[:, 0] - maps.diffuse + 0.04 * metalness).abs().max() < 1e-3 and not lighting.sun.any()


def test_in_even_light_the_target_is_nearer_matte_and_keeps_its_pattern(make_material):
    glossy = Material.stack([make_material()] * 2)
    shift = (nearer_matte(glossy, torch.tensor([0.8, 0])).roughness - glossy.roughness).flatten(1)
    assert shift[0].min() > 0.05 and shift[0].std() < 1e-6 and not shift[1].any()
