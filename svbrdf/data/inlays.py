"""Another finish on part of a surface, or on all of it: metal, strong paint, or the black backdrop around a sample."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.data.augment import perlin
from svbrdf.data.coats import Value
from svbrdf.data.draws import Draws
from svbrdf.data.finishes import draw_metal_color
from svbrdf.material import Material, normal_from_tilt
from svbrdf.render import surface_points

_ONE = (1, 1, 1)
_METAL, _BACKDROP = 0.5, 0.1
"""Shares of the inlays. The rest are paint."""


@dataclass(frozen=True, kw_only=True)
class Inlay:
    region: Bool[Tensor, "batch 1 h w"]
    kind: Value
    """From 0 to 1: metal at the low end, and a backdrop at the high one."""
    color: Float[Tensor, "batch 3 1 1"]
    roughness: Value
    contrast: Value
    """How much of the material's pattern shows in the colour and the roughness."""
    patina: Value
    """The diffuse share of a metal's colour, which dirt and scratches give it."""


def draw_inlay(draws: Draws, share: float, size: int) -> Inlay:
    x, y, _ = surface_points((size, size), draws.device)
    angle, kind = draws.uniform(0, 2 * math.pi, *_ONE), draws.uniform(0, 1, *_ONE)
    side = x * angle.cos() + y * angle.sin() + draws.uniform(-0.8, 0.8, *_ONE)
    edge = torch.where(draws.chance(0.4, *_ONE), side, perlin(draws, size, draws.log_uniform(0.7, 6)))
    region = ((edge > 0) | draws.chance(0.45, *_ONE)) & draws.chance(share, *_ONE)

    paint = draws.uniform(0.02, 1, 3, 1, 1) ** draws.uniform(0, 3, *_ONE) * draws.log_uniform(0.06, 0.9, *_ONE)
    metal = torch.where(draws.chance(0.75, *_ONE), draw_metal_color(draws), 0.1 + 0.85 * paint / paint.amax(1, True))
    black = draws.log_uniform(1e-4, 1e-2, *_ONE)
    return Inlay(
        region=region,
        kind=kind,
        color=torch.where(kind < _METAL, metal, torch.where(kind > 1 - _BACKDROP, black, paint)),
        roughness=torch.where(kind < _METAL, draws.uniform(0.15, 0.65, *_ONE), draws.uniform(0.12, 0.9, *_ONE)),
        contrast=draws.uniform(-0.4, 0.7, *_ONE).clamp_min(0),
        patina=draws.uniform(-0.12, 0.18, *_ONE).clamp_min(0),
    )


def inlaid(material: Material, inlay: Inlay) -> Material:
    grey = torch.log(luminance(material.diffuse + material.specular) + 0.01)
    color = (inlay.color * torch.exp(inlay.contrast * (grey - grey.mean((2, 3), keepdim=True)))).clamp_max(1)
    wear = material.roughness - material.roughness.mean((2, 3), keepdim=True)
    roughness = (inlay.roughness + 2 * inlay.contrast * wear).clamp(0.1, 1)
    finish = Material.from_metalness(material.normal, color, roughness, (inlay.kind < _METAL) * (1 - inlay.patina))
    flat = normal_from_tilt(torch.zeros_like(material.normal[:, :2]))
    backdrop = Material(flat, color, torch.full_like(roughness, 0.9), color)
    maps = zip(backdrop.maps, finish.maps, material.maps, strict=True)
    return Material(*(torch.where(inlay.kind > 1 - _BACKDROP, a, b).where(inlay.region, c) for a, b, c in maps))
