"""Light that is not the same all over a surface: from a window or lamp nearby, or past something that shades it."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.data.augment import perlin
from svbrdf.data.draws import Draws
from svbrdf.render import surface_points

_ONE = (1, 1, 1)


def draw_uneven(draws: Draws, size: int) -> Float[Tensor, "batch 1 size size"]:
    """Log of a factor on the light: a ramp, broad patches, the soft edge of a shadow, and the lens's vignetting."""
    x, y, _ = surface_points((size, size), draws.device)

    def along_a_line() -> Tensor:
        angle = draws.uniform(0, 2 * math.pi, *_ONE)
        return x * angle.cos() + y * angle.sin()

    ramp = along_a_line() * draws.log_uniform(0.02, 0.6, *_ONE) * draws.chance(0.7, *_ONE)
    patches = perlin(draws, size, draws.log_uniform(0.5, 2.5)) * draws.log_uniform(0.05, 0.8, *_ONE)
    edge = torch.sigmoid((along_a_line() - draws.uniform(-0.3, 0.9, *_ONE)) / draws.log_uniform(0.06, 0.3, *_ONE))
    shadow = edge * draws.uniform(0.15, 0.8, *_ONE)
    corners = (x * x + y * y) * draws.uniform(-0.15, 0.12, *_ONE).clamp_min(0)
    field = ramp + patches * draws.chance(0.5, *_ONE) - shadow * draws.chance(0.2, *_ONE) - corners
    return field - field.mean((2, 3), keepdim=True)
