"""Light that is not the same all over a surface: from a window or lamp nearby, or past something that shades it."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.data.augment import perlin
from svbrdf.data.draws import PER_MAP, Draws
from svbrdf.render import surface_points


def draw_uneven(draws: Draws, size: int) -> Float[Tensor, "batch 1 size size"]:
    """Log of a factor on the light: a ramp, broad patches, the soft edge of a shadow, and the lens's vignetting."""
    x, y, _ = surface_points((size, size), draws.device)

    def along_a_line() -> Tensor:
        angle = draws.uniform(0, 2 * math.pi, *PER_MAP)
        return x * angle.cos() + y * angle.sin()

    ramp = along_a_line() * draws.log_uniform(0.02, 0.6, *PER_MAP) * draws.chance(0.7, *PER_MAP)
    patches = perlin(draws, size, draws.log_uniform(0.5, 2.5)) * draws.log_uniform(0.05, 0.8, *PER_MAP)
    edge = torch.sigmoid((along_a_line() - draws.uniform(-0.3, 0.9, *PER_MAP)) / draws.log_uniform(0.06, 0.3, *PER_MAP))
    shadow = edge * draws.uniform(0.15, 0.8, *PER_MAP)
    corners = (x * x + y * y) * draws.uniform(-0.15, 0.12, *PER_MAP).clamp_min(0)
    field = ramp + patches * draws.chance(0.5, *PER_MAP) - shadow * draws.chance(0.2, *PER_MAP) - corners
    return field - field.mean((2, 3), keepdim=True)
