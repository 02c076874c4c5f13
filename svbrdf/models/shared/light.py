"""A network's estimate of how each photo was lit: where the flash is, the exposure, and the fall-off."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.models.network import Points

LENS_TERMS = 4


@dataclass(frozen=True)
class LightEstimate:
    flash: Float[Tensor, "batch n 3"]
    """(x / z, y / z, 1 / z) of the light, as the directions towards it are computed."""
    falloff: Float[Tensor, "batch n 3"]
    """The same for the fall-off, which a hint of the distance must not change: it was fitted to the photo."""
    exposure: Float[Tensor, "batch n"]
    """Log shading straight below the flash."""
    lens: Float[Tensor, "batch n 4"]
    """What the flash's beam and the lens take away: coefficients of x, y, r² and r⁴."""

    def log_shading(self, points: Points) -> Float[Tensor, "batch n 1 h w"]:
        """Log of what each photo would show of a flat, white, diffuse surface."""
        tangent = _tangent(self.falloff, points)
        basis = lens_basis(points)
        lens = sum(self.lens[..., i, None, None, None] * basis[i][:, None] for i in range(LENS_TERMS))
        inverse_square = -1.5 * torch.log(1 + (tangent * tangent).sum(2, keepdim=True))
        return (self.exposure[..., None, None, None] + inverse_square + lens).clamp(-5, 4)

    def towards_light(self, points: Points) -> Float[Tensor, "batch n 2 h w"]:
        """x and y of the unit direction."""
        tangent = _tangent(self.flash, points)
        return tangent * (1 + (tangent * tangent).sum(2, keepdim=True)).rsqrt()


def _tangent(flash: Tensor, points: Points) -> Tensor:
    return flash[..., :2, None, None] - flash[..., 2:, None, None] * points[:, None, :2]


def lens_basis(points: Points) -> list[Tensor]:
    x, y = points[:, :1], points[:, 1:2]
    radius2 = x * x + y * y
    return [x, y, radius2, radius2 * radius2 / 2]
