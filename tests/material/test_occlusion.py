import math

import pytest
import torch

from svbrdf.material.occlusion import ambient_occlusion
from svbrdf.render import surface_points


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (40, 64)])
def test_a_plane_is_open_out_to_its_edges_however_it_leans(size):
    x, y, _ = surface_points(size)
    assert ambient_occlusion((0.5 * x - 0.2 * y)[None], periodic=False).min() > 0.999


@pytest.mark.parametrize("degrees", [50, 70])
def test_the_tip_of_a_conical_pit_sees_the_square_of_its_cosine(degrees):
    x, y, _ = surface_points((65, 65))
    cone = math.tan(math.radians(degrees)) * torch.hypot(x, y)[None]
    assert ambient_occlusion(cone)[0, 32, 32] == pytest.approx(math.cos(math.radians(degrees)) ** 2, abs=1e-3)
    assert ambient_occlusion(-cone)[0, 32, 32] == 1


def test_shallow_joints_show_and_a_faint_ripple_does_not():
    x, y, _ = surface_points((128, 128))
    joints = ((torch.cos(4 * math.pi * x) > 0.95) | (torch.cos(4 * math.pi * y) > 0.95))[None]
    ripple = 2e-4 * torch.sin(20 * math.pi * x)[None]
    occlusion = ambient_occlusion(ripple - 0.004 * joints)
    assert occlusion[joints].mean() < 0.75 and occlusion[~joints].mean() > 0.98
    assert ambient_occlusion(ripple).min() > 0.99


def test_a_tiling_height_has_no_special_border():
    height = torch.zeros(1, 64, 96)
    height[:, :4] = height[:, 32:36] = height[..., :3] = height[..., 48:51] = -0.05
    occlusion = ambient_occlusion(height)
    assert occlusion[0, 0, 20] < 0.7 and occlusion[0, 16, 20] == 1
    torch.testing.assert_close(occlusion, occlusion.roll((32, 48), (1, 2)))
