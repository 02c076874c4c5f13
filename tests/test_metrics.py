import math
from dataclasses import replace

import pytest
import torch

from svbrdf.material import Material, normal_from_tilt
from svbrdf.metrics import average, compare, flat_baseline, psnr
from svbrdf.render import Scene
from svbrdf.ssim import ssim
from tests.settings import METRICS

SIZE = (8, 8)


def tilted(degrees):
    tilt = torch.zeros(2, *SIZE)
    tilt[0] = math.tan(math.radians(degrees))
    return replace(Material.uniform(SIZE), normal=normal_from_tilt(tilt))


def test_a_material_has_no_error_against_itself(make_material):
    assert compare(make_material(), make_material()) == pytest.approx(
        dict.fromkeys(METRICS, 0.0) | {"roughness_correlation": 1}
    )


def test_roughness_correlation_is_pearsons_and_needs_a_true_pattern():
    def rough(*values):
        return replace(Material.uniform((2, 2)), roughness=torch.tensor(values).view(1, 2, 2))

    truth = rough(0.2, 0.4, 0.6, 0.8)
    assert compare(rough(0.5, 0.52, 0.51, 0.53), truth)["roughness_correlation"] == pytest.approx(0.8, abs=1e-4)
    assert compare(rough(0.6, 0.6, 0.6, 0.6), truth)["roughness_correlation"] == 0
    scores = [compare(truth, rough(0.5, 0.53, 0.5, 0.53)), compare(truth, truth)]
    assert "roughness_correlation" not in scores[0] and average(scores)["roughness_correlation"] == pytest.approx(1)


@pytest.mark.parametrize("degrees", [0.01, 10, 80])
def test_normal_errors_of_a_known_tilt(degrees):
    scores = compare(tilted(degrees), tilted(0))
    assert scores["normal_degrees"] == pytest.approx(degrees, rel=1e-4)
    # The chord is 2 sin(angle / 2); (n + 1) / 2 halves it, and the mean is over three channels.
    assert scores["normal_rmse"] == pytest.approx(math.sin(math.radians(degrees) / 2) / 3**0.5, rel=1e-4)


def test_map_errors_are_root_mean_squares_of_linear_values():
    truth = Material.uniform(SIZE, diffuse=0.2, roughness=0.5, specular=0.04)
    predicted = Material.uniform(SIZE, diffuse=(0.5, 0.2, 0.2), roughness=0.5, specular=0.14)
    predicted.roughness[:, :2] += 0.4
    scores = compare(predicted, truth)
    assert scores["diffuse_rmse"] == pytest.approx(0.3 / 3**0.5)
    assert scores["roughness_rmse"] == pytest.approx(0.2)
    assert scores["specular_rmse"] == pytest.approx(0.1)


def test_relight_error_of_one_pixel_by_the_formula():
    def srgb(diffuse, elevation):
        """The pixel at the origin, with r = 1 and s = 0: D = 1/π and k = 1/2."""
        n_dot_l, v_dot_h = math.sin(math.radians(elevation)), math.cos(math.radians(90 - elevation) / 2)
        fresnel = 2 ** ((-5.55473 * v_dot_h - 6.98316) * v_dot_h)
        f = diffuse / math.pi + fresnel / (math.pi * (n_dot_l / 2 + 0.5) * 4)
        return 1.055 * (f * n_dot_l * 24 / 2.75**2) ** (1 / 2.4) - 0.055

    expected = math.sqrt(sum((srgb(0.6, e) - srgb(0.2, e)) ** 2 for e in (70, 45)) / 2)
    bright, dark = (Material.uniform((1, 1), d, roughness=1, specular=0) for d in (0.6, 0.2))
    assert compare(bright, dark)["relight_rmse"] == pytest.approx(expected, rel=1e-4)


def test_psnr_is_the_mean_over_the_pictures_and_stays_finite():
    black = torch.zeros(2, 3, 4, 4)
    assert psnr(black, black + torch.tensor([0.1, 0.01])[:, None, None, None]) == pytest.approx(30)
    assert psnr(black, black) == 100


@pytest.mark.parametrize("size", [(16, 20), (3, 40)])
def test_ssim_of_even_pictures_is_its_term_for_luminance(size):
    grey = torch.full((1, 3, *size), 0.2)
    assert ssim(grey, 2 * grey) == pytest.approx((0.16 + 1e-4) / (0.2 + 1e-4), abs=1e-3)


def test_each_material_counts_once_in_the_average():
    assert average([{"a": 1.0, "b": 0.0}, {"a": 3.0, "b": 1.0}]) == {"a": 2.0, "b": 0.5}


def test_flat_baseline_divides_out_the_fall_off_and_clips():
    # The centres of 2 × 2 pixels lie at (±0.5, ±0.5).
    white = 24 * 2.75 / (0.5 + 2.75**2) ** 1.5 / math.pi
    photo = torch.tensor([0.1, 0.5, 1.0])[:, None, None].expand(3, 2, 2)
    flat = flat_baseline(photo)
    assert flat.diffuse[:, 0, 1].tolist() == pytest.approx([0.1 / white, 0.5 / white, 1])
    assert flat.normal[:, 0, 0].tolist() == [0, 0, 1]
    assert (flat.roughness.mean().item(), flat.specular.mean().item()) == pytest.approx((0.6, 0.04))

    brighter = flat_baseline(photo, Scene.point((0, 0, 2.75), (0, 0, 2.75), 48))
    assert brighter.diffuse[0, 0, 0].item() == pytest.approx(0.05 / white)
