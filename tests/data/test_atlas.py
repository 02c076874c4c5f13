import dataclasses
import math

import pytest
import torch

from svbrdf.config import AugmentConfig
from svbrdf.data.atlas import Atlas, Crop, layout_of, pack
from svbrdf.data.augment import PLAIN_CROPS, draw_changes, draw_crop, draw_mix, vary
from svbrdf.data.draws import Draws, draw_table
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.render import surface_points


def atlas_of(material, photos=None, samples=1):
    return Atlas(pack(material, photos), layout_of([(material.size, 0)] * samples))


def draws(batch):
    return Draws(draw_table(0, 0, batch))


def one_crop(atlas, centre, angle=0.0, mirror=1, level=0):
    cos, sin = math.cos(angle), math.sin(angle)
    crop = Crop(
        level=atlas.layout[:, level],
        centre=torch.tensor([centre]),
        axes=torch.tensor([[[cos * mirror, -sin], [sin * mirror, cos]]]),
        spacing=torch.ones(1),
    )
    return atlas.crop(crop, 32)


def test_a_plain_crop_is_the_material_to_eight_bits(make_material):
    material, photos = make_material((48, 64)), torch.rand(2, 3, 48, 64)
    crop, pictures = one_crop(atlas_of(material, photos), (30.0, 20.0))
    for ours, truth in zip(crop[0].maps, material[:, 4:36, 14:46].maps, strict=True):
        torch.testing.assert_close(ours, truth, atol=0.005, rtol=0)
    torch.testing.assert_close(pictures[0], photos[..., 4:36, 14:46], atol=0.005, rtol=0)


def test_a_mip_level_is_the_area_average(make_material):
    material = make_material((64, 64))
    crop = one_crop(atlas_of(material), (16.0, 16.0), level=1)[0]
    torch.testing.assert_close(crop.diffuse[0], material.resized((32, 32)).diffuse, atol=0.005, rtol=0)


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("angle", [0, math.pi / 2, 0.7, 4.0])
@pytest.mark.parametrize("centre", [(32.0, 32.0), (-32.0, 32.0), (32.0, 96.0)])
def test_a_dome_stays_a_dome_however_it_is_turned_or_mirrored(angle, mirror, centre):
    dome = dataclasses.replace(Material.uniform((64, 64)), normal=normal_from_tilt(surface_points((64, 64))[:2]))
    crop = one_crop(atlas_of(dome), centre, angle, mirror)[0]
    torch.testing.assert_close(crop.normal[0], dome.normal[:, 16:48, 16:48], atol=0.01, rtol=0)


def test_a_stretched_crop_keeps_its_area_and_has_the_slopes_of_the_stretched_height():
    dome = dataclasses.replace(Material.uniform((128, 128)), normal=normal_from_tilt(surface_points((128, 128))[:2]))
    atlas, config = atlas_of(dome, samples=50), AugmentConfig(rotate=1, scale=(1, 1), stretch=2)
    crop = draw_crop(draws(50), atlas, 32, config)
    ratio = torch.linalg.cond(crop.axes)
    assert 1.8 < ratio.max() <= 2 and torch.allclose(crop.axes.det().abs(), torch.ones(50))
    tilt = tilt_from_normal(atlas.crop(crop, 32)[0].normal)
    # The dome's curvature along each of the crop's axes grows with the square of the step that way.
    curvature = torch.stack([tilt[:, 0].diff(dim=2).mean((1, 2)), -tilt[:, 1].diff(dim=1).mean((1, 2))], dim=1)
    torch.testing.assert_close(curvature * 64, crop.axes.square().sum(1), atol=0.03, rtol=0)


def test_crops_fall_anywhere_inside_and_not_on_the_diagonal(make_material):
    crop = draw_crop(draws(500), atlas_of(make_material((64, 96)), samples=500), 32, PLAIN_CROPS)
    assert crop.centre.amin(0).tolist() == [16, 16]
    assert crop.centre.amax(0).tolist() == [80, 48]
    assert abs(torch.corrcoef(crop.centre.T)[0, 1]) < 0.15


def test_scales_cover_their_range_and_flips_all_eight_orientations(make_material):
    atlas, config = atlas_of(make_material((256, 256)), samples=300), AugmentConfig(rotate=0, scale=(1, 4))
    crop = draw_crop(draws(300), atlas, 32, config)
    assert set((crop.spacing * 256 / crop.level[:, 1]).tolist()) == {1, 2, 4}
    assert len(crop.axes.unique(dim=0)) == 8


def test_each_sample_has_its_own_mixing_weight():
    weights = draw_mix(draws(200), 16, AugmentConfig(blend=1, mask=0))
    assert 0.1 <= weights.min() < 0.15 and 0.85 < weights.max() <= 0.9
    assert len(weights.unique()) == 200


def test_masks_are_hard_smooth_edged_and_about_half_full():
    masks = draw_mix(draws(200), 64, AugmentConfig(blend=0, mask=1))
    assert set(masks.unique().tolist()) == {0, 1}
    assert masks.mean() == pytest.approx(0.5, abs=0.03)
    assert 0.01 < masks.diff(dim=-1).abs().mean() < 0.15


def test_variation_keeps_maps_valid_and_dielectrics_grey():
    batch = Material.stack([Material.uniform((4, 4), diffuse=(0.6, 0.3, 0.1))] * 50)
    varied = vary(batch, draw_changes(draws(50), AugmentConfig(color=1, roughness=1, roughness_floor=0.1)))
    assert varied.diffuse.std(0).min() > 0.03 and varied.roughness.std(0).min() > 0.03
    assert varied.diffuse.min() >= 0 and varied.diffuse.max() <= 1 and varied.roughness.min() >= 0.1
    torch.testing.assert_close(varied.specular, batch.specular)


def test_without_augmentation_nothing_changes(make_material):
    batch = make_material()[None]
    for ours, truth in zip(vary(batch, draw_changes(draws(1), PLAIN_CROPS)).maps, batch.maps, strict=True):
        torch.testing.assert_close(ours, truth)
