"""Measures that tell shading from pattern, which a small network is slow to find by itself."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.models.shared.cues import Cues, compress
from svbrdf.models.shared.layers import channels_last, gradient, halve, local_mean
from svbrdf.models.shared.symmetry import SCALAR, VECTOR
from svbrdf.render.sensor import binomial_blur

_OCTAVES = 3
_RINGS = (0.0, 0.07, 0.15, 0.25, 0.38)
"""Sines of the angle between the light and the vertical."""
GRAIN = SCALAR + VECTOR + SCALAR
STATISTICS = SCALAR * (3 * _OCTAVES + 3)
SUMMARY = SCALAR * (_OCTAVES + 2 * len(_RINGS))


def block_statistics(cues: Cues) -> Float[Tensor, "batch 12 h8 w8"]:
    """Of each 8 × 8 block: its octaves, then its brightness, the slant of its light, and how much is clipped."""
    grey = cues.log_flat.mean(1, keepdim=True)
    slant2 = cues.towards.square().sum(1, keepdim=True)
    brightness, slant2, clipped = F.avg_pool2d(torch.cat([grey, slant2, cues.clipped], dim=1), 8).split(1, dim=1)
    return channels_last([*_octaves(grey, _bearing(cues)), brightness + 2, 3 * slant2.sqrt(), clipped])


def summarise(statistics: Float[Tensor, "batch 12 h8 w8"]) -> Float[Tensor, "batch 13 1 1"]:
    """What holds for the whole frame at any resolution: how much of its grain is shading, and its highlight's shape."""
    grey, slant, clipped = statistics[:, -3:].split(1, dim=1)

    def mean(image: Tensor, weight: Tensor) -> Tensor:
        return (image * weight).mean((2, 3), keepdim=True) / (weight.mean((2, 3), keepdim=True) + 1e-3)

    light = torch.cat([2 * (grey - grey.mean((2, 3), keepdim=True)), clipped], dim=1)
    rings = [mean(light, torch.exp(-(((slant / 3 - ring) / (0.04 + ring / 5)) ** 2))) for ring in _RINGS]
    return torch.cat([2 * mean(statistics[:, :_OCTAVES], slant), *rings], dim=1)


def read_grain(cues: Cues) -> Float[Tensor, "batch 4 h w"]:
    """Contrast over its local deviation, so that faint relief counts; and whiteness, which marks a glint."""
    contrast = cues.contrast.mean(1, keepdim=True)
    square = contrast.square()
    grain = contrast * (local_mean(square) + square / 9 + 2e-5).rsqrt()
    hue = cues.log_flat - cues.contrast
    hue = hue - hue.mean(1, keepdim=True)
    saturation = (cues.contrast * hue).sum(1, keepdim=True) * (hue.square().sum(1, keepdim=True) + 0.007).rsqrt()
    return torch.cat([grain, grain * _bearing(cues), compress(-5 * saturation)], dim=1)


def _bearing(cues: Cues) -> Float[Tensor, "batch 2 h w"]:
    """The unit direction to the light along the surface. It fades out straight below the light."""
    return cues.towards * (cues.towards.square().sum(1, keepdim=True) + 0.002).rsqrt()


def _octaves(grey: Tensor, bearing: Tensor) -> list[Tensor]:
    """Alignment, energy and skew of each octave.

    Shading varies most along the line to the light, and a printed pattern does not care where the light is:
    that is the alignment. Cracks and pits skew towards the dark.
    """
    x, y = bearing.split(1, dim=1)
    doubled = torch.cat([x * x - y * y, 2 * x * y], dim=1)
    alignment, energy, skew = [], [], []
    for octave in range(_OCTAVES):
        smooth = binomial_blur(grey)
        band = grey - smooth
        x, y = gradient(band).split(1, dim=1)
        xx, yy, square = x * x, y * y, band * band
        along = torch.addcmul((xx - yy) * doubled[:, :1], x * y, doubled[:, 1:], value=2)
        moments = torch.cat([along, xx + yy, square, square * band], dim=1)
        along, slope2, variance, third = F.avg_pool2d(moments, 8 >> octave).split(1, dim=1)
        alignment.append(3 * along / (slope2 + 2e-6))
        energy.append(0.4 * torch.log(slope2 + 2e-6) + 3)
        skew.append(third * (variance + 2e-6) ** -1.5)
        grey, doubled = halve(smooth), halve(doubled)
    return [*alignment, *energy, *skew]
