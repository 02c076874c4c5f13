import math

import pytest
import torch

from svbrdf.data.transport import Transport, transported
from svbrdf.material import Material, normal_from_tilt
from svbrdf.render import Scene, render

SCENE = Scene.point([[(1e3, 0, 1e3)]], [[(0, 0, 1e3)]], [[[2e6 * math.pi]]])


def shine(tilt_x, room=0.0, **given):
    """One row of a grey surface under a far lamp at the right, 45° up: as it is, and by direct light alone."""
    tilt = torch.stack([tilt_x, 0 * tilt_x])[:, None].expand(2, 32, 32)
    plain = Material.uniform((32, 32), 0.8, 1.0, 0.0)
    material = Material(normal_from_tilt(tilt), *plain.maps[1:])[None]
    values = {"depth": 1, "softness": 0.02, "bounce": 0, "floor": 0, "scatter": 0, "flatness": 0} | given
    transport = Transport(
        blocked=torch.zeros(1, 1, 1, 32, 32), **{name: torch.full((1, 1, 1, 1), float(v)) for name, v in values.items()}
    )
    direct = render(material[:, None], SCENE)
    scene = Scene(
        light=SCENE.light, camera=SCENE.camera, intensity=SCENE.intensity, ambient=torch.full((1, 1, 3), room)
    )
    return transported(direct, material, scene, transport)[0, 0, 0, 16], direct[0, 0, 0, 16]


def test_a_plane_neither_shades_nor_lights_itself():
    ours, direct = shine(torch.full((32,), -0.4), bounce=1)
    assert torch.allclose(ours[4:-4], direct[4:-4], atol=0.005)
    assert (shine(torch.zeros(32), room=0.1)[0] - shine(torch.zeros(32))[0]).mean().item() == pytest.approx(
        0.08, rel=0.01
    )


def test_a_step_casts_a_shadow_as_long_as_it_is_high():
    tilt = torch.zeros(32)
    tilt[20:22] = -3
    ours, direct = shine(tilt)
    assert ours[18:20].max() < 0.05 and torch.allclose(ours[:12], direct[:12], atol=0.01)


def test_the_lit_side_of_a_groove_lights_the_other():
    groove = torch.where(torch.arange(32) < 16, 1.2, -1.2)
    assert shine(groove)[0][18] < 0.01 and 0.08 < shine(groove, bounce=1)[0][18] < 0.4
