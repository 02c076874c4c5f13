"""A network's estimate of how each photo was lit: where the flash is, the exposure, and the fall-off."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.data.shoot import SHADING_GRID, TrueLighting
from svbrdf.models.layers import to_grid
from svbrdf.models.network import Hints, Points
from svbrdf.render import standard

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

    def error(self, truth: TrueLighting, points: Points) -> Tensor:
        """Exposure is often a guess, so it is scored apart from the shape of the shading, which never is."""
        gap = self.log_shading(to_grid(points, SHADING_GRID)) - truth.log_shading
        level = gap.mean((2, 3, 4), keepdim=True)
        flash = (self.flash - truth.flash).clamp(-1, 1).abs().mean()
        return (gap - level).abs().mean() + 0.5 * level.abs().mean() + 2 * flash

    def taught(self, truth: TrueLighting, points: Points) -> "LightEstimate":
        """The estimate with the true exposure, and with the true distance where a user would know it.

        A photo cannot tell a dark surface from a dim light. Without this, that doubt would swamp the loss
        on the maps; with it, the rest of the network learns the albedo given the exposure.
        """
        gap = (truth.log_shading - self.log_shading(to_grid(points, SHADING_GRID))).mean((1, 2, 3, 4))
        flash = torch.where(truth.distance_known[:, None, None], self._at_distance(truth.flash[..., 2:]), self.flash)
        exposure = self.exposure + (gap + truth.exposure_error)[:, None]
        return LightEstimate(flash.detach(), self.falloff.detach(), exposure.detach(), self.lens.detach())

    def hinted(self, hints: Hints) -> "LightEstimate":
        flash, exposure = self.flash, self.exposure
        if hints.distance is not None:
            flash = self._at_distance(torch.full_like(flash[..., 2:], 1 / hints.distance))
        if hints.intensity is not None:
            # The hint is for the most central photo; the others keep their exposure relative to it.
            central = torch.softmax(-50 * self.flash[..., :2].square().sum(-1), dim=1)
            known = math.log(hints.intensity / (math.pi * standard.DISTANCE**2))
            exposure = exposure + known - (central * exposure).sum(1, keepdim=True)
        return LightEstimate(flash, self.falloff, exposure, self.lens)

    def _at_distance(self, nearness: Tensor) -> Tensor:
        """The flash above the same spot, at 1 / `nearness`."""
        return torch.cat([self.flash[..., :2] * nearness / self.flash[..., 2:].clamp_min(0.12), nearness], dim=-1)


def _tangent(flash: Tensor, points: Points) -> Tensor:
    return flash[..., :2, None, None] - flash[..., 2:, None, None] * points[:, None, :2]


def lens_basis(points: Points) -> list[Tensor]:
    x, y = points[:, :1], points[:, 1:2]
    radius2 = x * x + y * y
    return [x, y, radius2, radius2 * radius2 / 2]
