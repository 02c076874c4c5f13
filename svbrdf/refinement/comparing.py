"""Comparing renders with photos."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import CLIPPED, Shots
from svbrdf.material import Material
from svbrdf.render import surface_points

LEAST_TOLERANCE = 0.02
FITTING_GRID = 64
NOISE_FLOOR = 0.005


def photo_difference(radiance: Tensor, photos: Tensor) -> Tensor:
    """On a square-root scale, where a camera's noise is about even. 0 where a photo does not cover the surface."""
    difference = (radiance + NOISE_FLOOR).sqrt() - (photos + NOISE_FLOOR).sqrt_()
    # 0 where a photo is clipped, and else huge: masks are several times as slow.
    # Values above 1 come from float files, which do not clip.
    ceiling = (photos - CLIPPED).mul_(photos - 1).relu_().mul_(1e12)
    return difference.clamp(max=ceiling).nan_to_num()


def outside_shadow(rendered: Tensor, photos: Tensor) -> Float[Tensor, "n 1 h w"]:
    """A weight, near 0 where a photo is far darker than its render: a cast shadow says nothing of the maps."""
    seen, expected = (image.mean(1, keepdim=True).nan_to_num() + 1e-3 for image in (photos, rendered.detach()))
    return (2 * seen / expected).clamp(0.05, 1) ** 3


def photo_loss(difference: Tensor, tolerance: Tensor | float) -> Tensor:
    """Differences well above `tolerance` count by their size, not its square, so shadows and dust pull little."""
    return (difference.square() + tolerance**2).sqrt().mean()


def tolerance_for(mean_square: Tensor) -> Tensor:
    """Twice the deviation that the fit leaves. The worse the model suits the photos, the more the prior then counts."""
    return (2 * mean_square.detach().sqrt()).clamp_min(LEAST_TOLERANCE)


def sample_grid(material: Material, shots: Shots, side: int = FITTING_GRID) -> tuple[Material, Tensor, Tensor]:
    """The material, photos and positions at a sparse grid of pixels. Averaging would blunt the highlights."""
    stride = math.ceil(math.sqrt(math.prod(material.size)) / side)
    rows, columns = (torch.arange((length - 1) % stride // 2, length, stride) for length in material.size)
    points = surface_points(material.size, rows=rows, columns=columns)
    return material[..., rows[:, None], columns], shots.photos[..., rows[:, None], columns].float(), points
