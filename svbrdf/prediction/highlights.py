"""Healing what the flash hid.

Under a highlight the network finds the colour, but little grain. So the place is healed by texture synthesis, and
as much of the healed grain is added as the prediction lacks. What the photo did show, such as print, stays.
"""

from dataclasses import replace

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.errors import UserError
from svbrdf.material import Material, size_within, unit
from svbrdf.material.healing import distance_to, heal
from svbrdf.material.resampling import blur, resize, spread
from svbrdf.threads import in_threads

Field = Float[Tensor, "1 h w"]

CLIPPED = 0.85
"""Linear, in all channels. A phone's tone curve has left no detail well before 1."""
_GRID = 256
_BANDS = 0.008, 0.04
"""The Gaussians that part fine grain from coarse, and that from what the network keeps, in longer sides."""
_GUIDE = 0.15
"""How far the patches follow the prediction that they cover."""
_MISSES = 0.04, 0.08
"""In the root of linear colour. Past the first, less of the patches' colour is taken; past the second, less grain."""
_MOST = 0.4
"""The share of the frame that may be left out as a source."""


def hidden_region(photos: Float[Tensor, "n 3 h w"], shine: Field, *, whole: bool) -> Field:
    """From 0 to 1 on a small grid: what is clipped in all photos and a rim around it; or the `whole` highlight.

    `shine` is the network's `highlight_mask`. It tells a highlight from white paper.
    """
    grid = size_within(photos.shape[-2:], _GRID)
    darkest = torch.stack([resize(photo, grid) for photo in photos]).amin((0, 1))[None]
    shine = spread(shine.float().cpu(), grid)
    clipped = (blur(((darkest > CLIPPED) & (shine > 0.1)).float(), 2) > 0.4)[0].numpy()
    region = torch.zeros(1, *grid)
    if clipped.any():
        # The highlight's flanks have lost their grain too, the wider the larger it is.
        rim = 1.5 * min(distance_to(~clipped).max(), 0.1 * max(grid)) + 0.03 * max(grid)
        region = torch.from_numpy(np.clip(2 - 2 * distance_to(clipped) / rim, 0, 1)).float()[None]
        region *= torch.maximum(blur(shine, 2) / 0.6, torch.from_numpy(1 - distance_to(clipped) / 6)).clamp(0, 1)
    if whole:
        least = _least_shine(shine)
        region = torch.maximum(region, ((blur(shine, 3) - least) / (0.3 * (1 - least) + 1e-3)).clamp(0, 1))
    return region


def heal_highlight(material: Material, region: Field, shine: Field, flaws: Field | None = None) -> Field:
    """In place. Returns the part of `region` that was healed, which leaves out a one-off design.

    `flaws` are what the user wants healed. A copy of one would outlast that.
    """
    if not region.any():
        return torch.zeros_like(region)
    shine = spread(shine.float().cpu(), (region.shape[1], region.shape[2]))
    hole, glaring = (region > 0).float(), (blur(shine, 3) > _least_shine(shine)).float()
    if flaws is not None:
        glaring = torch.maximum(glaring, resize((flaws > 0.25).float(), (hole.shape[1], hole.shape[2])))
    try:
        healed = heal(replace(material, extras={}), hole, unusable=glaring, trust=_GUIDE, quick=True)
    except UserError:
        return torch.zeros_like(region)
    miss = _miss(material, healed, hole)
    region = region * (2 - miss / _MISSES[1]).clamp(0, 1)
    if not region.any():
        return region

    side, weight = max(material.size), resize(region, material.size, grow="cubic")
    left, top, width, height = cv2.boundingRect((weight[0] > 0).byte().numpy())
    reach = round(3 * _BANDS[-1] * side)
    box = ..., slice(max(0, top - reach), top + height + reach), slice(max(0, left - reach), left + width + reach)
    own, given = material[box], healed[box]
    level = resize((2 - miss / _MISSES[0]).clamp(0, 1), material.size, grow="cubic")[box]
    weight = weight[box]
    # Of the normals' x and y, the roots of the colours, and the roughness. The normals keep their own level.
    pairs = [(m.normal[:2], m.diffuse.sqrt(), m.specular.sqrt(), m.roughness) for m in (own, given)]
    jobs = list(zip(*pairs, (0.0, level, level, level), strict=True))
    lean, diffuse, specular, roughness = in_threads(lambda job: _with_grain(job[0], job[1], job[2], weight, side), jobs)
    normal = unit(torch.cat([lean, own.normal[2:]]))
    mixed = Material(normal, diffuse.clamp_(0, 1).square_(), roughness.clamp_(0, 1), specular.clamp_(0, 1).square_())
    for image, new in zip(own.maps, own.mixed(mixed, weight).maps, strict=True):
        image.copy_(new)
    return region


def _least_shine(shine: Field) -> float:
    return max(0.4, shine.quantile(1 - _MOST).item())


def _miss(material: Material, healed: Material, hole: Field) -> Field:
    """How far the patches are from the broad colours that the network found. It is large on a one-off design."""
    grid = hole.shape[1], hole.shape[2]
    own, given = (resize(maps.diffuse + maps.specular, grid).sqrt() for maps in (material, healed))
    error = blur(own - given, _BANDS[-1] * max(grid)).square().mean(0, keepdim=True)
    return (blur(error * hole, 0.15 * max(grid)) / (blur(hole, 0.15 * max(grid)) + 1e-6)).clamp_min(0).sqrt()


def _with_grain(
    own: Float[Tensor, "c h w"], given: Float[Tensor, "c h w"], level: Field | float, inside: Field, side: int
) -> Tensor:
    """`own`, with as much of each band of `given` as it lacks, and with the share `level` of its broad part."""
    size, (fine, broad) = (own.shape[1], own.shape[2]), (max(1.0, part * side) for part in _BANDS)
    step = max(1, int(fine / 3))  # All but the finest band can be worked out on fewer pixels.
    grid = -(-size[0] // step), -(-size[1] // step)
    inside = resize(inside, grid)

    def lacking(a: Tensor, b: Tensor, sigma: float) -> Tensor:
        """The part of band `b` that brings band `a` to its strength. Uses `b` up."""
        energy = (b * b).sum(0, True)
        products = torch.cat([*(resize((a * other).sum(0, True), grid) for other in (a, b)), resize(energy, grid)])
        aa, ab, bb = blur(products, (0.012 * side + sigma / 2) / step).clamp_min_(0).split(1)
        # Solves |a + share b|² = |b|², with a counted as a little stronger so that chance does not ask for more.
        share = ((ab * ab + bb * (bb - 1.5 * aa).clamp_min(0)).sqrt() - ab) / (bb + 1e-12)
        # A shape that stands out is copied only if the patches agree with the shapes that the photo shows.
        sums = (products * inside).sum((1, 2))
        repeats = ((sums[1] / (sums[0] * sums[2] + 1e-12).sqrt() - 0.35) / 0.25).clamp(0, 1)
        usual = (4 * energy[:, ::step, ::step].median() / (bb + 1e-12)).clamp_max_(1)
        return b.mul_(resize(share * (usual + repeats * (1 - usual)), (b.shape[1], b.shape[2])))

    smooth = [blur(resize(image, grid), fine / step) for image in (own, given)]
    levels = [blur(image, broad / step) for image in smooth]
    change = lacking(smooth[0] - levels[0], smooth[1] - levels[1], broad)
    change += (levels[1] - levels[0]) * (resize(level, grid) if isinstance(level, Tensor) else level)
    grain = lacking(own - resize(smooth[0], size), given - resize(smooth[1], size), fine)
    return grain.add_(own).add_(resize(change, size))
