"""Taking broad changes out of a material: what uneven light, stains and a bent surface leave in it."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.material.maps import Material, normal_from_tilt, row_bands, tilt_from_normal
from svbrdf.material.metalness import to_metalness

_GRID = 64
"""Cells along each side, on which the broad part is worked out."""
_SIGMA, _PASSES = 0.1, 3
"""Of a Gaussian, in sides. Three passes take out 99% of one wave a side, 84% of two, 43% of three and 2% of five."""
_DARK = 0.004
"""Added to a linear colour before its logarithm, so that black does not ask for an endless gain."""


@torch.no_grad()
def even_out(material: Material, *, wraps: bool = False) -> Material:
    """The material with the same mean colour and roughness everywhere, and level. Its detail stays."""
    size = material.size
    grid = min(_GRID, size[0]), min(_GRID, size[1])
    small = material.resized(grid)
    base_color = to_metalness(small)[0]
    fields = torch.cat([(base_color + _DARK).log(), small.roughness, tilt_from_normal(small.normal)])
    broad = _smoother(grid[0], wraps).to(fields) @ fields @ _smoother(grid[1], wraps).to(fields).T
    broad[:4] -= broad[:4].mean((1, 2), keepdim=True)
    kept = (base_color * (-broad[:3]).exp()).mean((1, 2), keepdim=True) + 1e-9
    broad[:3] += (kept / (base_color.mean((1, 2), keepdim=True) + 1e-9)).log()

    down, across = (_enlarger(cells, pixels, wraps).to(fields) for cells, pixels in zip(grid, size, strict=True))
    broad = broad @ across.T
    result = material.map(torch.empty_like)
    for rows in row_bands(size):
        log_color, roughness, tilt = (down[rows] @ broad).split([3, 1, 2])
        band = scale_base_color(material[:, rows], (-log_color).exp())
        result.normal[:, rows] = normal_from_tilt(tilt_from_normal(band.normal) - tilt)
        result.roughness[:, rows] = (band.roughness - roughness).clamp_(0, 1)
        result.diffuse[:, rows], result.specular[:, rows] = band.diffuse, band.specular
    return result


def scale_base_color(material: Material, gain: float | Tensor) -> Material:
    """What base colour and metalness cannot express, such as a dielectric's own reflectance, stays as it is."""
    base_color, metalness = to_metalness(material)
    change = (gain * base_color).clamp_max_(1) - base_color
    diffuse = (material.diffuse + change * (1 - metalness)).clamp_(0, 1)
    return Material(material.normal, diffuse, material.roughness, (material.specular + change * metalness).clamp_(0, 1))


def _smoother(count: int, wraps: bool) -> Float[Tensor, "count count"]:
    """The matrix that gives the broad part of a line of cells."""
    place = (torch.arange(count, dtype=torch.float64) + 0.5) / count
    offset = place - place[:, None]
    if wraps:
        offset -= offset.round()
    weight = torch.exp(-0.5 * (offset / _SIGMA) ** 2)
    if not wraps:
        # A local line in place of a local mean follows a gradient out to the edge.
        weight *= (weight * offset**2).sum(1, keepdim=True) + 1e-12 - offset * (weight * offset).sum(1, keepdim=True)
    identity = torch.eye(count, dtype=torch.float64)
    return identity - torch.linalg.matrix_power(identity - weight / weight.sum(1, keepdim=True), _PASSES)


def _enlarger(cells: int, pixels: int, wraps: bool) -> Float[Tensor, "pixels cells"]:
    """The matrix that interpolates linearly between the cells' centres, and goes on past the outer ones."""
    place = (torch.arange(pixels) + 0.5) * (cells / pixels) - 0.5
    first = place.floor() if wraps else place.floor().clamp(0, max(0, cells - 2))
    before, after = (F.one_hot((first.long() + step) % cells, cells).float() for step in (0, 1))
    return torch.lerp(before, after, (place - first)[:, None])
