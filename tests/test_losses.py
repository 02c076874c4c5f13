import dataclasses
import math

import pytest
import torch

from svbrdf.config import LossConfig, load_config
from svbrdf.data.draws import Draws, draw_table
from svbrdf.losses import draw_probes, log_renders, map_losses, material_loss
from svbrdf.material import Material, unit
from svbrdf.render import brdf, surface_points
from svbrdf.ssim import ms_ssim

POINTS = surface_points((32, 32))[None]


def loss(predicted, target, config, step=0):
    probes = draw_probes(Draws(draw_table(0, step, 1)), config, 32)
    return material_loss(predicted[None], target[None], POINTS, probes, config)


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("paper-2018", {"render": 1}),
        ("paper-2019", {"render": 1, "normal": 0.1, "diffuse": 0.1, "roughness": 0.1, "specular": 0.1}),
        (
            "paper-2020",
            {"render": 1, "ms_ssim": 1, "normal": 0.1, "diffuse": 0.1, "roughness": 0.1, "specular": 0.1},
        ),
    ],
)
def test_each_paper_has_its_terms_and_the_truth_scores_zero(name, weights, make_material):
    config = load_config(name).loss
    terms = loss(make_material(seed=1), make_material(), config)
    assert set(terms) == {"total", *weights} and min(terms.values()) > 0
    assert terms["total"].item() == pytest.approx(sum(weight * terms[key].item() for key, weight in weights.items()))
    assert loss(make_material(), make_material(), config)["total"].item() == pytest.approx(0, abs=1e-5)


def test_renders_follow_the_papers_formula(make_material):
    config, material = LossConfig(), make_material()
    scene = draw_probes(Draws(draw_table(0, 0, 1)), config, 32).scene
    for index, ours in enumerate(log_renders(material[None], POINTS, scene, config)[0]):
        light, view = (unit(position[0, index, :, None, None] - POINTS[0]) for position in (scene.light, scene.camera))
        cosine = (material.normal * light).sum(0).clamp_min(0)
        expected = brdf(material, light, view) * math.pi * 1.5 * cosine / light[2].clamp_min(0.001)
        torch.testing.assert_close(ours, torch.log(expected + 0.1), atol=1e-4, rtol=0)


def test_specular_probes_put_a_highlight_on_the_surface():
    scene = draw_probes(Draws(draw_table(0, 0, 200)), LossConfig(diffuse_renders=0), 32).scene
    share = scene.light[..., 2:] / (scene.light[..., 2:] + scene.camera[..., 2:])
    mirror_point = torch.lerp(scene.light[..., :2], scene.camera[..., :2], share)
    assert 0.95 < mirror_point.abs().max() <= 1 + 1e-4


def test_a_subset_of_pixels_estimates_the_whole_without_bias(make_material):
    def mean(pixels):
        config = LossConfig(kind="render", pixels=pixels)
        return sum(loss(make_material(seed=1), make_material(), config, step)["render"] for step in range(40)) / 40

    assert mean(128).item() == pytest.approx(mean(0).item(), rel=0.02)


def test_without_the_diffuse_term_albedo_is_unseen(make_material):
    material = make_material()
    darker = dataclasses.replace(material, diffuse=material.diffuse / 2)
    assert loss(darker, material, LossConfig(kind="render", diffuse_term=False))["total"] == 0


def test_map_terms_have_their_known_values():
    a, b = Material.uniform((4, 4), 0.19, 0.5), Material.uniform((4, 4), 0.09, 0.3)
    assert [float(x) for x in map_losses(a, b, LossConfig()).values()] == pytest.approx(
        [0, math.log(2), 0.4, 0], abs=1e-6
    )
    assert map_losses(a, b, LossConfig(norm="l2"))["roughness"].item() == pytest.approx(0.16)
    ramp = dataclasses.replace(b, roughness=b.roughness + torch.arange(4) * 0.1)
    assert map_losses(ramp, b, LossConfig(gradients=True))["roughness"].item() == pytest.approx(0.3 + 0.2)


def test_ms_ssim_falls_with_noise():
    generator = torch.Generator().manual_seed(0)
    image, noise = torch.rand(2, 1, 3, 176, 176, generator=generator)
    scores = [ms_ssim(image, image + amount * (noise - 0.5), 1).item() for amount in (0, 0.3, 1)]
    assert scores[0] == pytest.approx(1) and scores[0] > scores[1] > scores[2] > 0
