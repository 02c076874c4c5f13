"""What real surfaces have and library materials lack: foil, plain clay, and a black that still reflects a little."""

from dataclasses import replace

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.color import lift_black, luminance
from svbrdf.data.draws import PER_MAP, Draws, Value
from svbrdf.material import Material

_METALS = (0.56, 0.57, 0.58), (0.91, 0.92, 0.92), (1.0, 0.77, 0.34), (0.95, 0.64, 0.54)
"""The reflectance of iron, aluminium, gold and copper."""
_USUAL_ROUGHNESS = 0.6


def draw_metal_color(draws: Draws) -> Float[Tensor, "batch 3 1 1"]:
    metals = torch.stack([draws.constant(*color) for color in _METALS])
    color = metals[draws.integer(len(_METALS))] * draws.log_normal(1, 0.1, 3) * draws.uniform(0.7, 1, 1)
    return color[..., None, None]


def patterned(color: Float[Tensor, "batch 3 1 1"], like: Material, contrast: Value) -> Float[Tensor, "batch 3 h w"]:
    """`color`, lighter and darker where the material is. A `contrast` of 0 leaves it plain."""
    grey = torch.log(luminance(like.diffuse + like.specular) + 0.01)
    return (color * torch.exp(contrast * (grey - grey.mean((2, 3), keepdim=True)))).clamp_max(1)


def foiled(material: Material, draws: Draws, foil: Bool[Tensor, "batch 1 1 1"]) -> Material:
    color = patterned(draw_metal_color(draws), material, draws.uniform(-0.4, 0.6, *PER_MAP).clamp_min(0))
    roughness = torch.where(foil, material.roughness.clamp_max(0.65), material.roughness)
    return Material(material.normal, material.diffuse * ~foil, roughness, torch.where(foil, color, material.specular))


def metal_hint(material: Material, draws: Draws, foil: Bool[Tensor, "batch 1 1 1"]) -> Float[Tensor, " batch"]:
    """What `--metal` would say: 1 for yes, -1 for no, and 0 for the samples whose user says nothing.

    The network is always told of foil. Otherwise it learns to take polished stone for metal.
    """
    share, untold = is_metal(material).float().mean((1, 2, 3)), draws.uniform() * ~foil.flatten()
    return ((share > 0.85) & (untold < 0.5)).float() - ((share < 0.02) & (untold < 0.05)).float()


def is_metal(material: Material) -> Bool[Tensor, "batch 1 h w"]:
    return luminance(material.specular) > 0.15


def no_darker_than(material: Material, albedo: float) -> Material:
    """Library maps go down to 0, but black cloth and leather do not. Metals keep no diffuse colour."""
    return replace(material, diffuse=lift_black(material.diffuse, albedo * ~is_metal(material)))


def nearer_matte(material: Material, share: Float[Tensor, " batch"]) -> Material:
    """With the mean roughness moved this share of the way to that of stone or wood, and its pattern kept.

    Light from no clear side shows no gloss. A network would learn each training material's by heart, and then give
    new ones a mirror finish or blotches.
    """
    shift = share.view(-1, 1, 1, 1) * (_USUAL_ROUGHNESS - material.roughness.mean((2, 3), keepdim=True))
    return replace(material, roughness=(material.roughness + shift).clamp(0, 1))


def plain(material: Material, draws: Draws, share: float) -> Material:
    """That share becomes like clay or plaster, whose photo shows little but the shading of their relief."""
    contrast = draws.sometimes(share, draws.uniform(-0.1, 0.6, *PER_MAP).clamp_min(0), 1)
    mean = material.diffuse.mean((2, 3), keepdim=True) + 1e-4
    return replace(material, diffuse=mean * (material.diffuse / mean) ** contrast)
