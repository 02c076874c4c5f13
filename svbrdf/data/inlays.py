"""Another finish on part of a surface, or on all of it: metal, strong paint, a label, or a black backdrop."""

import math

import torch

from svbrdf.data.augment import perlin
from svbrdf.data.draws import PER_MAP, Draws
from svbrdf.data.finishes import draw_metal_color, patterned
from svbrdf.data.lamps import mirrors_a_light
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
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


def labelled(material: Material, draws: Draws, share: float) -> Material:
    """That share gets a pale patch with a sharp edge, or a grid of them: a label, a card, paint, or white tiles.

    Library materials are about as bright everywhere. From those alone, a network takes a bright patch for a highlight.
    """
    x, y, _ = surface_points(material.size, draws.device)
    places = torch.stack([x, y]) - draws.uniform(-0.9, 0.9, 2, 1, 1)
    angle = draws.sometimes(0.5, draws.uniform(0, math.pi, *PER_MAP))
    places = places * angle.cos() + places.flip(1) * draws.constant(1, -1)[:, None, None] * angle.sin()
    halves = draws.log_uniform(0.07, 0.55, *PER_MAP) * draws.log_uniform(0.6, 1.7, 2, 1, 1)
    period = torch.where(draws.chance(0.2, *PER_MAP), draws.uniform(1.3, 3, 2, 1, 1), 100)
    places = ((places / halves + period) % (2 * period) - period).abs()
    outline = torch.where(draws.chance(0.25, *PER_MAP), places.norm(dim=1, keepdim=True), places.amax(1, keepdim=True))
    region = (outline < 1) & draws.chance(share, *PER_MAP)

    tint = draws.uniform(0.05, 1, 3, 1, 1) ** draws.sometimes(0.35, draws.uniform(0, 1.5, *PER_MAP))
    color = tint / tint.amax(1, keepdim=True) * draws.uniform(0.25, 0.9, *PER_MAP)
    color = patterned(color, material, draws.uniform(-0.6, 0.6, *PER_MAP).clamp_min(0))
    normal = normal_from_tilt(tilt_from_normal(material.normal) * draws.uniform(-1, 1, *PER_MAP).clamp_min(0))
    # Print and glaze are as glossy as what lies around them, and paper is matte.
    roughness = torch.where(draws.chance(0.4, *PER_MAP), material.roughness, draws.uniform(0.4, 0.9, *PER_MAP))
    label = Material.from_metalness(normal, color, roughness, torch.zeros_like(roughness))
    return Material.joined([label, material], lambda maps: maps[0].where(region, maps[1]))
