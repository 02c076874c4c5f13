"""The broad part of an image: what changes only once or twice across it."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.material.maps import DARK, Material, row_bands
from svbrdf.material.pattern import Pattern, find_pattern
from svbrdf.material.resampling import Size, blur, resize

_GRID = 64
"""Cells along each side, on which it is worked out."""
_SIGMA, WIDEST = 0.08, 0.32
"""In sides. The widest Gaussian takes the fall of the light, or a dome, and no more."""
_BOLD = 0.2
"""Seen from afar: the root mean square of log colour that bricks reach, and that large stones and prints exceed."""
_CALM = 0.12
"""The same of wood, leather and cloth."""
_SMUDGE = 0.3
"""In log colour: what uneven light may leave, however even the rest is."""
_PASSES = 3
"""Each takes the Gaussian of what the others left. At _SIGMA they take 94% of two waves a side, and 12% of five."""


def grid_size(size: Size) -> Size:
    return min(_GRID, size[0]), min(_GRID, size[1])


def broad_part(cells: Float[Tensor, "c n m"], sigma: float, *, wraps: bool) -> Float[Tensor, "c n m"]:
    """Of an image that has been shrunk to `grid_size`."""
    down, across = (_smoother(count, sigma, wraps) for count in cells.shape[1:])
    return down @ cells @ across.T


def broad_part_of_most(cells: Float[Tensor, "c n m"], sigma: float, *, wraps: bool) -> Float[Tensor, "c n m"]:
    """As `broad_part`, but a lone bold shape has no say, and so gets no halo."""
    broad = broad_part(cells, 4 * sigma, wraps=wraps)
    for _ in range(6):
        distance = blur(cells - broad, 1).norm(dim=0)
        share = (2 - distance / (3 * distance.median() + _SMUDGE)).clamp(0, 1)
        broad = broad_part(torch.lerp(broad, cells, share), sigma, wraps=wraps)
    return broad


def broad_sigma(material: Material, pattern: Pattern | None = None, *, for_tiling: bool = False) -> float:
    """The Gaussian's width in sides: wide enough to spare large tiles, and to put no halo round bold shapes.

    Without the material's `pattern`, a quick search on the grid serves, which may find a period by chance.
    `for_tiling` narrows it on a calm surface, where the faintest blotch shows once it repeats.
    """
    small = material.resized(grid_size(material.size))
    color = blur((small.diffuse + small.specular + DARK).log(), 1.5)
    contrast = (color - broad_part(color, WIDEST, wraps=False)).square().mean().sqrt().item()
    sigma = min(_SIGMA + max(0, contrast - _BOLD), WIDEST)
    if for_tiling:
        # Under six pixels it would take the grain itself.
        sigma *= min(max(contrast / _CALM, 0.4, 6 / (_SIGMA * max(material.size))), 1)
    # At 0.55 of its shortest repeat, 98% of a chequerboard stays.
    return max(sigma, 0.55 * ((pattern or find_pattern(small)).period or 0))


def enlarged(
    cells: Float[Tensor, "c n m"], size: Size, *, wraps: bool
) -> Iterator[tuple[slice, Float[Tensor, "c rows w"]]]:
    """The cells at full size, a band of rows at a time."""
    down, across = (_interpolator(count, side, wraps) for count, side in zip(cells.shape[1:], size, strict=True))
    wide = cells @ across.T
    for rows in row_bands(size):
        yield rows, down[rows] @ wide


def level(height: Float[Tensor, "1 h w"], sigma: float, *, wraps: bool) -> Float[Tensor, "1 h w"]:
    """Take the broad part out of `height`, in place."""
    size = height.shape[1], height.shape[2]
    broad = broad_part(resize(height, grid_size(size)), sigma, wraps=wraps)
    for rows, band in enlarged(broad, size, wraps=wraps):
        height[:, rows] -= band
    return height


def _smoother(count: int, sigma: float, wraps: bool) -> Float[Tensor, "count count"]:
    place = (torch.arange(count, dtype=torch.float64) + 0.5) / count
    offset = place - place[:, None]
    if wraps:
        weight = torch.exp(-0.5 * ((offset + torch.arange(-3, 4)[:, None, None]) / sigma) ** 2).sum(0)
    else:
        weight = torch.exp(-0.5 * (offset / sigma) ** 2)
        # A local line in place of a local mean follows a gradient out to the edge.
        weight *= (weight * offset**2).sum(1, keepdim=True) + 1e-12 - offset * (weight * offset).sum(1, keepdim=True)
    identity = torch.eye(count, dtype=torch.float64)
    return (identity - torch.linalg.matrix_power(identity - weight / weight.sum(1, keepdim=True), _PASSES)).float()


def _interpolator(cells: int, pixels: int, wraps: bool) -> Float[Tensor, "pixels cells"]:
    """Linear between the cells' centres, and on past the outer ones."""
    place = (torch.arange(pixels) + 0.5) * (cells / pixels) - 0.5
    first = place.floor() if wraps else place.floor().clamp(0, max(0, cells - 2))
    before, after = (F.one_hot((first.long() + step) % cells, cells).float() for step in (0, 1))
    return torch.lerp(before, after, (place - first)[:, None])
