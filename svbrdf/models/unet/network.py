"""Each photo passes through one U-Net, and the results are pooled. Its only cues are exposure and position.

Attention joins the coarsest features of the whole frame. They are kept as a field, which any tile can read.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.config.networks import UNetConfig
from svbrdf.data.shoot import TrueLighting
from svbrdf.material import DIELECTRIC_SPECULAR, Material, normal_from_tilt
from svbrdf.models.network import Hints, Network, Photos, Points, Prediction, pool_photos
from svbrdf.models.shared.cues import compress, local_contrast
from svbrdf.models.shared.fields import read_field
from svbrdf.models.shared.layers import CUE_DARK, channels_last, conv, double, linear, modulate
from svbrdf.models.shared.normal_unet import Gated
from svbrdf.models.unet.encoder import TimmEncoder
from svbrdf.render import standard

_STANDARD_EXPOSURE = math.log(standard.INTENSITY / (math.pi * standard.DISTANCE**2))
_DIELECTRIC = math.log(DIELECTRIC_SPECULAR / (1 - DIELECTRIC_SPECULAR))
_OUTPUTS = {"tilt": 2, "steepness": 1, "color": 3, "pattern": 1, "roughness": 1, "specular": 1, "tint": 1}


@dataclass(frozen=True)
class Context:
    brightness: Float[Tensor, "batch 1 3 1 1"]
    """The mean of the photos' logs."""
    field: Float[Tensor, "batch n c side side"]
    extent: Float[Tensor, "batch 2"]
    """Half the frame's width and height."""
    flash: Float[Tensor, "batch n 3"]
    lit: Float[Tensor, "batch 1"]
    """1 for photos with a flash, and 0 for those without."""
    sun: Float[Tensor, "batch 2"]
    """Towards a far light along the surface; the less sure, the shorter."""
    exposure: Float[Tensor, " batch"]
    """Log of what the photos show of a white surface."""


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = math.gcd(width, 4)
        self.ask, self.answer = linear(width, 3 * width), linear(width, width, 0.3)
        self.think = nn.Sequential(linear(width, 2 * width, 1.4), nn.ReLU(), linear(2 * width, width, 0.3))

    def forward(self, cells: Float[Tensor, "batch cells c"]) -> Tensor:
        parts = self.ask(F.layer_norm(cells, cells.shape[-1:])).unflatten(2, (3, self.heads, -1))
        cells = cells + self.answer(
            F.scaled_dot_product_attention(*parts.permute(2, 0, 3, 1, 4)).transpose(1, 2).flatten(2)
        )
        return cells + self.think(F.layer_norm(cells, cells.shape[-1:]))


class UNet(Network):
    tile, overlap = 1088, 16
    levels = 1, 4
    enlargeable = True

    def __init__(self, config: UNetConfig) -> None:
        super().__init__()
        self.config, self.stride = config, 2**config.depth
        self.margin = min(128, self.stride * (2 * config.blocks + 4))
        widths = [config.width * factor for factor in (1, 2, 3, 4, 6)[: config.depth]]
        fine, coarse = widths[0], widths[-1]

        def blocks(width: int) -> nn.Sequential:
            return nn.Sequential(*(Gated(width, conv) for _ in range(config.blocks)))

        self.shrink = nn.ModuleList([conv(8, fine, 4, 2, 1.4), *(conv(a, b, 2, 2) for a, b in pairwise(widths))])
        self.down, self.up = (nn.ModuleList(map(blocks, widths)) for _ in range(2))
        self.steer = nn.ModuleList(conv(b, 2 * a, 1, gain=0.3) for a, b in pairwise([*widths, coarse]))
        self.tell = linear(10, coarse)
        self.tell.weight.data[:, -4:] = 0  # A hint that training never gives then changes nothing.
        self.attention = nn.Sequential(*(Attention(coarse) for _ in range(2 * config.blocks)))
        self.exchange, self.light_head = linear(coarse, coarse, 0.3), linear(coarse, 8, 0.01)
        self.place, self.joined = conv(3, 2 * fine, 1), Gated(fine, conv)
        self.head = conv(fine, 4 * sum(_OUTPUTS.values()), 1, gain=0.01)
        self.timm_encoder = TimmEncoder(config.encoder, self.stride) if config.encoder else None
        if self.timm_encoder:
            self._joins_at = [min(config.depth, round(math.log2(step))) - 1 for step in self.timm_encoder.strides]
            self.adapt = nn.ModuleList(
                conv(width, widths[level], 1, gain=0.5)
                for width, level in zip(self.timm_encoder.widths, self._joins_at, strict=True)
            )

    def fetch_pretrained(self) -> None:
        if self.timm_encoder:
            self.timm_encoder.fetch()

    def forward(self, photos: Photos, points: Points, lighting: TrueLighting | None = None) -> Prediction:
        told = photos.new_zeros(len(photos), 4)
        if lighting is not None:
            told[:, :2] = 0 if lighting.sun_hint is None else lighting.sun_hint
            told[:, 2] = 0 if lighting.metal_hint is None else lighting.metal_hint
            told[:, 3] = lighting.no_flash
        context, skips = self._survey(photos, points, told)
        material = self._decode(photos, points, context, skips)
        if lighting is None:
            return Prediction(material)
        exposure = context.exposure - lighting.log_shading.amax((2, 3, 4)).mean(1)
        place = (context.flash[..., :2] - lighting.flash[..., :2] / lighting.flash[..., 2:]).abs().mean((1, 2))
        distance = torch.log(context.flash[..., 2] * lighting.flash[..., 2]).abs().mean(1)
        error = 0.4 * exposure.abs() + (place + 0.15 * distance) * ~lighting.no_flash
        error = error - 0.2 * torch.log(1e-4 + (context.lit[:, 0] - lighting.no_flash.float()).abs())
        if lighting.sun is not None:
            error = error + (context.sun - lighting.sun).square().sum(1)
        return Prediction(material, error.mean(), exposure.detach())

    def survey(self, photos: Photos, points: Points, hints: Hints) -> Context:
        azimuth, metal = hints.light_from, 0 if hints.metal is None else 2 * hints.metal - 1
        sun = (0, 0) if azimuth is None else (math.cos(math.radians(azimuth)), math.sin(math.radians(azimuth)))
        # Filled on the device, since a CUDA graph cannot copy from the host.
        told = [torch.full_like(points[:, 0, 0, 0], value) for value in (*sun, metal, not hints.flash)]
        return self._survey(photos, points, torch.stack(told, dim=1), hints.intensity)[0]

    def detail(self, photos: Photos, points: Points, context: Context) -> Material:
        return self._decode(photos, points, context, self._encode(photos, points, context.brightness))

    def flashes(self, context: Context) -> Tensor:
        return context.flash

    def _encode(self, photos: Photos, points: Points, brightness: Tensor) -> list[Tensor]:
        logs = (torch.log(photos + CUE_DARK) - brightness).flatten(0, 1)
        places = points[:, None, :2].expand(-1, photos.shape[1], -1, -1, -1).flatten(0, 1)
        features = channels_last([logs, compress(_contrast(photos)), places])
        pretrained = self.timm_encoder(channels_last([2 * logs])) if self.timm_encoder else []
        skips = []
        for level, (shrink, blocks) in enumerate(zip(self.shrink, self.down, strict=True)):
            features = shrink(features)
            for index, more in enumerate(pretrained):
                if self._joins_at[index] == level:
                    more = self.adapt[index](more * (more.square().mean(1, keepdim=True) + 1e-4).rsqrt())
                    features = features + F.interpolate(more, features.shape[-2:], mode="bilinear")
            skips.append(features := blocks(features))
        return skips

    def _survey(
        self, photos: Photos, points: Points, told: Float[Tensor, "batch 4"], intensity: float | None = None
    ) -> tuple[Context, list[Tensor]]:
        """`told` is the direction of the sun, 1 or -1 for a metal or none, and 1 for no flash. Zeros tell nothing."""
        brightness = torch.log(photos + CUE_DARK).mean((1, 3, 4), keepdim=True)
        skips, samples = self._encode(photos, points, brightness), photos.shape[:2]
        places = F.avg_pool2d(points[:, :2], self.stride).flatten(2).mT
        several = 3 - 3 / torch.ones_like(photos[:, :, 0, 0, :1]).sum(1)
        facts = torch.cat([brightness.flatten(1) + 2, several, 3 * told], 1)[:, None].expand(-1, places.shape[1], -1)
        cells = skips[-1].flatten(2).mT.unflatten(0, samples) + self.tell(torch.cat([2 * places, facts], 2))[:, None]
        cells = self.attention(cells.flatten(0, 1)).unflatten(0, samples)
        cells = cells + self.exchange(cells.mean(1, keepdim=True))
        vote, shift, distance, exposure, lit, sun = self.light_head(cells).float().split([1, 2, 1, 1, 1, 2], dim=3)
        place = ((4 * vote).softmax(2) * (1.3 * places[:, None] + 0.2 * shift)).sum(2)
        flash = torch.cat([place, standard.DISTANCE * distance.mean(2).clamp(-2, 2).exp()], dim=2)
        exposure, lit, sun = exposure.mean((1, 2, 3)), torch.sigmoid(3 + 4 * lit.mean((1, 2))), sun.mean((1, 2))
        if intensity is not None:
            exposure = torch.full_like(exposure, math.log(intensity / standard.INTENSITY))
        field, side = cells.float().mT.unflatten(3, skips[-1].shape[-2:]), points.shape[-1]
        extent = points[:, :2, 0, -1] * (side / (side - 1))
        return Context(brightness, field, extent, flash, lit, sun, exposure + _STANDARD_EXPOSURE), skips

    def _decode(self, photos: Photos, points: Points, context: Context, skips: list[Tensor]) -> Material:
        with torch.autocast(photos.device.type, enabled=False):
            field = read_field(context.field.flatten(1, 2), context.extent, points, self.stride)
        features = channels_last([field.unflatten(1, context.field.shape[1:3]).flatten(0, 1)])
        flash, lit, sun = (x.detach()[..., None, None] for x in (context.flash, context.lit, context.sun))
        towards = (flash[:, :, :2] - points[:, None, :2]) / flash[:, :, 2:]
        towards = torch.lerp(0.5 * sun[:, None], towards, lit[:, None]).flatten(0, 1)
        for level in reversed(range(len(skips))):
            control = self.steer[level](features)
            control = control if level == len(skips) - 1 else double(control)
            if level == 0:
                position = F.avg_pool2d(towards, 2)
                control = control + self.place(channels_last([position, position.square().sum(1, keepdim=True)]))
            features = self.up[level](modulate(skips[level], control))
        pooled = pool_photos(features.unflatten(0, photos.shape[:2]), self.config.pooling)
        output = F.pixel_shuffle(self.head(self.joined(channels_last([pooled]))).float(), 2)

        # Two paths bypass the network: it scales each photo's contrast into a slope, and the photos into a colour.
        lean = (towards * _contrast(photos).mean(1, keepdim=True)).unflatten(0, photos.shape[:2]).mean(1)
        # An output of zero is a flat dielectric with the colour of the photos.
        tilt, steepness, color, pattern, roughness, specular, tint = output.split(list(_OUTPUTS.values()), dim=1)
        logs, brightness = torch.log(photos + CUE_DARK).mean(1), context.brightness[:, 0]
        shown = logs + 0.5 * pattern * (logs - brightness) + color.mean(1, keepdim=True) + 0.2 * color
        diffuse = (shown - context.exposure.detach()[:, None, None, None]).clamp_max(0).exp()
        specular = torch.sigmoid(_DIELECTRIC + specular + tint * (logs - logs.mean(1, keepdim=True)))
        tilt = 0.15 * tilt + (1 + 4 * steepness) * lean
        return Material(normal_from_tilt(tilt), diffuse, torch.sigmoid(roughness), specular)


def _contrast(photos: Photos) -> Float[Tensor, "all 3 h w"]:
    """Each photo with its local exposure divided out."""
    return local_contrast(torch.log(photos + CUE_DARK).flatten(0, 1))
