import math
from dataclasses import replace

import pytest
import torch

from svbrdf import compiling
from svbrdf.config import load_config
from svbrdf.data import feeds
from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.feeds import SCENES, draw_shoot, feed, photo_count
from svbrdf.data.library import Library
from svbrdf.data.pool import Pool
from svbrdf.data.shoot import photograph, where
from svbrdf.io.materials.strips import write_strip
from svbrdf.material import Material, resize
from svbrdf.render import standard
from tests.settings import scene_config

CPU = torch.device("cpu")
BANK = noise_bank(0, 32)


def batch_of(config, rows=slice(None), step=0, photos=2):
    config = replace(config, train=replace(config.train, batch=6))
    pool = Pool(Library(config), config, CPU, rows)
    pool.advance(step)
    return feed(pool.atlases(), Draws(draw_table(0, step, 6)[rows], BANK), config, photos)


def shoot_of(batch=500, photos=3, **settings):
    return draw_shoot(Draws(draw_table(0, 0, batch), BANK), scene_config(**settings), photos, 32)


@pytest.mark.parametrize("scene", SCENES)
def test_every_scene_gives_photos_in_range_for_up_to_sixteen(scene):
    batch = batch_of(load_config("smoke", [f"scene.name={scene}"]), photos=16)
    assert batch.photos.shape == (6, 16, 3, 32, 32)
    assert batch.photos.min() >= 0 and batch.photos.max() <= 1 + 1e-6 and batch.photos.mean() > 0.02
    assert batch.lighting.log_shading.isfinite().all() and batch.lighting.flash.isfinite().all()
    torch.testing.assert_close(batch.material.normal.norm(dim=1), torch.ones(6, 32, 32))


def test_a_sample_does_not_depend_on_how_the_batch_is_split():
    config = load_config("smoke")
    whole, part = batch_of(config), batch_of(config, slice(3, 6))
    torch.testing.assert_close(part.material.diffuse, whole.material.diffuse[3:])
    assert (part.photos - whole.photos[3:]).abs().mean() < 1e-5
    assert not torch.allclose(whole.photos, batch_of(config, step=1).photos)


def test_clean_photos_from_above_the_centre_are_the_standard_capture(make_material):
    shoot = shoot_of(40, 1, phone=0, no_flash=0, light_jitter=0, camera_jitter=0)
    photos, _ = photograph(Material.stack([make_material()] * 40), shoot)
    centred = shoot.scene.light[:, 0, :2].abs().sum(-1) == 0
    assert 28 <= centred.sum() < 40
    assert (photos[centred] - standard.capture_photos(make_material(), 1)).abs().mean() < 1e-5


def test_the_shading_label_is_the_photo_of_a_matte_surface():
    shoot = shoot_of(100, 2, phone=1, no_flash=0, misalign=0)
    linear = shoot.__class__(**{**vars(shoot), "sensor": shoot.sensor.__class__(bits=None)})
    photos, lighting = photograph(Material.stack([Material.uniform((32, 32), 0.1, 1.0, 0.0)] * 100), linear)
    ratio = resize(photos.mean(2, keepdim=True), (16, 16)) / (0.1 * lighting.log_shading.exp())
    assert (ratio - 1).abs().quantile(0.99) < 0.02


def test_flash_is_the_phone_scene_with_clean_standard_photos():
    flash, phone = (shoot_of(name=name, light_jitter=0, camera_jitter=0) for name in ("flash", "phone"))
    assert torch.equal(flash.scene.light, phone.scene.light) and phone.sensor.noise[phone.standard].any()
    assert torch.equal(flash.sensor.noise, where(~phone.standard, phone.sensor.noise, 0))


def test_the_2019_scene_keeps_its_camera_at_the_intended_distance():
    scene = shoot_of(name="paper-2019", light_jitter=0, camera_jitter=0).scene
    torch.testing.assert_close(scene.camera[:, 1:].norm(dim=-1), torch.full((500, 2), 2.75))
    torch.testing.assert_close(scene.light[:, 1:].norm(dim=-1), torch.full((500, 2), 2.197))
    assert scene.light[:, 0, :2].abs().max() == pytest.approx(0.75, abs=0.01)
    assert scene.intensity.median() == pytest.approx(15 * math.pi, rel=0.08)
    assert shoot_of(name="paper-2019", augment=False).scene.intensity.item() == pytest.approx(13 * math.pi)


def test_fixed_angles_run_evenly_from_90_to_22_degrees():
    light = shoot_of(1, 4, name="fixed-angles", light_jitter=0).scene.light[0]
    assert torch.asin(light[:, 2] / 2.197).rad2deg().tolist() == pytest.approx([90, 67.5, 45, 22.5], abs=0.05)


def test_only_later_photos_are_misaligned():
    shift = shoot_of(name="plane", misalign=2).shift
    assert shift[:, 0].abs().max() == 0 and shift[:, 1:].std() == pytest.approx(2, rel=0.1)


def test_photo_counts_are_uniform_or_favour_the_fewest():
    def shares(**settings):
        counts = [photo_count(scene_config(**settings), 0, step) for step in range(1000)]
        return [counts.count(number) / 1000 for number in range(1, 6)]

    assert shares(fewest_share=0) == pytest.approx([0.2] * 5, abs=0.04)
    assert shares(fewest_share=0.5) == pytest.approx([0.6, 0.1, 0.1, 0.1, 0.1], abs=0.04)
    assert shares(photos=(3, 3)) == [0, 0, 1, 0, 0]


def test_the_file_feed_keeps_photos_and_maps_aligned(make_material, tmp_path):
    material = make_material((48, 48))
    write_strip(tmp_path / "strip.png", material, torch.stack([material.diffuse, material.diffuse / 2]))
    batch = batch_of(load_config("smoke", {"data.paths": [tmp_path], "data.feed": "files", "scene.photos": 2}))
    torch.testing.assert_close(batch.photos[:, 0], batch.material.diffuse, atol=0.015, rtol=0)
    torch.testing.assert_close(batch.photos[:, 1], batch.material.diffuse / 2, atol=0.015, rtol=0)
    assert len(batch.photos.flatten(1).unique(dim=0)) == 6


@pytest.mark.parametrize("step", range(3))
def test_the_shortcuts_of_the_cpu_give_what_the_whole_batch_does(step, monkeypatch):
    config = load_config("smoke", ["data.size=32", "augment.coat=0.7", "augment.mask=0.3", "augment.blend=0.2"])
    quick = batch_of(config, step=step)
    for module in (feeds, compiling):
        monkeypatch.setattr(module, "may_choose", lambda tensor: False)
    whole = batch_of(config, step=step)
    for ours, theirs in zip(quick.material.maps, whole.material.maps, strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)
    assert (quick.photos - whole.photos).abs().mean() < 1e-4  # Rounding may tip a pixel to the next level.
