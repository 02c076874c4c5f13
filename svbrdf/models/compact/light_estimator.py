"""Estimating from thumbnails how each photo was lit."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from svbrdf.data.shoot import SHADING_GRID, TrueLighting
from svbrdf.models.network import Hints, Photos, Points
from svbrdf.models.shared.layers import CUE_DARK, channels_last, conv, linear, to_grid
from svbrdf.models.shared.light import LENS_TERMS, LightEstimate, lens_basis
from svbrdf.render import standard

_THUMBNAIL = 32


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
        self.hidden = linear(4 * width + 4 + 2 * LENS_TERMS, 4 * width, 1.4)
        self.head = linear(4 * width + 4 + 2 * LENS_TERMS, 4 + LENS_TERMS, 0.01)

    def forward(self, photos: Photos, points: Points) -> LightEstimate:
        batch, count = photos.shape[:2]
        log_photo = torch.log(to_grid(photos.flatten(0, 1), _THUMBNAIL) + CUE_DARK)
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
        basis = torch.cat(lens_basis(place), dim=1)
        basis = basis - basis.mean((2, 3), keepdim=True)
        trends = [8 * (image * basis).mean((2, 3)) for image in (shape, difference)]
        measured = torch.cat([peaks.flatten(1), *trends], dim=1)
        hidden = F.relu(self.hidden(torch.cat([self.mix(self.far(near)), measured], dim=1)))
        with torch.autocast(photos.device.type, enabled=False):
            output = self.head(torch.cat([hidden.float(), measured], dim=1)).unflatten(0, (batch, count))

        # An output of zero is the first photo of the standard capture.
        flash = torch.cat([0.3 * output[..., :2], 1 / standard.DISTANCE + 0.2 * output[..., 2:3]], dim=-1)
        return LightEstimate(flash, flash, 0.5 * output[..., 3], 0.3 * output[..., 4:])


def light_error(light: LightEstimate, truth: TrueLighting, points: Points) -> Tensor:
    """Exposure is often a guess, so it is scored apart from the shape of the shading, which never is."""
    gap = light.log_shading(to_grid(points, SHADING_GRID)) - truth.log_shading
    level = gap.mean((2, 3, 4), keepdim=True)
    flash = (light.flash - truth.flash).clamp(-1, 1).abs().mean()
    return (gap - level).abs().mean() + 0.5 * level.abs().mean() + 2 * flash


def with_true_exposure(light: LightEstimate, truth: TrueLighting, points: Points) -> LightEstimate:
    """The estimate with the true exposure, and with the true distance where a user would know it.

    A photo cannot tell a dark surface from a dim light. Without this, that doubt would swamp the loss
    on the maps; with it, the rest of the network learns the albedo given the exposure.
    """
    gap = (truth.log_shading - light.log_shading(to_grid(points, SHADING_GRID))).mean((1, 2, 3, 4))
    flash = torch.where(truth.distance_known[:, None, None], _at_distance(light, truth.flash[..., 2:]), light.flash)
    exposure = light.exposure + gap[:, None]
    return LightEstimate(flash.detach(), light.falloff.detach(), exposure.detach(), light.lens.detach())


def with_hints(light: LightEstimate, hints: Hints) -> LightEstimate:
    flash, exposure = light.flash, light.exposure
    if hints.distance is not None:
        flash = _at_distance(light, torch.full_like(flash[..., 2:], 1 / hints.distance))
    if hints.intensity is not None:
        # The hint is for the most central photo; the others keep their exposure relative to it.
        central = torch.softmax(-50 * light.flash[..., :2].square().sum(-1), dim=1)
        known = math.log(hints.intensity / (math.pi * standard.DISTANCE**2))
        exposure = exposure + known - (central * exposure).sum(1, keepdim=True)
    return LightEstimate(flash, light.falloff, exposure, light.lens)


def _at_distance(light: LightEstimate, nearness: Tensor) -> Tensor:
    """The flash above the same spot, at 1 / `nearness`."""
    return torch.cat([light.flash[..., :2] * nearness / light.flash[..., 2:].clamp_min(0.12), nearness], dim=-1)
