import math

import pytest
import torch

from svbrdf.material import normal_from_tilt
from svbrdf.render import surface_points
from svbrdf.render.shadows import relief, sky_visibility, sun_visibility


def hill(height):
    x, y, _ = surface_points((48, 48))
    shape = height * torch.exp(-30 * ((x - 0.1) ** 2 + (y - 0.2) ** 2))
    down, right = torch.gradient(shape)
    return shape, normal_from_tilt(torch.stack([-right, down]))[None]


def test_the_height_is_that_of_the_slopes_and_only_a_pit_hides_the_sky():
    shape, normal = hill(5)
    height, hollow = relief(normal)
    torch.testing.assert_close(height[0, 0], shape - shape.mean(), atol=0.15, rtol=0)
    top = divmod(shape.argmax().item(), 48)
    assert sky_visibility(hollow)[0, 0][top] == 1
    assert sky_visibility(relief(hill(-5)[1])[1])[0, 0][top] < 0.6


@pytest.mark.parametrize("azimuth", [0, 90, 200])
def test_a_hill_casts_its_shadow_away_from_a_low_sun_and_none_under_a_high_one(azimuth):
    height = hill(6)[0][None, None]
    bearing = torch.tensor([math.cos(math.radians(azimuth)), math.sin(math.radians(azimuth))])

    def shadow(rise):
        sun = torch.cat([bearing, torch.tensor([rise])])[None]
        return 1 - sun_visibility(height, sun, torch.full((1, 1, 1, 1), 0.02))[0, 0]

    centre = (surface_points((48, 48))[:2] * shadow(0.4)).sum((1, 2)) / shadow(0.4).sum() - torch.tensor([0.1, 0.2])
    assert centre @ bearing < -0.15 and centre.norm() < 1.05 * -(centre @ bearing)
    assert shadow(2.0).max() < 0.01
