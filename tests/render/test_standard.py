import math
from dataclasses import replace

import pytest
import torch

from svbrdf.color import linear_to_srgb
from svbrdf.material import Material, normal_from_tilt
from svbrdf.render import standard


@pytest.mark.parametrize(("azimuth", "elevation"), [(90, 70), (270, 30)])
def test_daylight_is_a_sun_at_50_degrees_and_an_even_sky(azimuth, elevation):
    """A facet that leans 20° to the top sees the sun that much higher or lower."""
    tilt = torch.tensor([0, math.tan(math.radians(20))])[:, None, None]
    facet = replace(Material.uniform((1, 1), 0.5, 1, 0), normal=normal_from_tilt(tilt))
    photo = standard.daylight_photo(facet, azimuth)
    expected = 0.5 * (0.4 + 0.6 * math.sin(math.radians(elevation)) / math.sin(math.radians(50)))
    assert photo.shape == (1, 3, 1, 1) and photo.mean().item() == pytest.approx(expected, abs=0.004)
    levels = 255 * linear_to_srgb(photo)
    torch.testing.assert_close(levels, levels.round(), atol=0.01, rtol=0)


def test_the_sun_goes_round_by_the_golden_angle():
    assert [standard.daylight_azimuth(place) for place in range(4)] == [0, 137.5, 275, 52.5]
