import pytest
import torch

from svbrdf.data.feeds import SCENES
from svbrdf.evaluation.photography import scene_photos, scene_settings


def take(material, scene, photos, seed=0, name="oak"):
    return scene_photos(material, photos, scene_settings(scene, ()), seed, name)[0]


@pytest.mark.parametrize("scene", [name for name in SCENES if name != "fixed-angles"])
def test_more_photos_leave_the_first_as_they_were(make_material, scene):
    one, many = (take(make_material(), scene, photos) for photos in (1, 20))
    assert many.shape == (20, 3, 32, 32) and many.isfinite().all()
    torch.testing.assert_close(many[:1], one)


def test_the_seed_and_the_name_decide_the_photos(make_material):
    first, again, *others = (
        take(make_material(), "phone", 1, seed, name) for seed, name in [(0, "a"), (0, "a"), (1, "a"), (0, "b")]
    )
    assert torch.equal(first, again) and all((first - other).abs().mean() > 0.005 for other in others)


def test_scenes_start_from_their_own_settings():
    assert (scene_settings("phone", ()).phone, scene_settings("phone", ()).no_flash) == (1, 0)
    assert scene_settings("phone", ["scene.phone=0.5"]).phone == 0.5
    assert scene_settings("phone", ["scene.phone=1"]) == scene_settings("phone", ())
    assert scene_settings("phone", ["scene.no_flash=0.75"]).phone == 0.25
    assert (scene_settings("paper-2020", ()).light_jitter, scene_settings("plane", ()).misalign) == (0.01, 0)


def test_in_any_light_only_daylight_has_a_direction(make_material):
    lights = [scene_photos(make_material(), 1, scene_settings("any-light", ()), 0, name)[1] for name in "abcdefgh"]
    assert {(light.flash, light.azimuth is None) for light in lights} == {(True, True), (False, False)}
