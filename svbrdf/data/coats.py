"""Turning library materials into what people photograph indoors: varnished, glazed, printed, painted and plastic.

Libraries hold mostly rough, dark stone and soil, whose colour follows their relief. A coat is a glossy dielectric
over the same colours, lighter or darker, with a fine grain of its own and less of the relief below it.
"""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.data.augment import perlin
from svbrdf.data.draws import PER_MAP, Draws, Value
from svbrdf.material import DIELECTRIC_SPECULAR, Material, normal_from_tilt, tilt_from_normal
from svbrdf.material.metalness import approximate_base_color
from svbrdf.render.sensor import binomial_blur


@dataclass(frozen=True, kw_only=True)
class Coat:
    applied: Bool[Tensor, "batch 1 1 1"]
    brightness: Value
    """A power of the mean colour."""
    contrast: Value
    """How much of the colour's pattern shows: paint hides it all, and print or granite is black on white."""
    roughness: Value
    wear: Value
    """How far the roughness follows the material's. Never 0, or coats would teach that gloss has no pattern."""
    specular: Value
    own_relief: Value
    other_relief: Value
    """Factors on the slopes of the material, and of another whose relief has nothing to do with its colour."""
    noise: Float[Tensor, "batch 3 size size"]
    grain: Float[Tensor, "batch 3 1 1"]
    """The slopes of the noise's channels, as they are blurred once, twice and four times."""
    hollows: Value
    """How much less light comes back from one deviation down in the grain, as a logarithm."""
    waves: Float[Tensor, "batch 1 size size"]
    """A broad height, in pixels: nothing real is quite flat."""


def draw_coat(draws: Draws, share: float, size: int, plainer: Bool[Tensor, " batch"] | None = None) -> Coat:
    """The `plainer` samples are coated a third as often."""
    rarity = 1 if plainer is None else 1 + 2 * plainer.view(-1, 1, 1, 1)
    cells = draws.log_uniform(1.5, 8)
    waviness = draws.log_uniform(0.002, 0.03, *PER_MAP) * size / cells.view(-1, *PER_MAP)
    grain = draws.sometimes(0.75, draws.log_uniform(0.012, 0.2, *PER_MAP))
    return Coat(
        applied=draws.uniform(0, 1, *PER_MAP) * rarity < share,
        brightness=draws.log_uniform(0.3, 2.0, *PER_MAP),
        contrast=draws.sometimes(0.65, draws.uniform(-0.4, 3, *PER_MAP).clamp_min(0), 1),
        roughness=draws.log_normal(0.33, 0.35, *PER_MAP).clamp(0.08, 0.8),
        wear=draws.uniform(0.4, 1.3, *PER_MAP),
        specular=draws.log_normal(DIELECTRIC_SPECULAR, 0.25, *PER_MAP),
        own_relief=draws.sometimes(0.85, draws.log_uniform(0.07, 2, *PER_MAP).clamp_max(1)),
        other_relief=draws.sometimes(0.3, draws.log_uniform(0.05, 0.8, *PER_MAP)),
        noise=draws.noise(1, size)[:, 0],
        grain=grain * draws.uniform(0, 1, 3, 1, 1) ** 2,
        hollows=grain * draws.uniform(-0.7, 2, *PER_MAP).clamp_min(0),
        waves=perlin(draws, size, cells) * waviness,
    )


def coated(material: Material, other_normal: Float[Tensor, "batch 3 h w"], coat: Coat) -> Material:
    color = approximate_base_color(material) + 0.002
    mean = color.mean((2, 3), keepdim=True)
    color = mean * (color / mean) ** coat.contrast * luminance(mean) ** (coat.brightness - 1)
    worn = ((material.roughness + 0.1) / (material.roughness.mean((2, 3), keepdim=True) + 0.1)) ** coat.wear

    # Each factor brings its blurred noise's slope to about 1.
    fine, middle, coarse = (coat.noise * coat.grain).split(1, dim=1)
    height = binomial_blur(4 * fine + binomial_blur(7 * middle + binomial_blur(binomial_blur(14 * coarse))))
    depth = height * (height.square().mean((2, 3), keepdim=True) + 1e-12).rsqrt()
    seen = torch.exp(coat.hollows * depth.clamp_max(0.5))
    across, up = torch.gradient(height + coat.waves, dim=(3, 2))
    tilt = coat.own_relief * tilt_from_normal(material.normal) + coat.other_relief * tilt_from_normal(other_normal)
    finished = Material(
        normal_from_tilt(tilt + torch.cat([-across, up], dim=1)),
        (color * seen).clamp(0.003, 0.92),
        (coat.roughness * worn).clamp(0.05, 1),
        (coat.specular * seen).expand_as(color),
    )
    return Material.joined([finished, material], lambda maps: maps[0].where(coat.applied, maps[1]))
