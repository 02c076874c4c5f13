import dataclasses

import pytest
import torch

from svbrdf.material import Material, normal_from_tilt
from svbrdf.prediction import patching
from svbrdf.prediction.patching import patch
from svbrdf.render import surface_points

SIZE = 192, 256
POINTS = surface_points(SIZE)
SPOT = POINTS.norm(dim=0) < 0.2
HIDDEN = (1.5 - 5 * (POINTS.norm(dim=0, keepdim=True) - 0.15)).clamp(0, 1)
PLAIN = Material.uniform(SIZE, (0.4, 0.2, 0.1), 0.2)
NOISE = torch.randn(1, *SIZE, generator=torch.Generator().manual_seed(0))


def shaded(shade):
    return dataclasses.replace(PLAIN, diffuse=PLAIN.diffuse * shade)


def test_a_smooth_spot_gets_the_grain_around_it_and_the_rest_stays():
    flawed = shaded(1 + 0.1 * NOISE * ~SPOT)
    red = patch(flawed, HIDDEN).diffuse[0]
    assert red[SPOT].std() == pytest.approx(0.04, rel=0.25) and red[SPOT].mean() == pytest.approx(0.4, rel=0.02)
    far = POINTS.norm(dim=0) > 0.6
    torch.testing.assert_close(red[far], flawed.diffuse[0][far])


def test_joints_carry_on_across_the_spot_in_colour_and_relief():
    columns, rows = torch.arange(SIZE[1]) % 20, torch.arange(SIZE[0])[:, None] % 18
    joints = 0.4 * ((columns < 4) | (rows < 3))
    tilt = torch.stack(torch.broadcast_tensors((columns == 4) * 0.3 - (columns == 19) * 0.3, 0.0 * rows))
    flawed = dataclasses.replace(
        shaded(1 - torch.where(SPOT, joints.mean(), joints)), normal=normal_from_tilt(tilt * ~SPOT)
    )
    patched = patch(flawed, HIDDEN)
    for ours, truth in ((patched.diffuse[0], -joints), (patched.normal[0], tilt[0])):
        assert torch.corrcoef(torch.stack([ours[SPOT], truth[SPOT]]))[0, 1] > 0.9
    torch.testing.assert_close(patched.normal.norm(dim=0), torch.ones(SIZE))


def test_grain_that_the_photo_showed_is_not_doubled():
    whole = shaded(1 + 0.1 * NOISE)
    assert patch(whole, HIDDEN).diffuse[0][SPOT].std() < 1.05 * whole.diffuse[0][SPOT].std()


@pytest.mark.parametrize("place", [(0.6, 0), (0, 0.55), (-0.5, 0.4), (0.7, -0.5)])
def test_a_lone_mark_on_a_plain_surface_leaves_at_most_a_twentieth_of_itself(place):
    marked = shaded(1 - 0.8 * ((POINTS[:2] - torch.tensor(place)[:, None, None]).norm(dim=0) < 0.06))
    assert (patch(marked, HIDDEN).diffuse - marked.diffuse).abs().max() < 0.4 * 0.8 / 20


@pytest.mark.parametrize("hidden", [0.0, 1.0])
def test_nothing_changes_with_nothing_to_patch_or_nothing_to_copy(hidden):
    grainy = shaded(1 + 0.1 * NOISE)
    torch.testing.assert_close(patch(grainy, torch.full((1, 16, 16), hidden)).diffuse, grainy.diffuse)


def test_one_channel_at_a_time_gives_the_same(monkeypatch):
    flawed = shaded(1 + 0.1 * NOISE * ~SPOT)
    together = patch(flawed, HIDDEN)
    monkeypatch.setattr(patching, "_VALUES_AT_ONCE", 1)
    torch.testing.assert_close(patch(flawed, HIDDEN).maps, together.maps, atol=1e-4, rtol=0)
