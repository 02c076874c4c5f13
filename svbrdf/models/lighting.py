"""Estimating from thumbnails how each photo was lit: where the flash is, the exposure, and the fall-off."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.data.shoot import SHADING_GRID, Lighting
from svbrdf.models.layers import channels_last, conv, linear, to_grid
from svbrdf.models.network import Hints, Photos, Points
from svbrdf.render import standard

_THUMBNAIL = 32
_BASIS = 4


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
        basis = _basis(points)
        lens = sum(self.lens[..., i, None, None, None] * basis[i][:, None] for i in range(_BASIS))
        inverse_square = -1.5 * torch.log(1 + (tangent * tangent).sum(2, keepdim=True))
        return (self.exposure[..., None, None, None] + inverse_square + lens).clamp(-5, 4)

    def towards_light(self, points: Points) -> Float[Tensor, "batch n 2 h w"]:
        """x and y of the unit direction."""
        tangent = _tangent(self.flash, points)
        return tangent * (1 + (tangent * tangent).sum(2, keepdim=True)).rsqrt()

    def error(self, truth: Lighting, points: Points) -> Tensor:
        """Exposure is often a guess, so it is scored apart from the shape of the shading, which never is."""
        gap = self.log_shading(to_grid(points, SHADING_GRID)) - truth.log_shading
        level = gap.mean((2, 3, 4), keepdim=True)
        flash = (self.flash - truth.flash).clamp(-1, 1).abs().mean()
        return (gap - level).abs().mean() + 0.5 * level.abs().mean() + 2 * flash

    def taught(self, truth: Lighting, points: Points) -> "LightEstimate":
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


def _basis(points: Points) -> list[Tensor]:
    x, y = points[:, :1], points[:, 1:2]
    radius2 = x * x + y * y
    return [x, y, radius2, radius2 * radius2 / 2]


class LightEstimator(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.near = nn.Sequential(conv(9, width, 4, 2, 1.4), nn.ReLU(), conv(width, width, gain=1.4), nn.ReLU())
        self.peak = conv(width, 2, 1)
        self.far = nn.Sequential(
            conv(width, 2 * width, 4, 2, 1.4),
            nn.ReLU(),
            conv(2 * width, 2 * width, 4, 2, 1.4),
            nn.ReLU(),
            nn.Flatten(),
        )
        self.mix = nn.Sequential(linear(32 * width, 4 * width, 1.4), nn.ReLU())
        self.hidden = linear(4 * width + 4 + 2 * _BASIS, 4 * width, 1.4)
        self.head = linear(4 * width + 4 + 2 * _BASIS, 4 + _BASIS, 0.01)

    def forward(self, photos: Photos, points: Points) -> LightEstimate:
        batch, count = photos.shape[:2]
        log_photo = torch.log(to_grid(photos.flatten(0, 1), _THUMBNAIL) + 0.005)
        place = to_grid(points, _THUMBNAIL).repeat_interleave(count, dim=0)
        grey = log_photo.mean(1, keepdim=True)
        shape = grey - grey.mean((2, 3), keepdim=True)
        # Between photos of one surface the albedo cancels, and what is left is their lighting.
        others = grey.unflatten(0, (batch, count))
        difference = (others - others.mean(1, keepdim=True)).flatten(0, 1)
        several = torch.full_like(grey, 1 - 1 / count)
        # A highlight is whiter than the surface around it, while fall-off keeps its colour.
        warmth = log_photo[:, :1] - log_photo[:, 2:]
        warmth = warmth - warmth.mean((2, 3), keepdim=True)
        near = self.near(
            channels_last([log_photo / 2 + 1, 2 * shape, 3 * difference, 4 * warmth, place[:, :2], several])
        )

        attention = torch.softmax(3 * self.peak(near).float().flatten(2), dim=-1)
        peaks = (attention[:, :, None] * to_grid(place[:, :2], _THUMBNAIL // 2).flatten(2)[:, None]).sum(-1)
        basis = torch.cat(_basis(place), dim=1)
        basis = basis - basis.mean((2, 3), keepdim=True)
        trends = [8 * (image * basis).mean((2, 3)) for image in (shape, difference)]
        measured = torch.cat([peaks.flatten(1), *trends], dim=1)
        hidden = F.relu(self.hidden(torch.cat([self.mix(self.far(near)), measured], dim=1)))
        with torch.autocast(photos.device.type, enabled=False):
            output = self.head(torch.cat([hidden.float(), measured], dim=1)).unflatten(0, (batch, count))

        # An output of zero is the first photo of the standard capture.
        flash = torch.cat([0.3 * output[..., :2], 1 / standard.DISTANCE + 0.2 * output[..., 2:3]], dim=-1)
        return LightEstimate(flash, flash, 0.5 * output[..., 3], 0.3 * output[..., 4:])
