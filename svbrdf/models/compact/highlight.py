"""In prediction: taking what is left of the flash out of the colour and the specular.

The colour that the network fills in under a highlight still has the gloss's white veil on it, so it is levelled to
the ring around it. Then, wherever gloss was taken out, the colour is in doubt by a share of that gloss. It is drawn
towards its surround as far as that doubt outweighs the surface's variety, unless it departs too far to be an error.

The constants have no derivation: they were tuned on renders of glossy surfaces, and stored `compact` weights give their
maps only with these values. The `two-scale` kind needs no such stage.
"""

from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material
from svbrdf.models.shared.cues import local_contrast
from svbrdf.models.shared.layers import fourth_power, local_mean, nearby, to_grid

Colors = Float[Tensor, "batch 3 h w"]
Field = Float[Tensor, "batch 1 h w"]

_GLOSS_DOUBT, _FILL_DOUBT = 0.4, 0.6
"""The deviation of the colour's error, for each unit of gloss and of fill."""
_SURE = 0.02
"""A deviation that hardly shows."""
_FAINT = 0.08
"""A deviation below which fine detail is trusted."""
_USUAL = 6.0
"""In variances of the surface: how strong grain can be and still be its own, whatever the doubt."""
_BEYOND = 0.005
"""What the surface beyond the ring around a fill weighs."""
_SEVERAL_COLORS = 0.002
"""The variance of a surface that has more than one colour."""
_METAL = 0.13
"""How far a metal's specular is above a dielectric's, at least."""
_VARIETY = 30.0
"""What the surface's variance weighs against the doubt."""
_DARK_MARK, _BRIGHT_MARK = 0.1, 0.25
"""The departure past which a colour is more likely a mark than an error. What is left of a flash is bright."""


def survey_surround(material: Material, flat: Colors, fill: Field, side: int) -> Float[Tensor, "batch 10 side side"]:
    """For each cell of the whole frame: the log gain that levels the fill, the colour nearby, its variance, and
    the specular nearby.

    `flat` is the photo without its shading, and `fill` how far the colour was filled in.
    """
    diffuse, doubt = material.diffuse, _doubt(material, flat, fill)
    core = fill**3
    spot = local_mean(core)
    ring = nearby(diffuse, fourth_power(1 - fill) * (spot + _BEYOND), side)
    filled, share = nearby(torch.cat([diffuse, fill], dim=1), core, side).split([3, 1], dim=1)
    log_gain = torch.log((ring + 1e-3) / (filled + 1e-3)) / share.clamp_min(0.8)
    moments = torch.cat([diffuse, diffuse.square().mean(1, keepdim=True)], dim=1)
    color, square = nearby(moments, (1 + doubt / _SURE**2) ** -2, side).split([3, 1], dim=1)
    variance = (square - color.square().mean(1, keepdim=True)).clamp_min(0)
    # On a surface of several colours, only the ring says which of them the spot had.
    several_colors = variance / (variance + _SEVERAL_COLORS)
    color = torch.lerp(color, ring, (3 * to_grid(spot, side)).clamp_max(1) * several_colors)
    specular = nearby(material.specular, fourth_power(1 - local_mean(fill)), side)
    specular = torch.lerp(specular.mean((2, 3), keepdim=True), specular, several_colors)
    return torch.cat([log_gain.clamp(-3, 3), color, variance, specular], dim=1)


def even_out(material: Material, flat: Colors, fill: Field, surround: Float[Tensor, "batch 10 h w"]) -> Material:
    log_gain, color, variance, specular = surround.split([3, 3, 1, 3], dim=1)
    material = _without_false_metal(material, fill, specular)
    doubt = _doubt(material, flat, fill)
    diffuse = material.diffuse * torch.exp(fill * log_gain)
    # Faint gloss is smooth, and casts no doubt on the grain. Under more, only unusually strong grain is suspect.
    grain = local_contrast(diffuse)
    excess = grain.square().mean(1, keepdim=True) / (_USUAL * variance + 1e-7)
    grain = grain * torch.maximum(1 / (1 + (doubt / _FAINT**2).square()), 1 / (1 + excess))
    gap = color - diffuse
    departure = gap.square().mean(1, keepdim=True)
    limit = torch.where(gap.mean(1, keepdim=True) < 0, _BRIGHT_MARK, _DARK_MARK)
    mark = 0.3 * departure * (1 + (departure / limit**2).square())
    pull = doubt / (doubt + _VARIETY * variance + mark + 1e-6)
    return replace(material, diffuse=torch.addcmul(diffuse, pull, gap + grain).clamp(0, 1))


def highlight_mask(material: Material, fill: Field) -> Field:
    """1 where the colour is filled in over an area, and not only along a glinting edge."""
    return (3 * local_mean(fill) - 0.3).clamp(0, 1) * _dielectric(material.specular)


def _without_false_metal(material: Material, fill: Field, around: Colors) -> Material:
    """A clipped spot tempts the network towards metal. A rise too small to be one is taken back."""
    rise = (material.specular - around).mean(1, keepdim=True)
    slight = ((_METAL - rise.abs()) * 25).clamp(0, 1) * _dielectric(around / 2)
    pull = slight * (4 * local_mean(fill) - 0.2).clamp(0, 1)
    return replace(material, specular=torch.lerp(material.specular, around, pull))


def _dielectric(specular: Colors) -> Field:
    """A metal is all gloss, and has no colour below it to be unsure of."""
    return (1.5 - 10 * specular.mean(1, keepdim=True)).clamp(0, 1)


def _doubt(material: Material, flat: Colors, fill: Field) -> Field:
    """The variance of the colour's error."""
    gloss = (flat - material.diffuse).amin(1, keepdim=True).clamp_min(0)
    deviation = _GLOSS_DOUBT * gloss + _FILL_DOUBT * fill * fill
    # What the network overlooks is the rim of what it finds.
    rim = local_mean(deviation)
    return (torch.maximum(deviation, rim) * _dielectric(material.specular)).square()
