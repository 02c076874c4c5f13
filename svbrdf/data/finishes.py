"""What real surfaces have and library materials lack: dark hollows, gloss that follows the grain, foil, plain clay."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.data.coats import Value
from svbrdf.data.draws import Draws
from svbrdf.material import DIELECTRIC_SPECULAR, Material
from svbrdf.render.shadows import relief, sky_visibility

_METALS = (0.56, 0.57, 0.58), (0.91, 0.92, 0.92), (1.0, 0.77, 0.34), (0.95, 0.64, 0.54)
"""The reflectance of iron, aluminium, gold and copper."""
_BLACKEST = 0.012
"""About the albedo of black cloth and leather. Library maps go down to 0."""
_GRAIN = 8
"""Pixels. What is finer than this counts as grain."""


@dataclass(frozen=True, kw_only=True)
class Wear:
    """At 0, each value changes nothing."""

    depth: Value
    """A factor on the height, for the light that a hollow loses."""
    duller: Value
    smoother: Value
    """Powers of the grain's brightness, by which the specular map and the roughness are multiplied."""
    blackest: Value


@dataclass(frozen=True, kw_only=True)
class Foil:
    threshold: Value
    """Metal lies where the colour is this many deviations brighter than its mean: everywhere at -inf."""
    color: Float[Tensor, "batch 3 1 1"]
    contrast: Value
    """How much of the material's pattern shows in the metal."""
    told: Value
    """A number from 0 to 1 that decides whether the network is told of the metal."""


def draw_wear(draws: Draws, share: float) -> Wear:
    worn = draws.chance(share, 1, 1, 1)
    return Wear(
        depth=worn * draws.log_uniform(1, 5, 1, 1, 1),
        duller=worn * draws.uniform(0, 1.3, 1, 1, 1),
        smoother=worn * draws.normal(0.1, 0.15, 1, 1, 1),
        blackest=worn * _BLACKEST,
    )


def worn(material: Material, wear: Wear) -> Material:
    grey = torch.log(luminance(material.diffuse + material.specular - DIELECTRIC_SPECULAR).clamp_min(0) + 0.02)
    grain = (grey - F.interpolate(F.avg_pool2d(grey, _GRAIN), material.size, mode="bilinear")).clamp(-1.5, 0.5)
    seen = sky_visibility(wear.depth * relief(material.normal)[1])
    dielectric = ~is_metal(material)
    return Material(
        material.normal,
        torch.hypot(material.diffuse * seen, wear.blackest * dielectric).clamp_max(1),
        (material.roughness * torch.exp(wear.smoother * grain)).clamp_max(1),
        material.specular * seen * torch.exp(wear.duller * grain * dielectric),
    )


def draw_foil(draws: Draws, share: float) -> Foil:
    metals = torch.stack([draws.constant(*color) for color in _METALS])
    color = metals[draws.integer(len(_METALS))] * draws.log_normal(1, 0.1, 3) * draws.uniform(0.6, 1, 1)
    printed = torch.where(draws.chance(0.25, 1, 1, 1), draws.uniform(-0.7, 1, 1, 1, 1), -torch.inf)
    return Foil(
        threshold=torch.where(draws.chance(share, 1, 1, 1), printed, torch.inf),
        color=color[..., None, None],
        contrast=draws.uniform(-0.4, 0.6, 1, 1, 1).clamp_min(0),
        told=draws.uniform(0, 1, 1, 1, 1),
    )


def foiled(material: Material, foil: Foil) -> Material:
    grey = torch.log(luminance(material.diffuse + material.specular) + 0.01)
    pattern = grey - grey.mean((2, 3), keepdim=True)
    metal = pattern * (pattern.square().mean((2, 3), keepdim=True) + 1e-4).rsqrt() > foil.threshold
    color = (foil.color * torch.exp(foil.contrast * pattern)).clamp_max(1)
    roughness = torch.where(metal, material.roughness.clamp_max(0.65), material.roughness)
    return Material(material.normal, material.diffuse * ~metal, roughness, torch.where(metal, color, material.specular))


def draw_plainness(draws: Draws, share: float) -> Value:
    """A power of the colour's pattern: 1 leaves it."""
    return torch.where(draws.chance(share, 1, 1, 1), draws.uniform(-0.1, 0.6, 1, 1, 1).clamp_min(0), 1)


def plain(material: Material, contrast: Value) -> Material:
    """Like clay or plaster, whose photo shows little but the shading of their relief."""
    mean = material.diffuse.mean((2, 3), keepdim=True) + 1e-4
    return replace(material, diffuse=mean * (material.diffuse / mean) ** contrast)


def is_metal(material: Material) -> Bool[Tensor, "batch 1 h w"]:
    return luminance(material.specular) > 0.15


def metal_hint(material: Material, foil: Foil) -> Float[Tensor, " batch"]:
    """What `--metal` would say: 1 for yes, -1 for no, and 0 for the samples whose user says nothing."""
    share, told = is_metal(material).float().mean((1, 2, 3)), foil.told.flatten()
    return ((share > 0.85) & (told < 0.5)).float() - ((share < 0.02) & (told < 0.05)).float()
