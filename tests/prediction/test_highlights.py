from dataclasses import replace

import torch

from svbrdf.material import Material
from svbrdf.prediction.highlights import heal_highlight, hidden_region
from svbrdf.render import surface_points

SIZE = 128, 128
X, Y, _ = surface_points(SIZE)
DISTANCE = torch.hypot(X, Y)
SPOT = DISTANCE < 0.15
SHINE = torch.exp(-((DISTANCE / 0.3) ** 2))[None]
PHOTO = torch.where(SPOT, 1.0, 0.3).expand(1, 3, -1, -1)


def healed(shade):
    """The red of a material that is `shade` but in the spot, where it is smooth: before and after."""
    plain = Material.uniform(SIZE, (0.4, 0.3, 0.2))
    material = replace(plain, diffuse=plain.diffuse * shade.where(~SPOT, shade[SPOT].mean()))
    before = material.diffuse[0].clone()
    heal_highlight(material, hidden_region(PHOTO, SHINE, whole=False), SHINE)
    return before, material.diffuse[0]


def test_a_smooth_spot_gets_the_grain_around_it_and_the_rest_stays():
    before, after = healed(1 + 0.1 * torch.randn(SIZE, generator=torch.Generator().manual_seed(0)))
    assert 0.7 < after[SPOT].std() / before[~SPOT].std() < 1.2 and abs(after[SPOT].mean() - 0.4) < 0.01
    assert torch.equal(after[DISTANCE > 0.5], before[DISTANCE > 0.5])


def test_joints_carry_on_across_the_spot():
    shade = 1 - 0.4 * ((torch.arange(128) % 14 < 3) | (torch.arange(128)[:, None] % 12 < 2))
    assert torch.corrcoef(torch.stack([healed(shade)[1][SPOT], shade[SPOT]]))[0, 1] > 0.8


def test_a_design_that_does_not_repeat_is_left_alone():
    before, after = healed(torch.where(DISTANCE < 0.3, 2.2, 0.1 + 0.3 * (torch.sin(9 * X * Y) > 0)))
    assert (after - before).abs().max() < 0.02


def test_white_paper_and_what_another_photo_shows_are_not_hidden():
    assert hidden_region(PHOTO, SHINE, whole=False)[0][SPOT].min() > 0.99
    assert not hidden_region(PHOTO, 0 * SHINE, whole=False).any()
    assert not hidden_region(torch.cat([PHOTO, PHOTO / 2]), SHINE, whole=False).any()
