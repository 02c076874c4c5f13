"""The fit's derivatives, against those that autograd takes of the renderer."""

from dataclasses import replace

import pytest
import torch

from svbrdf.material import Material, normal_from_tilt
from svbrdf.render import Scene, render, surface_points
from svbrdf.render.slopes import shading_with_slopes

FLASH = Scene.point([[0.3, -0.2, 2.0], [-0.8, 0.5, 1.6]], [[0.35, -0.2, 2.0], [-0.75, 0.5, 1.6]], 1)
SCENES = {
    "flash": replace(FLASH, cone_target=torch.zeros(2, 3), cone_power=torch.tensor([3.0])),
    "low lamps in a room": replace(
        Scene.point([[4.0, 0, 1], [0, -3.0, 3]], [0, 0, 6.0], 1), ambient=torch.tensor([0.01])
    ),
}


@pytest.mark.parametrize("name", SCENES)
def test_the_shading_and_its_slopes_are_the_renderers(name):
    scene, random, size = SCENES[name], torch.Generator().manual_seed(0), (12, 20)
    tilt = (0.4 * torch.randn(2, *size, generator=random)).requires_grad_()
    roughness = (0.02 + 0.9 * torch.rand(1, *size, generator=random)).requires_grad_()
    points, white = surface_points(size), torch.ones(1, *size)
    normal = normal_from_tilt(tilt)
    ours = shading_with_slopes(normal, roughness, scene, points)

    black, paint, mirror = (
        render(Material(normal, white * diffuse, roughness, white * specular), scene, points)[:, :1]
        for diffuse, specular in ((0, 0), (1, 0), (0, 1))
    )
    torch.testing.assert_close(ours.matte, paint - black, atol=1e-5, rtol=1e-3)
    torch.testing.assert_close(ours.lobe, mirror, atol=1e-5, rtol=1e-3)
    for photo in range(2):
        (matte_by_tilt,) = torch.autograd.grad((paint - black)[photo].sum(), tilt, retain_graph=True)
        by_tilt, by_roughness = torch.autograd.grad(mirror[photo].sum(), (tilt, roughness), retain_graph=True)
        torch.testing.assert_close(ours.matte_by_tilt[photo], matte_by_tilt, atol=1e-4, rtol=1e-2)
        torch.testing.assert_close(ours.lobe_by_tilt[photo], by_tilt, atol=1e-4, rtol=1e-2)
        torch.testing.assert_close(ours.lobe_by_roughness[photo], by_roughness, atol=1e-4, rtol=1e-2)
