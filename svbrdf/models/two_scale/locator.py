"""The survey's first look, at each photo by itself: where its flash is, and how its light falls off."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.models.shared.fields import centred, log_color
from svbrdf.models.shared.layers import Residual, channels_last, conv, double, linear, to_grid
from svbrdf.models.shared.light import LightEstimate
from svbrdf.models.two_scale.thumbnails import CELLS, Thumbnails
from svbrdf.render import standard


@dataclass(frozen=True)
class Located:
    flash: Float[Tensor, "batch n 2"]
    """The point of the surface below it."""
    shading: LightEstimate
    """With the exposure of the most central photo as 1."""
    height: Float[Tensor, "batch n"]
    """Log of each flash's distance over the others'."""
    features: Float[Tensor, "batch c"]


class Locator(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = 4 * width
        self.stem = conv(15, width, 4, 2, 1.4)
        self.to_middle, self.middle = conv(width, 2 * width, 4, 2, 1.4), Residual(2 * width)
        self.to_coarse, self.coarse = conv(2 * width, 2 * width, 2, 2), Residual(2 * width)
        self.to_fine, self.fine = conv(2 * width, width, 1), conv(width, width, gain=1.4)
        self.vote_head = conv(width, 3, 1, gain=0.1)
        measured = 12 + 3
        self.think = nn.Sequential(linear(8 * width + measured, self.features, 1.4), nn.ReLU())
        self.again = nn.Sequential(linear(self.features, self.features, 1.4), nn.ReLU())
        self.head = linear(self.features + measured, 9, 0.01)

    def forward(self, small: Thumbnails) -> Located:
        shape = small.color.shape[:2]
        logs = log_color(small.color)
        grey = logs[:, :, :1]
        # Between photos of one surface the albedo cancels, and what is left is their lighting.
        others = grey - grey.mean(1, keepdim=True)
        xy = small.points[:, :, :2] + torch.zeros_like(grey)
        several = 1 - 1 / torch.ones_like(grey).sum(1, keepdim=True) + torch.zeros_like(grey)
        planes = [2 * centred(logs), logs * 0.5 + 0.5, 3 * centred(others), others, small.clipped, small.texture]
        fine = self.stem(channels_last([plane.flatten(0, 1) for plane in (*planes, xy, several)])).relu()
        middle = self.middle(self.to_middle(fine))
        coarse = self.coarse(self.to_coarse(middle))
        fine = self.fine(fine + double(self.to_fine(middle + double(coarse)))).relu()

        # Each cell votes for a place, which may lie outside the frame.
        score, step = self.vote_head(fine).float().flatten(2).split([1, 2], dim=1)
        votes = to_grid(xy.flatten(0, 1), CELLS // 2).flatten(2) + 0.3 * step
        flash = (torch.softmax(3 * score, dim=-1) * votes).sum(-1)

        radius2 = xy.square().sum(2, keepdim=True)
        basis = centred(torch.cat([xy, radius2, radius2 * radius2 / 2], dim=2))
        trends = [6 * (image * basis).mean((3, 4)) for image in (grey, others, small.clipped)]
        measured = torch.cat([*trends, 3 * others.mean((3, 4))], dim=-1).flatten(0, 1)
        measured = torch.cat([measured, flash.detach()], dim=-1)
        hidden = self.think(torch.cat([to_grid(coarse, 2).flatten(1), measured], dim=1))
        hidden = hidden + self.again(hidden)
        with torch.autocast(hidden.device.type, enabled=False):
            output = self.head(torch.cat([hidden.float(), measured], dim=1)).unflatten(0, shape)
        lens, nearness, unusual, exposure, follows, height = output.split([4, 1, 1, 1, 1, 1], dim=-1)

        # A gate of 0 gives exactly the standard capture's fall-off.
        flash, gate = flash.unflatten(0, shape), torch.sigmoid(3 * unusual)
        nearness = 1 / standard.DISTANCE + 0.2 * gate * nearness
        falloff = torch.cat([flash.detach() * nearness, nearness], dim=-1)
        exposure = (0.3 * exposure + (0.5 + follows) * others.mean((3, 4)))[..., 0]
        central = F.softmax(-20 * flash.detach().square().sum(-1), dim=1)

        def relative(values: Tensor) -> Tensor:
            return values - (central * values).sum(1, keepdim=True)

        shading = LightEstimate(falloff, falloff, relative(exposure), 0.5 * gate * lens)
        return Located(flash, shading, relative(0.1 * height[..., 0]), hidden.unflatten(0, shape).mean(1))
