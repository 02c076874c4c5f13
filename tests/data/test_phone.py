import pytest
import torch

from svbrdf.config import scenes
from svbrdf.config.values import OWN
from svbrdf.data.coats import coated, draw_coat
from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.feeds import SCENES, draw_shoot
from svbrdf.data.shoot import SecondLobe, photograph, reflect
from svbrdf.errors import UserError
from svbrdf.material import Material
from svbrdf.render import Scene, render, standard, surface_points
from tests.settings import scene_config


def draws(batch, size=32):
    return Draws(draw_table(0, 0, batch), noise_bank(0, size))


def test_the_table_of_scenes_is_that_of_the_settings():
    assert {*SCENES, OWN} == set(scenes.SCENES)
    with pytest.raises(UserError, match=r"scene\.name must be one of .*'studio'"):
        scene_config(name="studio")


def test_phones_are_near_and_far_and_only_near_ones_fill_an_oblong_frame():
    shoot = draw_shoot(draws(400), scene_config(name="phone", phone=1, no_flash=0), 1, 32)
    distance, oblong = shoot.scene.light[:, 0, 2], shoot.extent.amin(1) < 1
    assert distance.min() < 1.4 and distance.max() > 9
    assert distance[oblong].median() < 2.4 < 4 < distance[~oblong].median()


def test_without_phones_first_photos_are_often_exactly_the_standard_one(make_material):
    material = make_material()
    shoot = draw_shoot(draws(40), scene_config(name="phone", phone=0, no_flash=0), 1, 32)
    photos, _ = photograph(Material.stack([material] * 40), shoot)
    errors = (photos - standard.capture_photos(material, 1)).abs().mean((1, 2, 3, 4))
    assert (errors < 1e-3).sum() >= 8 and errors.median() < 0.01


def test_a_second_lobe_like_the_first_changes_nothing_and_a_stretched_one_draws_the_highlight_out():
    material, points = Material.uniform((33, 33), 0.1, 0.25)[None, None], surface_points((33, 33))[None, None]
    scene, one = Scene.point([[(0, 0, 3)]], [[(0, 0, 3)]], 24), torch.ones(1, 1, 1, 1, 1)
    alike = reflect(material, scene, points, SecondLobe(share=0.5 * one, roughness=one, stretch=torch.zeros(2, 1, 1)))
    torch.testing.assert_close(alike, render(material, scene, points), atol=1e-4, rtol=0.01)
    along_x = torch.tensor([0.7, 0])[:, None, None]
    drawn_out = reflect(material, scene, points, SecondLobe(share=one, roughness=one, stretch=along_x))[0, 0, 0]
    assert drawn_out[16, 20] > 1.5 * drawn_out[20, 16]


def test_a_coat_makes_a_metal_a_glossy_dielectric_with_a_grain_and_leaves_the_others_alone():
    metal = Material.stack([Material.uniform((32, 32), 0, 0.9, (0.8, 0.5, 0.2))] * 100)
    coat = draw_coat(draws(100), 0.5, 32)
    result, applied = coated(metal, metal.normal, coat), coat.applied.flatten()
    assert all(torch.equal(a, b) for a, b in zip(result[~applied].maps, metal[~applied].maps, strict=True))
    result = result[applied]
    assert result.specular.max() < 0.11 and result.roughness.median() < 0.4
    assert (result.diffuse[:, 0] >= result.diffuse[:, 2]).all() and result.normal[:, :2].std() > 0.01
