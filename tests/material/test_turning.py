import math

import pytest
import torch

from svbrdf.edits import Edits
from svbrdf.material import tilt_from_normal
from svbrdf.material.finishing import finish
from svbrdf.material.turning import slant
from svbrdf.render import Scene, render
from tests.material.test_finishing import X, Y, bricks, grain, material_of


@pytest.mark.parametrize("quarters", [1, 2, -1])
def test_a_turned_material_renders_as_the_turned_image(make_material, quarters):
    def lit(material, degrees):
        light = math.cos(math.radians(degrees)), math.sin(math.radians(degrees)), 2
        return render(material, Scene.point(light, (0, 0, 3), 10))

    material = make_material((20, 30))
    turned = finish(material, width_metres=3, edits=Edits(rotate=90 * quarters))
    torch.testing.assert_close(lit(turned.material, 20 + 90 * quarters), lit(material, 20).rot90(quarters, (1, 2)))
    assert turned.width_metres == pytest.approx(turned.material.size[1] / 10)


def test_any_angle_turns_the_slopes_and_fills_the_corners_with_the_pattern():
    def waves(degrees):
        return material_of(
            torch.sin(17 * (X * math.cos(math.radians(degrees)) + Y * math.sin(math.radians(degrees)))) / 2
        )

    turned, truth = finish(waves(0), edits=Edits(rotate=30)).material, waves(30)
    assert (tilt_from_normal(turned.normal) - tilt_from_normal(truth.normal)).abs().mean() < 0.01
    assert (turned.roughness - truth.roughness).abs().mean() < 0.01


def test_straight_lines_have_a_slant_and_grain_has_none():
    assert slant(material_of(bricks(2, 5, degrees=35))) == pytest.approx(35, abs=1)
    assert slant(material_of(0.5 + 0.1 * grain(cell=1))) == 0
