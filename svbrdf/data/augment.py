"""Choosing crops, mixing materials and varying them, with every choice drawn for each sample."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.compiling import for_some
from svbrdf.config import AugmentConfig
from svbrdf.data.atlas import LEVELS, Atlas, Crop
from svbrdf.data.draws import PER_MAP, Draws
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal

PLAIN_CROPS = AugmentConfig(flip=False, rotate=0, scale=(1, 1), blend=0, mask=0, color=0, roughness=0, relief=0)
_PERLIN_CELLS = 10


def draw_crop(draws: Draws, atlas: Atlas, size: int, config: AugmentConfig) -> Crop:
    """A random place, scale and orientation. The crop stays inside the material where it fits."""
    shorter = atlas.layout[:, 0, 1:].amin(-1)
    most = (shorter * config.repeats / size).clamp(*config.scale)
    scale = config.scale[0] * (most / config.scale[0]) ** draws.uniform()
    level = scale.log2().round().clamp(0, LEVELS - 1)
    spacing = scale / 2**level
    free = draws.chance(config.rotate)
    # Interpolation blurs, so upright crops take their texels one for one wherever the range allows that scale.
    exact = ~free & (2**level >= config.scale[0]) & (2**level <= config.scale[1])
    spacing = torch.where(exact, 1.0, spacing)

    quarter_turns, mirror = draws.integer(4) * config.flip, 1 - 2.0 * draws.chance(0.5 * config.flip)
    angle = torch.where(free, draws.uniform(0, 2 * math.pi), quarter_turns * (math.pi / 2))
    cos, sin = (torch.where(free, value, value.round()) for value in (angle.cos(), angle.sin()))
    axes = torch.stack([cos * mirror, -sin, sin * mirror, cos], dim=-1).view(-1, 2, 2)
    if config.stretch > 1:
        longer = torch.where(free, config.stretch ** draws.uniform(-0.5, 0.5), 1.0)
        axes = axes * torch.stack([longer, 1 / longer], dim=-1)[..., None]

    row = atlas.layout[torch.arange(draws.batch, device=draws.device), level.long()]
    sides = row[:, 1:]
    reach = size / 2 * spacing[:, None] * axes.abs().sum(-1)
    room = sides - 2 * reach
    centre = draws.uniform(0, 1, 2)
    centre = torch.where(room >= 0, reach + centre * room, centre * sides)
    centre = torch.where(exact[:, None], centre.round(), centre)
    return Crop(level=row, centre=centre, axes=axes, spacing=spacing)


def perlin(draws: Draws, size: int, cells: Float[Tensor, " batch"]) -> Float[Tensor, "batch 1 size size"]:
    """Gradient noise (Perlin 1985) with `cells` cells across. Its weights are separable, hence two products."""
    angle = draws.uniform(0, 2 * math.pi, _PERLIN_CELLS, _PERLIN_CELLS)
    position = torch.linspace(0, 1, size, device=draws.device) * cells[:, None, None] + draws.uniform(0, 1, 2, 1)
    offset = position[..., None] - torch.arange(_PERLIN_CELLS, device=draws.device)
    near = (1 - offset.abs()).clamp_min(0)
    fade = near**3 * (near * (6 * near - 15) + 10)
    (fade_x, fade_y), (ramp_x, ramp_y) = fade.unbind(1), (fade * offset).unbind(1)
    return (fade_y @ angle.cos() @ ramp_x.mT + ramp_y @ angle.sin() @ fade_x.mT)[:, None]


def draw_mix(draws: Draws, size: int, config: AugmentConfig) -> Float[Tensor, "batch 1 size size"]:
    """How much of a second material each pixel takes: an even blend, a hard Perlin mask, or none."""
    kind, weight = draws.uniform(0, 1, 1, 1, 1), draws.uniform(0.1, 0.9, 1, 1, 1)
    cells = draws.log_uniform(0.7, _PERLIN_CELLS - 2)
    detail = draws.uniform(0, 0.5, 1, 1, 1) * perlin(draws, size, draws.uniform(4, _PERLIN_CELLS - 2))
    mask = (perlin(draws, size, cells) + detail > 0).float()
    return torch.where(kind < config.blend, weight, mask * (kind < config.blend + config.mask))


def draw_changes(draws: Draws, config: AugmentConfig) -> dict[str, Tensor]:
    """What `vary` applies. A sample that is not picked for a change gets the value that does nothing."""
    tint = draws.log_normal(0.9, 0.45, *PER_MAP) * draws.log_normal(1, 0.12, 3, 1, 1)
    relief = draws.sometimes(config.relief, draws.log_normal(1.2, 0.4, *PER_MAP), 1)
    return {
        "tint": draws.sometimes(config.color, tint, 1),
        "saturation": draws.sometimes(config.color, draws.uniform(0.3, 1.6, *PER_MAP), 1),
        "hue": draws.sometimes(config.color / 2, draws.uniform(0, 2 * math.pi, *PER_MAP)),
        "darken": draws.uniform(0.7 if config.darken else 1, 1, *PER_MAP),
        "roughness_power": draws.sometimes(config.roughness, draws.log_normal(1.1, 0.4, *PER_MAP), 1),
        "relief": draws.sometimes(1 - config.flatten, relief),
        "roughness_floor": draws.constant(config.roughness_floor),
    }


def vary(material: Material, changes: dict[str, Tensor]) -> Material:
    def tinted(specular: Tensor, metal: Tensor, *recoloring: Tensor) -> Tensor:
        return torch.lerp(specular, _recolored(specular, *recoloring), metal)

    tint, saturation, hue, floor = (changes[name] for name in ("tint", "saturation", "hue", "roughness_floor"))
    # A dielectric's reflectance is grey whatever its colour, so only metals have theirs changed.
    metal = ((luminance(material.specular) - 0.08) / 0.1).clamp(0, 1)
    recolor = (tint != 1).any(1, keepdim=True) | (saturation != 1) | (hue != 0)
    return Material(
        for_some(changes["relief"] != 1, _steepened, material.normal, changes["relief"]),
        for_some(recolor, _recolored, material.diffuse, tint, saturation, hue) * changes["darken"],
        floor + (1 - floor) * material.roughness ** changes["roughness_power"],
        for_some(recolor & (metal > 0), tinted, material.specular, metal, tint, saturation, hue) * changes["darken"],
    )


def _steepened(normal: Tensor, factor: Tensor) -> Tensor:
    return normal_from_tilt(tilt_from_normal(normal) * factor)


def _recolored(color: Tensor, tint: Tensor, saturation: Tensor, hue: Tensor) -> Tensor:
    grey = luminance(color)
    chroma = color - grey
    # A turn about the grey axis: the rolled difference is the cross product with (1, 1, 1).
    turned = (chroma.roll(1, 1) - chroma.roll(-1, 1)) * (saturation * hue.sin() / math.sqrt(3))
    return ((grey + turned).addcmul_(chroma, saturation * hue.cos()) * tint).clamp_(0, 1)
