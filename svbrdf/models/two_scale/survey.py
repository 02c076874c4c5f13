"""The coarse scale: the camera, the gloss and the broad colour, from the whole frame as 32 × 32 cells.

    thumbnails → locator → U-Net → gloss and camera → render → correction → render → colour under the highlight

Values are relative to the photo's own exposure until the end, so a wrong estimate of it affects nothing else.
"""

import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.material import DIELECTRIC_SPECULAR, Material, normal_from_tilt
from svbrdf.models.network import Photos, Points
from svbrdf.models.shared.fields import blur, centred, log_color
from svbrdf.models.shared.layers import (
    SURVEY_DARK,
    Residual,
    channels_last,
    conv,
    double,
    enlarge,
    linear,
    modulate,
    to_grid,
)
from svbrdf.models.shared.light import LightEstimate
from svbrdf.models.shared.normal_unet import ABOUT
from svbrdf.models.two_scale.locator import Located, Locator
from svbrdf.models.two_scale.thumbnails import CELLS, RINGS, Rings, Thumbnails, thumbnails
from svbrdf.render import Scene, render, standard

STANDARD_EXPOSURE = standard.INTENSITY / (math.pi * standard.DISTANCE**2)
_KEY = 16
_FIELDS = {"gloss": 3, "smoother": 1, "gain": 1, "bands": 3, "source": 1}
_CAMERA = 4
_LOG_DISTANCES, _LOG_EXPOSURES = (-1.2, 1.8), (-3, 3)
"""Bounds of the estimates, relative to the standard capture's."""


@dataclass(frozen=True)
class Known:
    """The user's hints. The first two are (1 if given else 0, log of its ratio to the standard capture's value)."""

    distance: Float[Tensor, "batch 2"]
    exposure: Float[Tensor, "batch 2"]
    metal: Float[Tensor, " batch"] | None = None
    """1 for a metal, -1 for none, and 0 if not given."""


@dataclass(frozen=True)
class Survey:
    light: LightEstimate
    """With the exposure of the most central photo as 1."""
    exposure: Float[Tensor, "batch 1 1 1"]
    """What that photo shows of a white surface straight below the flash."""
    flash: Float[Tensor, "batch 1"]
    """1 for photos with a flash, and 0 for those without."""
    extent: Float[Tensor, "batch 2"]
    """Half the frame's width and height."""
    highlights: Float[Tensor, "batch n 3 32 32"]
    """As rendered. Like the next three, they are in units of the photo with its fall-off divided out."""
    flat: Float[Tensor, "batch n 3 32 32"]
    """The photos."""
    kept: Float[Tensor, "batch 3 32 32"]
    """The photos without their highlights."""
    color: Float[Tensor, "batch 3 32 32"]
    """`kept`, with the remaining errors of the highlight removed."""
    gain: Float[Tensor, "batch 1 32 32"]
    """Log of a factor on the colour: a metal has no diffuse one."""
    gloss: Float[Tensor, "batch 3 32 32"]
    """What `gloss_maps` takes."""
    smoother: Float[Tensor, "batch 1 32 32"]
    """The change of the roughness logit once the normals hold the relief."""
    about: Float[Tensor, "batch c 16 16"]


def gloss_maps(gloss: Float[Tensor, "batch 3 h w"], color: Float[Tensor, "batch 3 h w"]) -> tuple[Tensor, Tensor]:
    """Roughness and specular. Zeros are a dielectric; a metal takes its tint from the photo's `color`."""
    roughness, level, tint = gloss[:, :1], gloss[:, 1:2], gloss[:, 2:]
    hue = torch.log(color + 0.1 * color.mean(1, keepdim=True) + SURVEY_DARK)
    hue = hue - hue.mean(1, keepdim=True)
    odds = math.log(DIELECTRIC_SPECULAR / (1 - DIELECTRIC_SPECULAR))
    # The cube leaves dielectrics in a narrow range, and reaches the metals all the same.
    specular = torch.sigmoid(odds + 0.5 * level + 0.25 * level.clamp(0, 3) ** 3 + tint * hue)
    return torch.sigmoid(roughness), specular


def albedo(color: Tensor, typical: Tensor, gain: Tensor, exposure: Tensor) -> Tensor:
    """`color` kept between 0 and 1 without a kink, so that a guess past either still has a gradient."""
    positive = (color + (color * color + (0.1 * typical) ** 2 + 1e-8).sqrt()) / 2
    diffuse = (positive * gain.clamp(-8, 2).exp() / (exposure * (1 - DIELECTRIC_SPECULAR))).clamp_max(4)
    return diffuse * (1 + diffuse.square().square().square()).sqrt().sqrt().rsqrt()


def trust(highlights: Float[Tensor, "batch n 3 h w"], flat: Tensor) -> Float[Tensor, "batch n 1 h w"]:
    """Weights over the photos, by inverse variance: a highlight's error grows with the highlight."""
    weight = (highlights.mean(2, keepdim=True) + 0.2 * flat.mean((1, 2), keepdim=True) + SURVEY_DARK) ** -2
    return weight / weight.sum(1, keepdim=True)


def coarse_material(survey: Survey) -> Material:
    diffuse = albedo(survey.color, survey.color.detach(), survey.gain, survey.exposure)
    normal = normal_from_tilt(torch.zeros_like(diffuse[:, :2]))
    return Material(normal, diffuse, *gloss_maps(survey.gloss, survey.flat.mean(1)))


@dataclass(frozen=True)
class _Frame:
    """What is known of the frame before the U-Net reads it."""

    small: Thumbnails
    flat: Float[Tensor, "batch n 3 32 32"]
    """The thumbnails' colour with the fall-off divided out."""
    rings: Rings
    located: Located
    extent: Float[Tensor, "batch 2"]
    known: Known


@dataclass(frozen=True)
class _Cells:
    """What the U-Net gives for each cell."""

    fields: Float[Tensor, "batch c 32 32"]
    match: Float[Tensor, "batch keys 256"]
    """Queries and keys, which say which cells look alike."""
    about: Float[Tensor, "batch c 16 16"]


class Surveyor(nn.Module):
    def __init__(self, widths: tuple[int, int, int]) -> None:
        super().__init__()
        fine, middle, wide = widths
        self.locator = Locator(max(4, fine // 2))
        self.stem, self.join = conv(16, fine, 4, 2, 1.4), conv(2 * fine, fine, 1)
        self.down_fine = Residual(fine)
        self.to_middle, self.down_middle = conv(fine, middle, 2, 2), Residual(middle)
        self.to_coarse, self.coarse = conv(middle, middle, 2, 2), Residual(middle)
        facts = self.locator.features + 6 * RINGS + 4 + 4 + 3
        self.think = nn.Sequential(linear(2 * fine + 2 * middle + facts, wide, 1.4), nn.ReLU())
        self.again = nn.Sequential(linear(wide, wide, 1.4), nn.ReLU(), linear(wide, wide, 0.5))
        self.steer_middle, self.up_middle = linear(wide, 2 * middle, 0.3), Residual(middle)
        self.to_fine = conv(middle, fine, 1, gain=0.5)
        self.steer_fine, self.up_fine = linear(wide, 2 * fine, 0.3), Residual(fine)
        self.match = conv(fine, 2 * _KEY, 1, gain=0.3)
        self.about_head = conv(fine, len(ABOUT), 1, gain=0.1)
        fields = sum(_FIELDS.values())
        self.field_head, self.head = conv(fine, fields, 1, gain=0.01), linear(wide, fields + _CAMERA, 0.01)
        self.correct = nn.Sequential(linear(wide + 3 * RINGS, wide, 1.4), nn.ReLU(), linear(wide, wide, 1.4), nn.ReLU())
        self.correct_head = linear(wide, fields + _CAMERA, 0.01)

    def forward(self, photos: Photos, points: Points, known: Known) -> Survey:
        small, side = thumbnails(photos, points), points.shape[-1]
        extent = points[:, :2, 0, -1] * (side / (side - 1))
        located = self.locator(small)
        shading = located.shading.log_shading(small.points[:, 0]).exp().detach()
        flat = small.color / shading
        with torch.autocast(photos.device.type, enabled=False):
            rings = Rings(small.points, located.flash.detach())
        frame = _Frame(small, flat, rings, located, extent, known)
        features, vector = self._understand(frame)
        fields, match, about = (head(features).float() for head in (self.field_head, self.match, self.about_head))
        with torch.autocast(photos.device.type, enabled=False):
            cells, vector = _Cells(enlarge(fields, 2), match.flatten(2), about), vector.float()
            # One learned step through the renderer: render the first guess, and correct it by its error.
            output = self.head(vector)
            with torch.no_grad():
                first = _decode(frame, cells, output)
                matte = first.color.mean((2, 3), keepdim=True).clamp_min(0)[:, None]
                rendered = (shading * (matte + first.highlights)).clamp_max(1)
                miss = (log_color(small.color) - log_color(rendered))[:, :, :2]
                share = first.highlights.mean(2, keepdim=True)
                share = share / (share + matte.mean(2, keepdim=True) + SURVEY_DARK)
                misses = rings.profile(torch.cat([6 * torch.tanh(centred(miss)), 2 * share], dim=2))
            correction = self.correct_head(self.correct(torch.cat([vector, misses], dim=1)))
            return _decode(frame, cells, output + correction)

    def _understand(self, frame: _Frame) -> tuple[Tensor, Tensor]:
        """Features of 16 × 16 cells, and of the frame. The factors and offsets bring each input to about ±1."""
        small, flat, rings, located = frame.small, frame.flat, frame.rings, frame.located
        logs = log_color(flat)
        level = logs.mean((1, 3, 4), keepdim=True)
        shape, grey = logs - level, logs[:, :, :1]
        marks = [2 * shape, small.clipped, small.texture]
        planes = [
            *marks,
            logs[:, :, 2:],
            grey * 0.5 + 1,
            3 * (shape - rings.evened(shape))[:, :, :2],
            3 * (grey - grey.mean(1, keepdim=True)),
            0.6 * rings.radius.clamp_min(0.03).log() + 0.5,
            rings.offset / (rings.radius + 0.1),
            (-4 * rings.radius).exp() * 3,
        ]
        each = self.stem(channels_last([plane.flatten(0, 1) for plane in planes])).relu().unflatten(0, flat.shape[:2])
        fine = self.down_fine(self.join(channels_last([each.mean(1), each.amax(1)])))
        middle = self.down_middle(self.to_middle(fine))
        coarse = self.coarse(self.to_coarse(middle))
        several = 2 - 2 / torch.ones_like(located.height).sum(1, keepdim=True)
        summary = [
            *(pooled for image in (fine, coarse) for pooled in (image.mean((2, 3)), 0.5 * image.amax((2, 3)))),
            located.features,
            rings.profile(torch.cat(marks, dim=2)),
            level.flatten(1) * 0.7 + 0.7,
            2 * frame.known.distance,
            2 * frame.known.exposure,
            frame.extent * 4 - 3.5,
            several,
        ]
        vector = self.think(torch.cat(summary, dim=1))
        vector = vector + self.again(vector)
        middle = self.up_middle(modulate(middle + double(coarse), self.steer_middle(vector)[..., None, None]))
        fine = modulate(fine + double(self.to_fine(middle)), self.steer_fine(vector)[..., None, None])
        return self.up_fine(fine), vector


def _decode(frame: _Frame, cells: _Cells, output: Float[Tensor, "batch more"]) -> Survey:
    """The heads' outputs as physical values. `output` holds an offset for each field, and then the camera."""
    flat, located, known = frame.flat, frame.located, frame.known
    fields = cells.fields + output[:, :-_CAMERA, None, None]
    gloss, smoother, gain, bands, source = fields.split(list(_FIELDS.values()), dim=1)
    if known.metal is not None:
        gloss, gain = _as_told(gloss, gain, known.metal[:, None, None, None])
    unusual, distance, exposure, flash = output[:, -_CAMERA:].split(1, dim=1)
    # A gate of 0 gives exactly the standard capture's camera.
    gate, flash = torch.sigmoid(3 * unusual), torch.sigmoid(2 * flash + 2)
    distance = torch.lerp((gate * distance).clamp(*_LOG_DISTANCES), known.distance[:, 1:], known.distance[:, :1])
    exposure = torch.lerp((gate * exposure).clamp(*_LOG_EXPOSURES), known.exposure[:, 1:], known.exposure[:, :1])
    distance = (standard.DISTANCE * (distance + located.height).exp())[..., None]
    exposure = STANDARD_EXPOSURE * exposure.exp()[..., None, None]

    place = torch.cat([located.flash, distance], dim=-1)
    highlights = (
        _highlights(gloss, flat.mean(1), place, frame.small.points) * (exposure * flash[..., None, None])[:, None]
    )
    kept = (trust(highlights, flat).detach() * (flat - highlights.detach()).clamp_min(0)).sum(1)
    color = _color(kept, torch.sigmoid(1.5 * bands + 1), source, cells.match, frame.rings)
    light = replace(located.shading, flash=torch.cat([located.flash, torch.ones_like(distance)], dim=-1) / distance)
    gain = 0.3 * gain - 0.5 * (-gain).relu().square()
    return Survey(
        light, exposure, flash, frame.extent, highlights, flat, kept, color, gain, gloss, smoother, cells.about
    )


def _as_told(gloss: Tensor, gain: Tensor, metal: Tensor) -> tuple[Tensor, Tensor]:
    """Confined to a metal's values or a dielectric's. The correction sees them rendered, and fits the rest to them."""
    roughness, level, tint = gloss.split(1, dim=1)
    as_metal = torch.cat([roughness, 2.1 + 0.1 * level, 1 + 0.3 * tint, torch.full_like(gain, -4)], dim=1)
    as_dielectric = torch.cat([roughness, level.clamp_max(1), tint, gain.clamp_min(-0.5)], dim=1)
    told = torch.where(metal > 0, as_metal, torch.where(metal < 0, as_dielectric, torch.cat([gloss, gain], dim=1)))
    return told[:, :3], told[:, 3:]


def _highlights(gloss: Tensor, color: Tensor, flash: Float[Tensor, "batch n 3"], points: Tensor) -> Tensor:
    """The specular reflection of a flat surface, over what a white diffuse one would reflect."""
    roughness, specular = gloss_maps(gloss, color)
    material = Material(normal_from_tilt(torch.zeros_like(color[:, :2])), torch.zeros_like(color), roughness, specular)
    scene = Scene(light=flash, camera=flash, intensity=torch.ones_like(flash[..., :1]))
    distance2 = (flash[..., None, None] - points).square().sum(2, keepdim=True)
    white = flash[..., 2:, None, None] / (math.pi * distance2 * distance2.sqrt())
    return render(material[:, None], scene, points, diffuse_term=False) / white


def _color(kept: Tensor, bands: Tensor, source: Tensor, match: Tensor, rings: Rings) -> Tensor:
    """Each cell's colour: that of similar cells (by attention), plus a gated share of its own difference from that.

    Subtracting the rendered highlight leaves errors that are round and broad. So the difference is split into three
    bands with a gate each: the mean of its ring around the flash, other low frequencies, and the rest.
    """
    query, key = match.split(_KEY, dim=1)
    likeness = query.mT @ key * _KEY**-0.5 + 2 * to_grid(source, CELLS // 2).flatten(2)
    alike = to_grid(kept, CELLS // 2).flatten(2) @ F.softmax(likeness, dim=-1).mT
    alike = enlarge(alike.unflatten(2, (CELLS // 2, CELLS // 2)), 2)
    own = kept - alike
    round_ = rings.evened(own[:, None]).mean(1)
    broad = blur(own - round_, 2.0)
    return alike + bands[:, :1] * round_ + bands[:, 1:2] * broad + bands[:, 2:] * (own - round_ - broad)
