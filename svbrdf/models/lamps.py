"""A network for photos whose lights and cameras are known: photometric stereo with learnt weights.

Lambert's law gives each pixel a first normal by least squares. Highlights, shadows and bounced light break that law.
So the network looks at how each photo departs from it, here and nearby, gives each a weight and a gain, and solves
again. A head corrects that normal, and reads colour, roughness and metal from what is left.

Layers on single lamps share their weights and are pooled, so any number of photos may come in any order.
"""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.config.networks import LampNetworkConfig
from svbrdf.data.shoot import TrueLighting
from svbrdf.errors import UserError
from svbrdf.material import Material, unit
from svbrdf.models.network import Hints, Network, Photos, Points, Prediction
from svbrdf.models.shared.layers import Residual, box_mean, channels_last, conv, double, initialise
from svbrdf.render import Scene
from svbrdf.render.brdf import dot
from svbrdf.render.shading import incident_light

_DARK = 0.002
"""Added before a logarithm or a division: about the noise of a dark pixel."""
MOST_LAMPS, _MOST_ROOM = 16, 0.4
_CUES, _PIXEL_CUES = 16, 9
_BAND = 64
"""Rows that the layers on single lamps take at a time. Those of a whole tile would need most of a scan's memory."""

Vectors = Float[Tensor, "batch n 3 h w"]
Planes = Float[Tensor, "batch n 1 h w"]


class Estimate(NamedTuple):
    normal: Float[Tensor, "batch 3 h w"]
    base_color: Float[Tensor, "batch 3 h w"]
    roughness: Float[Tensor, "batch 1 h w"]
    metal_logit: Float[Tensor, "batch 1 h w"]

    def material(self) -> Material:
        return Material.from_metalness(
            self.normal, self.base_color.clamp_max(1), self.roughness, self.metal_logit.sigmoid()
        )


class EachPixel(nn.Linear):
    """A linear layer on the channels of an image. As a convolution, it takes a fifth of the time on a CPU."""

    def __init__(self, inputs: int, outputs: int, gain: float | None = 1.0) -> None:
        """Without a `gain`, it has no bias and PyTorch's own start."""
        super().__init__(inputs, outputs, bias=gain is not None)
        if gain is not None:
            initialise(self, gain)

    def forward(self, image: Float[Tensor, "batch c h w"]) -> Float[Tensor, "batch c2 h w"]:
        # Dilation does nothing to a 1 × 1 kernel, but without it one thread gets a convolution that is half as fast.
        return F.conv2d(image, self.weight[..., None, None], self.bias, dilation=1 if self.training else 2)


class Surroundings(nn.Module):
    """A small U-Net. Its widest view is a plain mean, which acts the same in a small crop and in a large photo."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.enter = conv(inputs, width, 1, gain=1.4)
        self.down_half, self.at_half = conv(width, 2 * width, 2, 2, gain=1.4), Residual(2 * width)
        self.down_quarter, self.at_quarter = conv(2 * width, 3 * width, 2, 2), Residual(3 * width)
        self.gather = conv(3 * width, 4 * width, 1, gain=1.4)
        self.broad = nn.Sequential(conv(4 * width, 4 * width, 1, gain=1.4), nn.ReLU(), conv(4 * width, 3 * width, 1))
        self.up_half, self.mix_half = conv(3 * width, 2 * width, 1), conv(2 * width, width, gain=1.4)
        self.leave = conv(width, width, gain=1.4)

    def forward(self, image: Float[Tensor, "batch c h w"]) -> Float[Tensor, "batch width h w"]:
        full = self.enter(image).relu_()
        half = self.at_half(self.down_half(full).relu())
        quarter = self.at_quarter(self.down_quarter(half))
        quarter = quarter + double(self.broad(box_mean(F.avg_pool2d(self.gather(quarter).relu(), 2), 7)))
        half = self.mix_half((half + double(self.up_half(quarter.relu()))).relu())
        return self.leave(double(half).add_(full)).relu_()


class _Band:
    """Some rows of the photos, and the cues that they give beside a normal that is scaled by its albedo."""

    def __init__(self, evened: Vectors, photos: Vectors, to_light: Vectors, half: Vectors, room: Planes) -> None:
        self.to_light, self.half, self.room, grey = to_light, half, room, evened.mean(2, keepdim=True)
        self.level = level = grey.mean(1, keepdim=True) + _DARK
        self.ratio, self.usual_tint = grey / level, evened.mean(1, keepdim=True) / level
        # Below 0 where a photo is whiter than the others: a dielectric's highlight is, and a metal's is not.
        saturation = dot(evened / (grey + _DARK) - self.usual_tint, self.usual_tint - 1)
        clipped = ((photos.amax(2, keepdim=True) - 0.8) * 5).clamp_min(0)
        self.fixed = [to_light, half[:, :, :2], ((grey + _DARK) / level).log(), self.ratio.sqrt(), saturation, clipped]
        self.first = solve_lambert(self.ratio, to_light, torch.ones_like(self.ratio))

    def lamp_cues(self, scaled_normal: Tensor) -> Tensor:
        """How each photo departs from Lambert's law, and how near it is to a highlight."""
        to_light, half = self.to_light, self.half
        normal, left = unit(scaled_normal), (self.ratio - dot(scaled_normal, to_light)).tanh() * 2
        off_mirror = (1.001 - dot(normal, half)).log() / 3
        cues = [left, left * to_light[:, :, :2], dot(normal, to_light), off_mirror, (half - normal)[:, :, :2]]
        return channels_last([cue.flatten(0, 1) for cue in (*self.fixed, *cues)])

    def pixel_cues(self, scaled_normal: Tensor) -> Tensor:
        """The constants bring each to about -1..1."""
        length = (dot(scaled_normal, scaled_normal) + 0.01).log() / 2
        few = torch.ones_like(self.ratio).sum(1, keepdim=True).clamp_max(MOST_LAMPS).rsqrt() * 4 - 1.5
        exposure, ambient = self.level.log() / 2 + 1, (self.room + 0.02).log() + 2
        cues = [2 * unit(scaled_normal), length, exposure, self.usual_tint[:, :, ::2] - 1, few, ambient]
        return channels_last([cue[:, 0] for cue in cues])


class LampNetwork(Network):
    tile, stride, margin, overlap, levels = 304, 8, 16, 16, ()

    def __init__(self, config: LampNetworkConfig) -> None:
        super().__init__()
        self.config, width, relu = config, config.width, nn.ReLU(inplace=True)
        self.each_lamp = nn.Sequential(EachPixel(_CUES, width, 1.4), relu, EachPixel(width, width, 1.4), relu)
        self.surroundings = Surroundings(2 * width + _PIXEL_CUES, width)
        self.own, self.shared = EachPixel(width, width), EachPixel(width, width)
        self.weight_head = EachPixel(width, 3, 0.1)
        self.each_again, self.cues_again = EachPixel(width, width), EachPixel(_CUES, width, None)
        self.merge, self.neighbours = (
            EachPixel(3 * width + _PIXEL_CUES, 2 * width, 1.4),
            conv(2 * width, width, gain=1.4),
        )
        self.last, self.head = EachPixel(3 * width, 2 * width, 1.4), EachPixel(2 * width, 8, 0.1)

    def forward(self, photos: Photos, points: Points, lighting: TrueLighting | None = None) -> Prediction:
        estimate = self.estimate(photos, points, _required(lighting.lamps if lighting else None))
        return Prediction(estimate.material(), metal_logit=estimate.metal_logit)

    def survey(self, photos: Photos, points: Points, hints: Hints) -> Any:
        return _required(hints.lamps)[None]

    def detail(self, photos: Photos, points: Points, context: Any) -> Material:
        return self.estimate(photos, points, context).material()

    def estimate(self, photos: Photos, points: Points, lamps: Scene) -> Estimate:
        """Only the colour depends on the lamps' overall strength, so that need not be known.

        The lamps' `ambient` is the most that the room's light can be, as the darkest shadows of the frame show it.
        """
        to_light, arriving = incident_light(lamps, points[:, None])
        half = unit(to_light + unit(lamps.camera[..., None, None] - points[:, None]))
        strength = arriving.mean((1, 2), keepdim=True)
        room = torch.full_like(strength, _MOST_ROOM)
        if lamps.ambient is not None:
            room = room.minimum(math.pi * lamps.ambient.mean((1, 2)).view(-1, 1, 1, 1, 1) / strength)
        estimate = self._estimate(photos * (strength / arriving), photos, to_light, half, room)
        return estimate._replace(base_color=estimate.base_color * (math.pi / strength[:, 0]))

    def _estimate(self, evened: Vectors, photos: Vectors, to_light: Vectors, half: Vectors, room: Planes) -> Estimate:
        """`evened` are the `photos` as equally strong lamps would have given them."""
        split = (image.split(_BAND, dim=-2) for image in (evened, photos, to_light, half, room))
        bands = [_Band(*images) for images in zip(*split, strict=True)]
        each = [self.each_lamp(band.lamp_cues(band.first)) for band in bands]
        pooled = (_pooled(own, band.pixel_cues(band.first)) for own, band in zip(each, bands, strict=True))
        around = self.surroundings(torch.cat(list(pooled), dim=-2))
        solved = zip(*map(self._solve_again, bands, each, around.split(_BAND, dim=-2)), strict=True)
        pixel, second, color_weight = (torch.cat(parts, dim=-2) for parts in solved)
        del bands, each, solved
        pixel = torch.cat([pixel, self.neighbours(pixel).relu_()], dim=1)
        output = self.head(self.last(pixel).relu_()).float().contiguous()
        lean, steepness, rise, brightness, sheen, roughness, metal = output.split([2, 1, 1, 1, 1, 1, 1], dim=1)

        sideways, up = unit(second)[:, 0].split([2, 1], dim=1)
        sideways, up = sideways * 2 * steepness.sigmoid() + lean / 4, up.abs() + F.softplus(2 * rise - 3)
        normal = unit(torch.cat([sideways, up], dim=1))
        # The colour is a mean of the photos over their shading, less the white that the gloss adds.
        share, shading = color_weight.sigmoid() + 1e-4, dot(normal.detach()[:, None], to_light).clamp_min(0.05)
        color = (share * evened).sum(1) / (share * shading).sum(1)
        color = (color - color.amin(1, keepdim=True) * (sheen - 3).sigmoid()) * brightness.clamp(-4, 5).exp()
        return Estimate(normal, color, 0.05 + 0.95 * roughness.sigmoid(), 2 * metal - 1.5)

    def _solve_again(self, band: _Band, each: Tensor, around: Tensor) -> tuple[Tensor, Vectors, Planes]:
        """Each pixel's features, its second normal times its albedo, and each photo's say in its colour."""
        lamps = band.ratio.shape[:2]
        each = self.own(each).unflatten(0, lamps).add_(self.shared(around)[:, None]).relu_().flatten(0, 1)
        weight, gain, color_weight = self.weight_head(each).float().contiguous().unflatten(0, lamps).split(1, dim=2)
        second = solve_lambert(band.ratio * gain.clamp(-4, 4).exp(), band.to_light, 2 * weight.sigmoid())
        each = self.each_again(each).add_(self.cues_again(band.lamp_cues(second.detach()))).relu_()
        return self.merge(_pooled(each, around, band.pixel_cues(second))).relu_(), second, color_weight


def _required(lamps: Scene | None) -> Scene:
    if lamps is None:
        raise UserError("this network is for a moved lamp only: use it in `svbrdf scan` of one, or in the scene lamps")
    return lamps


def _pooled(each: Float[Tensor, "all c h w"], *more: Float[Tensor, "batch _ h w"]) -> Tensor:
    """The mean and the maximum over the lamps, and `more`. As pooling, they are much faster to differentiate."""
    batch, size = len(more[0]), each.shape[-2:]
    planes = each.movedim(1, -1).reshape(batch, -1, size[0] * size[1], each.shape[1]).movedim(-1, 1)
    pools = [pool(planes, (planes.shape[2], 1)).movedim(1, -1) for pool in (F.avg_pool2d, F.max_pool2d)]
    parts = [*(pool.view(batch, *size, -1) for pool in pools), *(image.movedim(1, -1) for image in more)]
    return torch.cat([part.to(each.dtype) for part in parts], dim=-1).movedim(-1, 1)


def solve_lambert(brightness: Planes, to_light: Vectors, weights: Planes) -> Float[Tensor, "batch 1 3 h w"]:
    """The albedo times the normal, by weighted least squares. What the lamps leave open is flat."""
    weighted = weights * to_light
    ridge = 1e-3 * torch.eye(3, device=to_light.device)[..., None, None]
    x, y, z = ((weighted * to_light[:, :, axis, None]).mean(1, keepdim=True) + ridge[axis] for axis in range(3))
    right = (weighted * brightness).mean(1, keepdim=True) + ridge[2]
    # Cramer's rule, which is many times as fast as a solver for so many small systems.
    inverse = _cross(y, z), _cross(z, x), _cross(x, y)
    return torch.cat([dot(row, right) for row in inverse], dim=2) / dot(x, inverse[0])


def _cross(a: Tensor, b: Tensor) -> Tensor:
    (ax, ay, az), (bx, by, bz) = a.unbind(2), b.unbind(2)
    return torch.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], dim=2)
