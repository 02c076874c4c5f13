import math
from dataclasses import replace

import pytest
import torch

from svbrdf.material import Material
from svbrdf.render import Scene, irradiance, render, standard, surface_points

PAPER = Material.uniform((3, 3), diffuse=1, roughness=1, specular=0)
SCENE = Scene.point((0.7, -0.4, 2), (-0.3, 0.5, 3), (20, 15, 10))


def test_pixels_stand_for_their_centres_with_y_up():
    x, y, z = surface_points((2, 4))
    assert (x[0].tolist(), y[:, 0].tolist()) == ([-0.75, -0.25, 0.25, 0.75], [0.25, -0.25])
    assert not z.any()


def test_a_point_light_follows_the_cosine_and_the_inverse_square():
    image = render(PAPER, Scene.point((2 / 3, 2 / 3, 2), (0, 0, 3), 10))[0]
    distance = math.hypot(4 / 3, 4 / 3, 2)
    assert image[0, 2].item() == pytest.approx(10 / 4 / math.pi, rel=1e-3)
    assert image[2, 0].item() == pytest.approx(10 * 2 / distance**3 / math.pi, rel=1e-3)


def test_a_light_behind_the_surface_gives_black():
    assert not render(PAPER, Scene.point((0, 0, -2), (0, 0, 2), 10)).any()


def test_a_directional_light_and_an_orthographic_camera_are_the_limit_of_distant_ones(make_material):
    material = make_material()
    distant = Scene.point((3e5, 0, 4e5), (0, 1e5, 5e5), 2 * 25e10)
    parallel = replace(Scene.point((3, 0, 4), (0, 1, 5), 2), directional=True, orthographic=True)
    torch.testing.assert_close(render(material, parallel), render(material, distant), rtol=1e-3, atol=0)


def test_a_cone_dims_as_a_power_of_the_cosine():
    flash = Scene.point((0, 0, 2), (0, 0, 2), 10)
    cone = replace(flash, cone_target=torch.zeros(3), cone_power=torch.tensor([6.0]))
    ratio = (render(PAPER, cone) / render(PAPER, flash))[0, 1]
    assert ratio.tolist() == pytest.approx([0.9**3, 1, 0.9**3], rel=1e-5)


def test_ambient_light_adds_the_albedo_times_its_radiance():
    material = Material.uniform((3, 3), diffuse=0.5, specular=0.2)
    added = render(material, replace(SCENE, ambient=torch.tensor([0.1, 0.2, 0.3]))) - render(material, SCENE)
    assert added[:, 0, 0].tolist() == pytest.approx([0.06, 0.12, 0.18], abs=1e-6)


@pytest.mark.parametrize("directional", [False, True])
def test_irradiance_is_pi_times_the_radiance_of_white_paper(directional):
    scene = replace(SCENE, directional=directional, ambient=torch.tensor([0.1]))
    expected = math.pi * render(PAPER, scene)
    torch.testing.assert_close(irradiance(scene, surface_points((3, 3))), expected, rtol=1e-3, atol=0)


def test_a_rotated_material_renders_as_the_rotated_image(make_material):
    def turned(vector):
        return torch.stack([-vector[1], vector[0], vector[2]])

    material = make_material((12, 20))
    rotated = material.map(lambda image: image.rot90(1, (-2, -1)))
    rotated = replace(rotated, normal=turned(rotated.normal))
    scene = replace(SCENE, light=turned(SCENE.light), camera=turned(SCENE.camera))
    torch.testing.assert_close(render(rotated, scene), render(material, SCENE).rot90(1, (-2, -1)))


def test_a_batch_equals_a_loop(make_material):
    materials, lights = [make_material((8, 8), seed) for seed in range(2)], standard.FLASH_POSITIONS[:3]
    batch = render(Material.stack(materials)[:, None], Scene.point(lights, (0, 0, 3), 24))
    for material, images in zip(materials, batch, strict=True):
        for light, image in zip(lights, images, strict=True):
            torch.testing.assert_close(image, render(material, Scene.point(light, (0, 0, 3), 24)))


def test_a_part_renders_as_that_part_of_the_whole(make_material):
    material = make_material((12, 20))
    points = surface_points((12, 20), rows=torch.arange(2, 7), columns=torch.arange(10, 20))
    torch.testing.assert_close(render(material[:, 2:7, 10:], SCENE, points), render(material, SCENE)[:, 2:7, 10:])


def test_gradients(make_material):
    def shade(normal, diffuse, roughness, specular, light, camera, intensity):
        scene = Scene(light=light, camera=camera, intensity=intensity)
        return render(Material(normal, diffuse, roughness, specular), scene)

    inputs = (*make_material((2, 2)).maps, SCENE.light, SCENE.camera, SCENE.intensity)
    assert torch.autograd.gradcheck(shade, [tensor.double().requires_grad_() for tensor in inputs])


@pytest.mark.parametrize("light", [(0, 0, 2), (0, 0, -2), (5, 0, 0), (0, 0, 0)])
def test_gradients_stay_finite_at_the_extremes(light):
    material = Material.uniform((3, 3), 0, 0, 0).map(lambda image: image.requires_grad_())
    render(material, Scene.point(light, (0, 0, 2), 24)).sum().backward()
    assert all(image.grad.isfinite().all() for image in material.maps)


def test_shading_is_float32_under_autocast(make_material):
    material = make_material().to(torch.bfloat16)
    with torch.autocast("cpu", torch.bfloat16):
        image = render(material, SCENE)
    assert image.dtype == torch.float32
    assert torch.equal(image, render(material.to(torch.float32), SCENE))


def test_the_relighting_lights():
    lights = standard.relight_scene().light
    assert lights.norm(dim=1).tolist() == pytest.approx([2.75] * 8)
    assert lights[1].tolist() == pytest.approx([0, 0.94056, 2.58415], abs=1e-5)
    assert lights[5].tolist() == pytest.approx([-1.375, 1.375, 1.94454], abs=1e-5)
