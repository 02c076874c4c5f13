"""From diffuse and specular to base colour and metalness, which most programs take."""

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.material.maps import DIELECTRIC_SPECULAR, Material

# Up to the first reflectance a pixel is a dielectric, and from the second the formula holds in full. Without
# this margin, rounding and a network's scatter about 0.04 would speckle dark dielectrics with metal.
_DIELECTRIC_UP_TO, _FORMULA_FROM = 0.05, 0.07
# Less than the first level of 8-bit sRGB.
_BLACK = 2e-4
# More than 8-bit storage moves 0.04.
_ROUNDING = 0.003


def to_metalness(material: Material) -> tuple[Float[Tensor, "*batch 3 h w"], Float[Tensor, "*batch 1 h w"]]:
    """Linear base colour c and metalness m: the inverse of `Material.from_metalness`.

    Taking c out of d = c (1 - m) and s = 0.04 (1 - m) + c m, with D and S the luminance of d and s, leaves
    0.04 m² + (D + S - 0.08) m + (0.04 - S) = 0. What no c and m can give, such as a blue highlight on red
    paint, is approximated.
    """
    diffuse, specular, f0 = material.diffuse, material.specular, DIELECTRIC_SPECULAR
    reflectance = luminance(specular)
    excess = (reflectance - f0).clamp_min(0)
    b = luminance(diffuse) + excess - f0
    root = ((b * b + 4 * f0 * excess).sqrt() - b) / (2 * f0)
    trust = ((reflectance - _DIELECTRIC_UP_TO) / (_FORMULA_FROM - _DIELECTRIC_UP_TO)).clamp(0, 1)
    # With no diffuse at all a pixel is a metal however dark, unless it is a black dielectric.
    is_metal = (diffuse.amax(-3, keepdim=True) < _BLACK) & ((specular - f0).abs().amax(-3, keepdim=True) > _ROUNDING)
    m = torch.where(is_metal, 1, root.clamp(0, 1) * trust)
    # The estimates d / (1 - m) and (s - 0.04 (1 - m)) / m, blended by m², which cancels both divisions.
    base_color = (1 + m) * diffuse + m * (specular - f0 * (1 - m))
    return base_color.clamp_(0, 1), m


def through_metalness(material: Material) -> Material:
    """What a program that is given base colour and metalness shows."""
    base_color, metalness = to_metalness(material)
    return Material.from_metalness(material.normal, base_color, material.roughness, metalness)
