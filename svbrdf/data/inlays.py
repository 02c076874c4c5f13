"""Another finish on part of a surface, or on all of it: metal, strong paint, or the black backdrop around a sample."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.data.augment import perlin
from svbrdf.data.coats import Value
from svbrdf.data.draws import Draws
from svbrdf.data.finishes import draw_metal_color, patterned
from svbrdf.data.lamps import mirrors_a_light
from svbrdf.material import Material, normal_from_tilt
from svbrdf.render import Scene, surface_points

_ONE = (1, 1, 1)
_METAL, _METAL_UNSEEN, _BACKDROP = 0.65, 0.2, 0.1
"""Shares of the inlays. The rest are paint. Where no light is mirrored into the camera, a metal looks much like steeper
paint, and paint is far likelier."""


@dataclass(frozen=True, kw_only=True)
class Inlay:
    region: Bool[Tensor, "batch 1 h w"]
    is_backdrop: Bool[Tensor, "batch 1 1 1"]
    color: Float[Tensor, "batch 3 1 1"]
    roughness: Value
    metalness: Value
    contrast: Value
    """How much of the material's pattern shows in the colour and the roughness."""


def draw_inlay(draws: Draws, share: float, size: int, scene: Scene) -> Inlay:
    x, y, _ = surface_points((size, size), draws.device)
    angle, kind = draws.uniform(0, 2 * math.pi, *_ONE), draws.uniform(0, 1, *_ONE)
    side = x * angle.cos() + y * angle.sin() + draws.uniform(-0.8, 0.8, *_ONE)
    edge = torch.where(draws.chance(0.4, *_ONE), side, perlin(draws, size, draws.log_uniform(0.7, 6)))
    is_metal = kind < torch.where(mirrors_a_light(scene), _METAL, _METAL_UNSEEN).view(-1, *_ONE)
    is_backdrop = kind > 1 - _BACKDROP

    # Paint and metal share their hues, so that sand is not taken for copper.
    hue = draws.uniform(0.02, 1, 3, 1, 1) ** draws.uniform(0, 3, *_ONE)
    hue, metallic = hue / hue.amax(1, keepdim=True), draw_metal_color(draws)
    metal = torch.where(draws.chance(0.75, *_ONE), metallic, 0.1 + 0.85 * hue)
    paint = torch.where(draws.chance(0.45, *_ONE), metallic, hue) * draws.log_uniform(0.05, 0.9, *_ONE)
    # A coin or a medal is polished, but its scratches and dirt scatter light all around.
    worn = draws.chance(0.45, *_ONE)
    finish = torch.where(worn, draws.uniform(0.1, 0.35, *_ONE), draws.uniform(0.15, 0.65, *_ONE))
    patina = torch.where(worn, draws.uniform(0.1, 0.45, *_ONE), draws.uniform(-0.15, 0.15, *_ONE).clamp_min(0))
    return Inlay(
        region=((edge > 0) | draws.chance(0.45, *_ONE)) & draws.chance(share, *_ONE),
        is_backdrop=is_backdrop,
        color=torch.where(is_metal, metal, torch.where(is_backdrop, draws.log_uniform(1e-4, 1e-2, *_ONE), paint)),
        roughness=torch.where(is_metal, finish, draws.uniform(0.12, 0.9, *_ONE)),
        metalness=is_metal * (1 - patina),
        contrast=draws.uniform(-0.4, 0.7, *_ONE).clamp_min(0),
    )


def inlaid(material: Material, inlay: Inlay) -> Material:
    color = patterned(inlay.color, material, inlay.contrast)
    wear = material.roughness - material.roughness.mean((2, 3), keepdim=True)
    roughness = (inlay.roughness + 2 * inlay.contrast * wear).clamp(0.1, 1)
    finish = Material.from_metalness(material.normal, color, roughness, inlay.metalness)
    flat = normal_from_tilt(torch.zeros_like(material.normal[:, :2]))
    backdrop = Material(flat, color, torch.full_like(roughness, 0.9), color)
    layers = backdrop, finish, material
    return Material.joined(layers, lambda maps: maps[0].where(inlay.is_backdrop, maps[1]).where(inlay.region, maps[2]))
