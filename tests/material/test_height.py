import math

import pytest
import torch

from svbrdf.material import normal_from_tilt
from svbrdf.material.height import height_from_normals, surface_height
from svbrdf.material.seams import normals_wrap
from svbrdf.render import surface_points


def surface(function, size):
    """The height z = function(x, y) about its mean, and its exact normals."""
    points = surface_points(size, dtype=torch.float64)[:2].requires_grad_()
    height = function(*points)
    (gradient,) = torch.autograd.grad(height.sum(), points)
    return (height - height.mean()).detach().float()[None], normal_from_tilt(-gradient).float()


def waves(x, y):
    return 0.03 * torch.sin(3 * math.pi * x + 1) + 0.02 * torch.cos(2 * math.pi * (x + y))


SURFACES = {
    "sine": lambda x, y: 0.03 * torch.sin(7 * x + 4 * y),
    "ramp": lambda x, y: 0.2 * x - 0.1 * y,
    "bowl": lambda x, y: 0.2 * (x - 0.4) ** 2 + 0.3 * (y + 0.2) ** 2 + 0.1 * x * y,
    "step": lambda x, y: 0.05 * torch.tanh(8 * y),
}


@pytest.mark.parametrize("size", [(128, 128), (97, 211), (150, 61)])
@pytest.mark.parametrize("name", SURFACES)
def test_a_surface_comes_back_at_its_own_scale_out_to_the_edges(name, size):
    height, normal = surface(SURFACES[name], size)
    assert (height_from_normals(normal) - height).abs().max() < 0.005 * height.abs().max()


@pytest.mark.parametrize("side", [128, 101])
def test_a_tiling_surface_comes_back_when_periodic(side):
    height, normal = surface(waves, (side, side))
    assert (height_from_normals(normal, periodic=True) - height).abs().max() < 2e-4


def test_periodic_height_has_no_special_border(make_material):
    normal = make_material((45, 64)).normal
    rolled = height_from_normals(normal.roll((11, 23), (1, 2)), periodic=True)
    torch.testing.assert_close(rolled, height_from_normals(normal, periodic=True).roll((11, 23), (1, 2)))


def test_an_image_of_several_blocks_is_as_exact():
    height, normal = surface(SURFACES["bowl"], (701, 1009))
    assert (height_from_normals(normal) - height).abs().max() < 1e-5


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("size", [(1, 1), (1, 7), (2, 1), (2, 3)])
def test_tiny_images_and_sideways_normals_stay_finite(size, periodic):
    normal = torch.tensor([1.0, 0, 0])[:, None, None].expand(3, *size)
    height = height_from_normals(normal, periodic=periodic)
    assert height.shape == (1, *size) and height.isfinite().all()


@pytest.mark.parametrize("expected", [False, True])
def test_only_a_tiling_surface_is_taken_to_wrap(expected):
    assert normals_wrap(surface(waves, (96, 96))[1], expected=expected)
    for name in ("sine", "bowl"):
        assert not normals_wrap(surface(SURFACES[name], (96, 96))[1], expected=expected)


def test_lapped_tiles_wrap_although_their_normals_lean():
    normal = surface(lambda x, y: waves(x, y) + 0.3 * y, (96, 96))[1]
    assert normals_wrap(normal)
    height = surface_height(normal, periodic=True)
    assert (height - surface(waves, (96, 96))[0]).abs().max() < 5e-4


@pytest.mark.parametrize("size", [(97, 211), (128, 128)])
def test_the_height_to_write_keeps_the_relief_and_loses_the_ramp_and_the_bowl(size):
    def relief(x, y):
        return 0.01 * torch.sin(23 * x + 17 * y)

    normal = surface(lambda x, y: relief(x, y) + SURFACES["ramp"](x, y) + SURFACES["bowl"](x, y), size)[1]
    assert (surface_height(normal, periodic=False) - surface(relief, size)[0]).abs().max() < 0.001


def test_a_joint_on_the_border_passes_where_tiling_is_expected():
    normal = surface(lambda x, y: 0.05 * torch.sin(2 * math.pi * x).abs(), (96, 96))[1]
    assert normals_wrap(normal, expected=True) and not normals_wrap(normal)
