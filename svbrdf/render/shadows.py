"""What a surface's own relief hides from the light. Lengths are in pixels, and the crops are square and small."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import tilt_from_normal

_STEPS = (1.0, 2.0, 3.5, 6.0, 10.0, 16.0)
"""How far towards the sun the horizon is looked for."""
_HOLLOWS = (1.5, 4.0, 10.0)
"""Deviations of the Gaussians that a pixel's height is compared with."""


def relief(
    normal: Float[Tensor, "batch 3 side side"],
) -> tuple[Float[Tensor, "batch 1 side side"], Float[Tensor, "batch 1 side side"]]:
    """The height whose slopes fit best, and the slope up to each pixel's surroundings, which is above 0 in a hollow.

    Both are solved in cosines, so that the crop need not tile (Simchony et al. 1990).
    """
    side = normal.shape[-1]
    index = torch.arange(side, device=normal.device, dtype=normal.dtype)
    frequency = index * (math.pi / side)
    scale = torch.where(index == 0, 1 / side, 2 / side).sqrt()[:, None]
    cos, sin = (scale * wave(frequency[:, None] * (index + 0.5)) for wave in (torch.cos, torch.sin))
    tilt = tilt_from_normal(normal)
    right, up = (tilt - tilt.mean((2, 3), keepdim=True)).split(1, dim=1)
    frequency2 = frequency.square() + frequency.square()[:, None]
    spectrum = (cos @ right @ sin.T * frequency - frequency[:, None] * (sin @ up @ cos.T)) / frequency2.clamp_min(1e-9)
    above = sum((torch.exp(-frequency2 * (width**2 / 2)) - 1) / width for width in _HOLLOWS)
    return cos.T @ spectrum @ cos, cos.T @ (spectrum * above) @ cos


def sun_visibility(
    height: Float[Tensor, "batch 1 side side"], sun: Float[Tensor, "batch 3"], softness: Float[Tensor, "batch 1 1 1"]
) -> Float[Tensor, "batch 1 side side"]:
    """The share of the light that clears the horizon. `softness` is the light's size, as a slope."""
    level = sun[:, :2].norm(dim=1, keepdim=True).clamp_min(1e-6)
    return torch.sigmoid(((sun[:, 2:] / level)[..., None, None] - horizon(height, sun[:, :2] / level)) / softness)


def horizon(
    height: Float[Tensor, "batch 1 side side"], bearing: Float[Tensor, "batch 2"]
) -> Float[Tensor, "batch 1 side side"]:
    """The steepest slope up to the surface, looking along the unit vector `bearing`."""
    return torch.stack([(seen_at(height, far * bearing) - height) / far for far in _STEPS]).amax(0)


def seen_at(
    image: Float[Tensor, "batch c side side"], offset: Float[Tensor, "batch 2"]
) -> Float[Tensor, "batch c side side"]:
    """For each pixel, the value that lies `offset` to its right and above it."""
    side = image.shape[-1]
    step = (torch.stack([offset[:, 0], -offset[:, 1]], dim=1) * (2 / side))[:, None, None]
    centres = (2 * torch.arange(side, device=image.device) + 1) / side - 1
    grid = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), dim=-1)
    return F.grid_sample(image, grid + step, padding_mode="border", align_corners=False)


def sky_visibility(hollow: Float[Tensor, "batch 1 side side"]) -> Float[Tensor, "batch 1 side side"]:
    """A cone whose walls have the slope t leaves 1 / (1 + t²) of the sky, weighted by the cosine."""
    return 1 / (1 + hollow.clamp_min(0).square())
