from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from scripts.simulated_scans import stony
from svbrdf import metrics
from svbrdf.capture.lamp_shots import lamp_shots
from svbrdf.capture.shots import Shots
from svbrdf.color import srgb_to_linear
from svbrdf.material import Material, normal_from_tilt, resize, tilt_from_normal
from svbrdf.refinement import pixel_fit, trials
from svbrdf.refinement.broad_fit import fit_broad
from svbrdf.refinement.detail import with_detail
from svbrdf.refinement.fitting import Refinement, refine_material
from svbrdf.refinement.rigs import FlashRig, LampRig
from svbrdf.refinement.trials import cross_validate, keep_share, relight_errors
from svbrdf.render import Scene, render, standard, surface_points
from svbrdf.render.sensor import Sensor, develop
from tests.truth.rigs import lamp_directions

GRID = [(0, 0), (-1, 1), (1, -1), (1, 1), (-1, -1), (0, 1), (1, 0), (-0.7, 0), (0, -0.7)]
LIGHTS = torch.tensor([(0.8 * x, 0.8 * y, 2.75) for x, y in GRID])


def shoot(material, intensity=(24.0,), **scene):
    radiance = render(material, Scene(light=LIGHTS, camera=LIGHTS, intensity=torch.as_tensor(intensity), **scene))
    noise = 0.003 * torch.randn(radiance.shape, generator=torch.Generator().manual_seed(0))
    return Shots(srgb_to_linear(develop(radiance, Sensor(noise=noise))), LIGHTS, LIGHTS)


def guess(truth):
    """What a network might say: weak relief, one roughness that is too high, and about the right colour."""
    normal = normal_from_tilt(0.4 * tilt_from_normal(truth.normal))
    return replace(truth, normal=normal, roughness=torch.full_like(truth.roughness, 0.65))


@pytest.fixture(scope="module")
def truth(make_material):
    x, y, _ = surface_points((24, 32))
    slopes = 0.2 * torch.stack([(9 * x).cos() * (9 * y).sin(), (9 * x).sin() * (9 * y).cos()])
    return replace(make_material((24, 32)), normal=normal_from_tilt(slopes))


def test_unseen_lights_and_the_maps_improve(truth):
    shots, start = shoot(truth), guess(truth)
    result = refine_material(start, shots[:7], intensity=[24], steps=60)
    assert result.rig.intensity.tolist() == pytest.approx([24] * 3)
    assert (
        relight_errors(result.material, result.rig, shots[7:]) < 0.5 * relight_errors(start, result.rig, shots[7:])
    ).all()
    before, after = metrics.compare(start, truth), metrics.compare(result.material, truth)
    for key in ("relight_rmse", "normal_degrees", "roughness_rmse"):
        assert after[key] < 0.7 * before[key]


def test_a_fitted_intensity_keeps_the_albedo_scale(truth):
    result = refine_material(guess(truth), shoot(truth, (12.0,)), steps=40)
    assert result.rig.intensity.tolist() == pytest.approx([12, 12, 12], rel=0.08)
    assert result.material.diffuse.mean().item() == pytest.approx(truth.diffuse.mean().item(), rel=0.05)


def test_exposure_and_the_flash_cone_stay_out_of_the_maps():
    truth = Material.uniform((16, 16), 0.3, 0.5)
    gains = torch.tensor([1.15, 0.9, 1, 0.85, 1.1, 1, 0.95, 1.05, 1])[:, None]
    shots = shoot(truth, 24 * gains, cone_target=torch.zeros(3), cone_power=torch.tensor([5.0]))
    result = refine_material(guess(truth), shots, steps=40)
    assert (result.rig.exposures - gains).abs().max() < 0.03
    assert (result.material.diffuse - 0.3).abs().max() < 0.03
    assert metrics.compare(result.material, truth)["normal_degrees"] < 1


def test_clipped_highlights_do_not_dull_the_material():
    truth = Material.uniform((24, 24), 0.1, 0.3, 0.5)
    shots = shoot(truth)
    assert (shots.photos == 1).float().mean() > 0.05
    result = refine_material(truth, shots, intensity=[24], steps=40).material
    assert (result.roughness - 0.3).abs().max() < 0.03
    assert (result.specular - 0.5).abs().max() < 0.08


@pytest.mark.parametrize(("roughness", "specular"), [(0.37, 0.12), (0.43, 0.26)])
def test_a_metal_that_starts_nearly_right_does_not_come_out_rougher(roughness, specular):
    truth, scene = Material.uniform((48, 48), 0.0, roughness, specular), standard.capture_scene(5)
    shots = Shots(render(truth, scene).clamp_max(1), scene.light, scene.light, positions_known=False)
    fitted = refine_material(replace(truth, roughness=truth.roughness - 0.02), shots).material
    assert fitted.roughness.mean().item() == pytest.approx(roughness, abs=0.02)


def test_tiles_recover_detail_everywhere(truth):
    speckle = 0.8 + 0.4 * torch.rand(1, 24, 32, generator=torch.Generator().manual_seed(0))
    detailed = replace(truth, diffuse=truth.diffuse * speckle)
    result = refine_material(truth, shoot(detailed), intensity=[24], steps=60, tile=16).material
    error, before = ((material.diffuse - detailed.diffuse).abs() for material in (result, truth))
    for axes in ((0, 1), (0, 2)):
        assert error.mean(axes).max() < 0.5 * before.mean()


def test_pixels_may_be_taken_a_few_at_a_time(truth, monkeypatch):
    shots = shoot(truth)
    together = refine_material(guess(truth), shots, steps=3).material
    monkeypatch.setattr(pixel_fit, "_VALUES_AT_ONCE", 9 * 5 * 32)
    for apart, whole in zip(refine_material(guess(truth), shots, steps=3).material.maps, together.maps, strict=True):
        assert (apart - whole).abs().mean() < 1e-5


@pytest.mark.parametrize("lamp", [False, True])
def test_the_photos_add_the_detail_that_their_copies_lack_and_no_more(lamp):
    truth, lamps = stony(96), lamp_shots(torch.empty(6), lamp_directions(6))
    rig = LampRig(lamps, "cpu") if lamp else FlashRig(shoot(truth), torch.tensor([16.0]))
    with torch.no_grad():
        photos = rig.photograph(truth, surface_points(truth.size))
    photos[0, :, :, :30] = torch.nan
    given, small = photos.clone(), truth.resized((32, 32))
    result = with_detail(small, resize(photos, small.size), photos, Refinement(small, rig, 0.003, None), 0.2)
    assert torch.equal(photos.nan_to_num(), given.nan_to_num())
    errors, blurred = (metrics.compare(each, truth) for each in (result, small.resized(truth.size, grow="cubic")))
    assert all(errors[key] < 0.5 * blurred[key] for key in ("normal_degrees", "diffuse_rmse"))
    ours, theirs = result.normal[:2], truth.normal[:2]
    assert ((ours * theirs).sum() / theirs.square().sum()).item() == pytest.approx(1, abs=0.05)


def test_the_detail_of_sharp_print_does_not_ring():
    truth = Material.uniform((60, 60), 0.8, 0.8)
    truth.diffuse[:, :, 19:41] = torch.tensor([0.01, 0.02, 0.4])[:, None, None]
    rig, small = LampRig(lamp_shots(torch.empty(4), lamp_directions(4)), "cpu"), truth.resized((20, 20))
    with torch.no_grad():
        photos = rig.photograph(truth, surface_points(truth.size))
    result = with_detail(small, resize(photos, small.size), photos, Refinement(small, rig, 0.003, None), 0.2)
    assert (metrics.shown(result.diffuse) - metrics.shown(truth.diffuse)).abs().max() < 0.08


def test_where_a_photo_does_not_reach_the_others_decide(truth):
    shots = shoot(truth)
    shots.photos[:3, :, :, :16] = torch.nan
    fitted = refine_material(guess(truth), shots).material
    assert (
        metrics.compare(fitted, truth)["normal_degrees"] < 0.4 * metrics.compare(guess(truth), truth)["normal_degrees"]
    )


def test_a_flash_beside_the_lens_and_room_light_stay_out_of_the_maps():
    truth = Material.uniform((32, 32), 0.2, 0.3)
    axes = torch.tensor([[0.0, 1, 0], [-1, 0, 0], [0, 0, -1]]).expand(9, 3, 3)
    scene = Scene(
        light=LIGHTS + 0.25 * axes[:, 0], camera=LIGHTS, intensity=torch.tensor([24.0]), ambient=torch.tensor([0.1])
    )
    result = refine_material(truth, Shots(render(truth, scene).clamp_max(1), LIGHTS, LIGHTS, axes))
    assert (result.lights - scene.light).abs().max() < 0.05
    assert metrics.compare(result.material, truth)["normal_degrees"] < 0.7


def test_lights_in_one_place_leave_the_broad_maps_alone():
    truth, lights = Material.uniform((32, 32), 0.2, 0.4), torch.tensor([[0, 0, 2.75], [0.05, 0, 2.75]])
    x, y, _ = surface_points(truth.size)
    haze = 1 + 0.5 * torch.exp(-8 * ((x * x + y * y).sqrt() - 0.5) ** 2)
    photos = (render(truth, Scene.point(lights, lights, 12)) * haze).clamp_max(1)
    fitted = refine_material(truth, Shots(photos, lights, lights)).material
    assert (fitted.diffuse - 0.2).abs().mean() < 0.01 and (fitted.roughness - 0.4).abs().mean() < 0.01


@pytest.mark.parametrize(("size", "value"), [((1, 1), 0.5), ((1, 9), 0.0), ((5, 4), 1.0)])
def test_degenerate_photos_give_finite_maps(size, value):
    shots = Shots(torch.full((1, 3, *size), value), LIGHTS[:1], LIGHTS[:1])
    result = refine_material(Material.uniform(size, value), shots, steps=4)
    assert all(image.isfinite().all() for image in result.material.maps)


def test_a_tone_curve_is_fitted():
    truth = Material.uniform((24, 24), 0.15, 0.35)
    radiance = render(truth, Scene(light=LIGHTS, camera=LIGHTS, intensity=torch.tensor([24.0])))
    shots = Shots(srgb_to_linear(develop(radiance, Sensor(shoulder=torch.tensor(1.0)))), LIGHTS, LIGHTS)
    result = refine_material(truth, shots)
    assert result.rig.shoulder > 0.7 and (result.material.roughness - 0.35).abs().mean() < 0.03


def trial_from(start, shots):
    return cross_validate(lambda seen, rig: start, shots, fit_broad(start, shots), 20)


def test_a_fit_is_trusted_as_far_as_it_predicts_other_photos(truth):
    shots = shoot(truth)[:4]
    trial = trial_from(guess(truth), shots)
    assert trial.best_share == 1 and trial.error < trial.start_error < trial.flat_error
    # Each photo has blotches of its own, which no material explains.
    blotches = torch.rand(4, 1, 6, 8, generator=torch.Generator().manual_seed(0))
    spoilt = replace(shots, photos=shots.photos * (0.4 + 1.2 * F.interpolate(blotches, truth.size, mode="bilinear")))
    assert trial_from(truth, spoilt).best_share <= 0.25
    assert trial_from(truth, spoilt[:2]) is None


def test_one_badly_predicted_photo_does_not_veto_the_fit(truth, monkeypatch):
    # Each trial fit's errors at the five shares, and that of flat maps.
    gains, loses = [0.15, 0.14, 0.135, 0.13, 0.125, 0.2], [0.16, 0.19, 0.24, 0.25, 0.26, 0.2]
    errors = iter(gains + loses + gains)
    monkeypatch.setattr("svbrdf.refinement.trials.relight_errors", lambda *_: torch.tensor([next(errors)]))
    assert trial_from(truth, shoot(truth)[:4]).best_share == 1


def test_a_photo_has_no_say_in_the_share_that_it_is_scored_at(truth, monkeypatch):
    # Each of the two trial fits is best at the share that is worst for the other. The last error is of flat maps.
    errors = iter([0.1, 0.2, 0.3, 0.4, 0.5, 0.9, 0.6, 0.4, 0.3, 0.2, 0.1, 0.9])
    monkeypatch.setattr(trials, "relight_errors", lambda *_: torch.tensor([next(errors)]))
    assert trial_from(truth, shoot(truth)[:3]).error == pytest.approx((0.5 + 0.6) / 2)


def test_a_share_of_a_fit_lies_between_it_and_the_start(truth):
    start = replace(guess(truth), roughness=torch.full_like(truth.roughness, 0.7))
    half = keep_share(replace(truth, roughness=1 - start.roughness), start, 0.5)
    assert torch.allclose(half.roughness, torch.tensor(0.5), atol=1e-5)
    assert torch.allclose(tilt_from_normal(half.normal), 0.7 * tilt_from_normal(truth.normal), atol=1e-5)
