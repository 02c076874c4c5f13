"""The network for photos without a flash: one light from any side, and the sky.

The survey removes the broad shading. The shared U-Net then maps the rest, given the direction of the light. Without a
direction, a first pass estimates one in every block (a "vote"), and the next uses their mean. One block tells little
of the gloss either, so its level is the mean over a pass of the whole frame.
"""

import dataclasses
import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.config.networks import SurveyConfig
from svbrdf.data.shoot import SHADING_GRID, TrueLighting
from svbrdf.material import DIELECTRIC_SPECULAR, Material, tilt_from_normal
from svbrdf.models.daylight.frame_texture import FrameTexture, mean_texture
from svbrdf.models.network import Hints, Network, Photos, Points, Prediction
from svbrdf.models.shared.cues import Cues, read_cues
from svbrdf.models.shared.fields import blur, centred, log_color, read_field
from svbrdf.models.shared.layers import CUE_DARK, Residual, channels_last, conv, enlarge, to_grid
from svbrdf.models.shared.light import LENS_TERMS, LightEstimate
from svbrdf.models.shared.normal_unet import ABOUT, NormalUNet
from svbrdf.models.shared.roughness import FrameGloss, RoughnessPattern
from svbrdf.models.shared.symmetry import SCALAR, VECTOR, SymmetricConv, hidden_channels

_OUTPUTS = 7
_BLURS = (4.0, 2.0, 1.0)
"""Deviations, in cells, of the bands that the broad shading is made of."""
_SLANT = 0.6
"""The tangent of the light's angle from the vertical, as the cues take it for a light that is certain."""
_EVIDENCE = 2.0
"""The weight of a whole photo's votes, relative to those of one training crop."""

_Seen = tuple[Cues, list[Tensor], Tensor]
"""The cues, the U-Net's levels, and the normals."""


@dataclass(frozen=True)
class Overview:
    log_shading: Float[Tensor, "batch 1 16 16"]
    """Its mean is 0: a white surface is taken to show as white."""
    extent: Float[Tensor, "batch 2"]
    about: Float[Tensor, "batch c 1 1"]
    sun: Float[Tensor, "batch 2"]
    """Towards the light along the surface: of length 1 when that is known, and 0 when nothing is."""
    mean_albedo: Float[Tensor, "batch 3 1 1"]
    gloss: Float[Tensor, "batch 2 1 1"] | None = None
    """The frame's mean outputs for roughness and specular. None while the frame is what is being mapped."""
    texture: Float[Tensor, "batch c 1 1"] | None = None
    """The frame's mean features at the resolution that is being mapped, or None likewise."""


class DaylightNetwork(Network):
    tile, stride, margin, overlap = 1088, 8, 56, 16
    levels, least_frame = (2, 8), 128
    enlargeable = looks_twice = pools_texture = True

    def __init__(self, config: SurveyConfig) -> None:
        super().__init__()
        self.config = config
        half, _, eighth = map(hidden_channels, config.relief_widths)
        width = config.context_widths[0]
        self.relief = NormalUNet(config)
        self.broad = nn.Sequential(conv(3 * len(_BLURS) + 6, width, 2, 2, 1.4), nn.ReLU(), Residual(width))
        self.broad_frame = nn.Sequential(conv(2 * width, width, 1, gain=1.4), nn.ReLU())
        self.gates = conv(2 * width, len(_BLURS) + 1, 1, gain=0.05)
        self.about = conv(width, len(ABOUT), 1, gain=0.1)
        self.shade_head = SymmetricConv(half, (SCALAR * _OUTPUTS).unshuffled(), 1, gain=0.01)
        self.broad_shade_head = SymmetricConv(eighth, SCALAR * _OUTPUTS, 1, gain=0.01)
        self.fine_votes = SymmetricConv(half, VECTOR, 1, gain=0.1)
        self.votes = SymmetricConv(eighth, VECTOR + SCALAR * 2, 1, gain=0.1)
        self.pattern_head, self.gloss_head = RoughnessPattern(eighth), FrameGloss()
        self.texture = FrameTexture(eighth)

    def forward(self, photos: Photos, points: Points, lighting: TrueLighting | None = None) -> Prediction:
        overview = self.survey(photos, points, Hints())
        if lighting is not None and lighting.sun_hint is not None:
            overview = dataclasses.replace(overview, sun=lighting.sun_hint)
        seen = self._look(photos, points, overview)
        material = self._material(seen, overview)
        if lighting is None:
            return Prediction(material)
        gap = overview.log_shading[:, None] - lighting.log_shading
        level = gap.mean((1, 2, 3, 4))
        error = 3 * centred(gap).abs().mean()
        if lighting.sun is not None:
            untold = (overview.sun == 0).all(1)
            sun = _bounded(self._votes(seen).mean((2, 3)))
            error = error + ((sun - lighting.sun).square().sum(1) * untold).mean()
        return Prediction(material, error, level.detach())

    def survey(self, photos: Photos, points: Points, hints: Hints) -> Overview:
        photo, side = photos.mean(1), points.shape[-1]
        logs = log_color(to_grid(photo, SHADING_GRID))
        fine = torch.log(photo.mean(1, keepdim=True) + CUE_DARK)
        texture = (to_grid(fine * fine, SHADING_GRID) - to_grid(fine, SHADING_GRID).square()).clamp_min(0)
        with torch.autocast(photos.device.type, enabled=False):
            bands = _bands(centred(torch.cat([logs[:, :1], logs[:, 2:]], dim=1)))
        grey = torch.cat([band[:, :1] for band in bands], dim=1)
        # Light changes the brightness alone, and broadly; a pattern changes the colour and the finer bands too.
        planes = [torch.asinh(20 * torch.cat(bands[:-1], dim=1)), torch.asinh(10 * bands[-1])]
        planes += [0.35 * torch.log(texture + 3e-4) + 1.4, 0.5 * logs[:, :1] + 1, torch.asinh(5 * centred(logs[:, :1]))]
        cells = self.broad(channels_last(planes))
        frame = self.broad_frame(torch.cat([cells.mean((2, 3), keepdim=True), cells.amax((2, 3), keepdim=True)], dim=1))
        gates = enlarge(self.gates(torch.cat([cells, frame.expand_as(cells)], dim=1)), 2)
        log_shading = centred((torch.sigmoid(2 * gates) * grey).sum(1, keepdim=True))

        sun = torch.zeros_like(points[:, :2, 0, 0])
        if hints.light_from is not None:
            azimuth = math.radians(hints.light_from)
            sun = sun + sun.new_tensor([math.cos(azimuth), math.sin(azimuth)])
        extent = points[:, :2, 0, -1] * (side / (side - 1))
        return Overview(log_shading, extent, self.about(frame), sun, photo.mean((2, 3), keepdim=True))

    def second_look(self, context: Overview, views: list[tuple[Photos, Points]], hints: Hints) -> Overview:
        if hints.light_from is None:
            votes = torch.stack([self._votes(self._look(*view, context)).mean((2, 3)) for view in views]).mean(0)
            context = dataclasses.replace(context, sun=_bounded(_EVIDENCE * votes))
        _, gloss = self._outputs(self._look(*views[0], context))
        return dataclasses.replace(context, gloss=gloss.mean((2, 3), keepdim=True))

    def detail(self, photos: Photos, points: Points, context: Overview) -> Material:
        return self._material(self._look(photos, points, context), context)

    def votes_in(self, photos: Photos, points: Points) -> Float[Tensor, "batch 2 rows columns"]:
        """For each block of 8 × 8 pixels of square frames, the side that its light seems to come from."""
        return _bounded(self._votes(self._look(photos, points, self.survey(photos, points, Hints()))))

    def with_texture(self, context: Overview, photos: Photos, points: Points) -> Overview:
        return dataclasses.replace(context, texture=mean_texture(self._encode(photos, points, context)[1][2]))

    def _encode(self, photos: Photos, points: Points, overview: Overview) -> tuple[Cues, list[Tensor]]:
        with torch.autocast(photos.device.type, enabled=False):
            evening = torch.exp(-read_field(overview.log_shading, overview.extent, points))
            with torch.no_grad():
                cues, each = read_cues((photos.mean(1) * evening)[:, None], points, _far_light(overview.sun))
        return cues, self.relief.encode(cues, each)

    def _look(self, photos: Photos, points: Points, overview: Overview) -> _Seen:
        cues, levels = self._encode(photos, points, overview)
        levels = self.relief.decode(levels, self.texture(levels[2], overview.texture), overview.about)
        return cues, levels, self.relief.normal(levels, cues)

    def _outputs(self, seen: _Seen) -> tuple[Float[Tensor, "batch 5 h w"], Float[Tensor, "batch 2 h w"]]:
        """Those for the colour, and those for the gloss."""
        half, _, eighth = seen[1]
        output = enlarge(self.broad_shade_head(eighth), 8).add_(F.pixel_shuffle(self.shade_head(half), 2))
        return output[:, :-2], output[:, -2:]

    def _material(self, seen: _Seen, overview: Overview) -> Material:
        cues, levels, normal = seen
        color, gloss = self._outputs(seen)
        material = _to_material(color, self.gloss_head(gloss, overview.gloss), normal, cues, overview.sun)
        return self.pattern_head(material, levels[2], overview.mean_albedo)

    def _votes(self, seen: _Seen) -> Float[Tensor, "batch 2 rows columns"]:
        """Each block's estimate of the light's direction: learned, plus the correlation of its shading and slopes."""
        cues, levels, normal = seen
        vote, trust, weight = self.votes(levels[2]).float().split([2, 1, 1], dim=1)
        shade, tilt = cues.contrast.mean(1, keepdim=True), tilt_from_normal(normal).detach()
        moments = F.avg_pool2d(torch.cat([shade * tilt, shade * shade, (tilt * tilt).sum(1, keepdim=True)], dim=1), 8)
        follows = moments[:, :2] * (moments[:, 2:3] * moments[:, 3:] + 1e-9).rsqrt()
        vote = vote + F.avg_pool2d(self.fine_votes(levels[0]).float(), 4) + (1 + trust) * follows
        return vote * 2 * torch.sigmoid(weight)


def _bands(field: Float[Tensor, "batch c 16 16"]) -> list[Tensor]:
    """Frequency bands that sum to `field`, broadest first. The first gets the fitted plane, which a blur would bend."""
    index = torch.arange(SHADING_GRID, device=field.device, dtype=field.dtype)
    place = (index - index.mean()) / (index - index.mean()).norm()
    across, down = (field.mean(2) @ place)[..., None, None], (field.mean(3) @ place)[..., None, None]
    plane = across * place + down * place[:, None]
    blurred = [plane + blur(field - plane, cells) for cells in _BLURS]
    return [finer - broader for broader, finer in zip([0, *blurred], [*blurred, field], strict=True)]


def _bounded(votes: Float[Tensor, "batch 2 ..."]) -> Float[Tensor, "batch 2 ..."]:
    """No longer than 1."""
    length = (votes.square().sum(1, keepdim=True) + 1e-8).sqrt()
    return votes * (torch.tanh(length) / length)


def _far_light(sun: Float[Tensor, "batch 2"]) -> LightEstimate:
    direction = F.pad(_SLANT * sun, (0, 1))[:, None]
    none = torch.zeros_like(direction[..., 0])
    return LightEstimate(direction, torch.zeros_like(direction), none, none[..., None].expand(-1, -1, LENS_TERMS))


def _to_material(color: Tensor, gloss: Tensor, normal: Tensor, cues: Cues, sun: Tensor) -> Material:
    """Outputs of zero are a matte dielectric of the photo's colour, less some of the shading of its slopes."""
    (level, pattern, hue, saturation, shading), (roughness, specular) = color.split(1, dim=1), gloss.split(1, dim=1)
    grey, lit = cues.contrast.mean(1, keepdim=True), (tilt_from_normal(normal) * sun[..., None, None]).sum(1, True)
    change = (
        0.3 * level
        + 0.5 * (pattern * grey + hue * (cues.contrast - grey))
        + 0.2 * saturation * (cues.log_flat - cues.log_flat.mean(1, keepdim=True))
        - 0.4 * (1 + shading) * lit.detach()
    )
    diffuse = (cues.log_flat + change).clamp_max(0.5).exp() - CUE_DARK
    odds = math.log(DIELECTRIC_SPECULAR / (1 - DIELECTRIC_SPECULAR))
    reflectance = torch.sigmoid(odds + 0.2 * specular).expand_as(diffuse)
    return Material(normal, diffuse.clamp(0, 1), torch.sigmoid(roughness + 0.5), reflectance)
