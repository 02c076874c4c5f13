"""Another finish on part of a surface, or on all of it: metal, strong paint, or the black backdrop around a sample."""

import math

import torch

from svbrdf.data.augment import perlin
from svbrdf.data.draws import PER_MAP, Draws
from svbrdf.data.finishes import draw_metal_color, patterned
from svbrdf.data.lamps import mirrors_a_light
from svbrdf.material import Material, normal_from_tilt
from svbrdf.render import Scene, surface_points

_METAL, _METAL_UNSEEN, _BACKDROP = 0.65, 0.2, 0.1
"""Shares of the inlays. The rest are paint. Where no light is mirrored into the camera, a metal looks much like steeper
paint, and paint is far likelier."""


def inlaid(material: Material, draws: Draws, share: float, scene: Scene) -> Material:
    size = material.size[0]
    x, y, _ = surface_points(material.size, draws.device)
    angle, kind = draws.uniform(0, 2 * math.pi, *PER_MAP), draws.uniform(0, 1, *PER_MAP)
    side = x * angle.cos() + y * angle.sin() + draws.uniform(-0.8, 0.8, *PER_MAP)
    edge = torch.where(draws.chance(0.4, *PER_MAP), side, perlin(draws, size, draws.log_uniform(0.7, 6)))
    region = ((edge > 0) | draws.chance(0.45, *PER_MAP)) & draws.chance(share, *PER_MAP)
    is_metal = kind < torch.where(mirrors_a_light(scene), _METAL, _METAL_UNSEEN).view(-1, *PER_MAP)
    is_backdrop = kind > 1 - _BACKDROP

    # Paint and metal share their hues, so that sand is not taken for copper.
    hue = draws.uniform(0.02, 1, 3, 1, 1) ** draws.uniform(0, 3, *PER_MAP)
    hue, metallic = hue / hue.amax(1, keepdim=True), draw_metal_color(draws)
    metal = torch.where(draws.chance(0.75, *PER_MAP), metallic, 0.1 + 0.85 * hue)
    paint = torch.where(draws.chance(0.45, *PER_MAP), metallic, hue) * draws.log_uniform(0.05, 0.9, *PER_MAP)
    # A coin or a medal is polished, but its scratches and dirt scatter light all around.
    worn = draws.chance(0.45, *PER_MAP)
    finish = torch.where(worn, draws.uniform(0.1, 0.35, *PER_MAP), draws.uniform(0.15, 0.65, *PER_MAP))
    patina = torch.where(worn, draws.uniform(0.1, 0.45, *PER_MAP), draws.uniform(-0.15, 0.15, *PER_MAP).clamp_min(0))

    contrast = draws.uniform(-0.4, 0.7, *PER_MAP).clamp_min(0)  # How much of the material's pattern shows.
    color = torch.where(is_metal, metal, torch.where(is_backdrop, draws.log_uniform(1e-4, 1e-2, *PER_MAP), paint))
    color = patterned(color, material, contrast)
    wear = 2 * contrast * (material.roughness - material.roughness.mean((2, 3), keepdim=True))
    roughness = (torch.where(is_metal, finish, draws.uniform(0.12, 0.9, *PER_MAP)) + wear).clamp(0.1, 1)
    inlay = Material.from_metalness(material.normal, color, roughness, is_metal * (1 - patina))
    flat = normal_from_tilt(torch.zeros_like(material.normal[:, :2]))
    layers = Material(flat, color, torch.full_like(roughness, 0.9), color), inlay, material
    return Material.joined(layers, lambda maps: maps[0].where(is_backdrop, maps[1]).where(region, maps[2]))
