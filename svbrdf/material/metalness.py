"""From diffuse and specular to base colour and metalness, which most programs take."""

from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.material.maps import DARK, DIELECTRIC_SPECULAR, Material

# Reflectances at normal incidence: glass and plastic reach the first, and diamond (n = 2.42) the second.
_COMMON_DIELECTRIC, _BRIGHTEST_DIELECTRIC = 0.05, 0.17
# Just past 0.08, where the engines' sliders for dielectrics end. Libraries' dark steels lie at 0.09 to 0.16.
DARKEST_METAL = 0.085
# Less than the first level of 8-bit sRGB.
_BLACK = 2e-4
# More than 8-bit storage moves 0.04.
_ROUNDING = 0.003


def to_metalness(
    material: Material, *, authored: bool = False
) -> tuple[Float[Tensor, "*batch 3 h w"], Float[Tensor, "*batch 1 h w"]]:
    """Linear base colour c and metalness m: the inverse of `Material.from_metalness`.

    Taking c out of d = c (1 - m) and s = 0.04 (1 - m) + c m, with D and S the luminance of d and s, leaves
    0.04 m² + (D + S - 0.08) m + (0.04 - S) = 0. What no c and m can give, such as a blue highlight on red
    paint, is approximated.

    That root makes a very dark metal of black lacquer, so it is limited by how far s is beyond the dielectrics.
    `authored` says that the maps were made from a metalness map: their dark metals are then meant, and kept.
    """
    diffuse, specular, f0 = material.diffuse, material.specular, DIELECTRIC_SPECULAR
    excess = (luminance(specular) - f0).clamp_min(0)
    b = luminance(diffuse) + excess - f0
    root = ((b * b + 4 * f0 * excess).sqrt() - b) / (2 * f0)
    weakest, strongest = specular.amin(-3, keepdim=True), specular.amax(-3, keepdim=True)
    if authored:
        unlike_dielectric = torch.maximum(strongest - f0, f0 - weakest) > _ROUNDING
        limit = (excess > _ROUNDING).to(root.dtype)
    else:
        tinted = (strongest > 2 * weakest) & (strongest > _COMMON_DIELECTRIC)  # No dielectric's highlight is.
        unlike_dielectric = tinted | (strongest > DARKEST_METAL)
        # Squared, so that 0.08 allows a metalness of only 0.06.
        limit = ((strongest - _COMMON_DIELECTRIC) / (_BRIGHTEST_DIELECTRIC - _COMMON_DIELECTRIC)).clamp(0, 1) ** 2
    is_metal = (diffuse.amax(-3, keepdim=True) < _BLACK) & unlike_dielectric
    m = torch.where(is_metal, 1, torch.minimum(root.clamp_min(0), limit))
    # The estimates d / (1 - m) and (s - 0.04 (1 - m)) / m, blended by m², which cancels both divisions.
    base_color = (1 + m) * diffuse + m * (specular - f0 * (1 - m))
    return base_color.clamp_(0, 1), m


def approximate_base_color(material: Material) -> Float[Tensor, "*batch 3 h w"]:
    """A dielectric's diffuse colour, and nearly a metal's specular one. Far cheaper than `to_metalness`."""
    return material.diffuse + (material.specular - DIELECTRIC_SPECULAR).clamp_min(0)


def metal_color(color: Float[Tensor, "3 h w"]) -> Float[Tensor, "3 h w"]:
    """The nearest base colour that a bare metal could have: of this hue, with a luminance from 0.5, as iron's."""
    color, wanted = color + DARK, torch.maximum(luminance(color), 0.5 + 0.3 * luminance(color))
    color *= torch.minimum(wanted / luminance(color), 1 / color.amax(0))
    # A deep red or blue cannot get so bright without paling.
    return color.lerp(torch.ones(()), ((wanted - luminance(color)) / (1 - luminance(color) + 1e-6)).clamp(0, 1))


def shift_base_color(material: Material, change: Tensor, metalness: Tensor) -> Material:
    """What base colour and metalness cannot express, such as a dielectric's own reflectance, stays as it is."""
    diffuse = (material.diffuse + change * (1 - metalness)).clamp_(0, 1)
    return replace(material, diffuse=diffuse, specular=(material.specular + change * metalness).clamp_(0, 1))


def through_metalness(material: Material, *, authored: bool = False) -> Material:
    """What a program that is given base colour and metalness shows."""
    base_color, metalness = to_metalness(material, authored=authored)
    shown = Material.from_metalness(material.normal, base_color, material.roughness, metalness)
    return replace(shown, extras=material.extras)
