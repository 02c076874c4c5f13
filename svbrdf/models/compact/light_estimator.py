"""Estimating from thumbnails how each photo was lit."""

import torch
import torch.nn.functional as F
from torch import nn

from svbrdf.models.layers import channels_last, conv, linear, to_grid
from svbrdf.models.light import LENS_TERMS, LightEstimate, lens_basis
from svbrdf.models.network import Photos, Points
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
