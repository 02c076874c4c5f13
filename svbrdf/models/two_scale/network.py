"""The two-scale network: a survey of the whole frame, and a U-Net for the detail of any part of it.

The survey is cheap and needs many surfaces to learn from, while the U-Net is costly and learns from every pixel. So in
training the survey sees every frame of a batch, and the U-Net only windows in some of them.

The unnamed factors and offsets in this folder scale inputs and outputs to about ±1. Stored weights depend on them.
"""

import dataclasses
import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from svbrdf.config.networks import TwoScaleConfig
from svbrdf.data.shoot import SHADING_GRID, TrueLighting
from svbrdf.data.windows import Windows, first_samples
from svbrdf.material import Material
from svbrdf.models.network import Coarse, Hints, Network, Photos, Points, Prediction
from svbrdf.models.shared.cues import read_cues
from svbrdf.models.shared.fields import read_field
from svbrdf.models.shared.layers import SURVEY_DARK, enlarge, to_grid
from svbrdf.models.shared.light import LightEstimate
from svbrdf.models.shared.normal_unet import NormalUNet
from svbrdf.models.shared.roughness import RoughnessPattern
from svbrdf.models.shared.symmetry import SCALAR, SymmetricConv, hidden_channels
from svbrdf.models.two_scale.detail import GLOSS_CUES, OUTPUTS, read_local, to_material, with_black
from svbrdf.models.two_scale.survey import STANDARD_EXPOSURE, Known, Survey, Surveyor, coarse_material
from svbrdf.models.two_scale.thumbnails import CELLS
from svbrdf.render import standard

_SHADING_WEIGHT, _EXPOSURE_WEIGHT, _DISTANCE_WEIGHT, _FLASH_WEIGHT = 3, 0.4, 0.15, 0.2
"""Within `loss.lighting`, beside a weight of 1 on the flash's place."""


class TwoScaleNetwork(Network):
    tile, stride, margin, overlap = 1088, 8, 56, 16
    levels = 2, 8
    enlargeable = True

    def __init__(self, config: TwoScaleConfig) -> None:
        super().__init__()
        self.config = config
        half, _, eighth = map(hidden_channels, config.relief_widths)
        self.surveyor, self.relief = Surveyor(config.context_widths), NormalUNet(config)
        self.gloss_stem = SymmetricConv(GLOSS_CUES, half, 4, 2, 0.3)
        self.head = SymmetricConv(half, (SCALAR * OUTPUTS).unshuffled(), 1, gain=0.01)
        self.broad_head = SymmetricConv(eighth, SCALAR * OUTPUTS, 1, gain=0.01)
        self.black_head = SymmetricConv(eighth, SCALAR, 1, gain=0.1)
        self.pattern_head = RoughnessPattern(eighth)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *others: Any) -> None:
        """Weights from before 0.2.0 have no `black_head`. They get one that adds nothing."""
        state_dict.setdefault(f"{prefix}black_head.weight", torch.zeros_like(self.black_head.weight))
        state_dict.setdefault(f"{prefix}black_head.bias", torch.tensor([-20.0]))
        super()._load_from_state_dict(state_dict, prefix, *others)

    def forward(
        self, photos: Photos, points: Points, lighting: TrueLighting | None = None, windows: Windows | None = None
    ) -> Prediction:
        survey = self.surveyor(photos, points, _known(Hints(), points) if lighting is None else _told(lighting))
        if windows is None:
            material = self.detail(photos, points, survey)
        else:
            material = self.detail(windows.cut(photos), windows.cut(points), first_samples(survey, windows.count))
        shading = survey.light.log_shading(to_grid(points, CELLS)).exp().detach()
        coarse = Coarse(coarse_material(survey), survey.highlights * shading)
        error, exposure_error = (None, None) if lighting is None else _lighting_errors(survey, lighting, points)
        return Prediction(material, error, exposure_error, coarse)

    def survey(self, photos: Photos, points: Points, hints: Hints) -> Survey:
        survey = self.surveyor(photos, points, _known(hints, points))
        return survey if hints.flash_at is None else _lit_from(survey, points.new_tensor(hints.flash_at))

    def detail(self, photos: Photos, points: Points, context: Survey) -> Material:
        with torch.autocast(photos.device.type, enabled=False):
            local, gloss_cues = read_local(photos, points, context)
            about = read_field(context.about, context.extent, points, 8)
        gloss_cues = self.gloss_stem(gloss_cues)
        with torch.autocast(photos.device.type, enabled=False), torch.no_grad():
            cues, each = read_cues(photos, points, _absolute_light(context))
        levels = self.relief.levels(cues, each, about, gloss_cues)
        normal = self.relief.normal(levels, cues)
        del cues, each, gloss_cues  # They are half of a tile's memory.
        output = enlarge(self.broad_head(levels[2]), 8).add_(F.pixel_shuffle(self.head(levels[0]), 2))
        material = to_material(output, normal, local, context.exposure)
        material = with_black(material, enlarge(self.black_head(levels[2]), 8), local)
        del output, local
        coarse = coarse_material(context)
        return self.pattern_head(material, levels[2], (coarse.diffuse + coarse.specular).mean((2, 3), keepdim=True))

    def freeze_survey(self) -> None:
        self.surveyor.requires_grad_(False)

    def freeze_detail(self) -> None:
        self.requires_grad_(False).surveyor.requires_grad_(True)

    def highlight_mask(self, context: Survey) -> Tensor:
        """The share of the photos' light that is highlight, in the photo that shows each place best."""
        shine = context.highlights.mean(2, keepdim=True).amin(1)
        return (shine / (shine + context.color.mean(1, keepdim=True).clamp_min(0) + SURVEY_DARK)).square()

    def flashes(self, context: Survey) -> Tensor:
        flash = context.light.flash
        return torch.cat([flash[..., :2], torch.ones_like(flash[..., 2:])], dim=-1) / flash[..., 2:]


def _absolute_light(survey: Survey) -> LightEstimate:
    light = survey.light
    exposure = light.exposure + survey.exposure.log().flatten(1)
    return dataclasses.replace(light, flash=light.flash * survey.flash[..., None], exposure=exposure)


def _lit_from(survey: Survey, place: Tensor) -> Survey:
    """Move the first photo's flash above `place`, if that is outside the frame. The fall-off stays as fitted.

    Inside the frame, the highlight locates the flash better than the camera's pose does.
    """
    flash = survey.light.flash.clone()
    outside = ((place.abs() - survey.extent).amax() * 5 + 1).clamp(0, 1)
    flash[:, 0, :2] = torch.lerp(flash[:, 0, :2], place * flash[:, 0, 2:], outside)
    return dataclasses.replace(survey, light=dataclasses.replace(survey.light, flash=flash))


def _known(hints: Hints, points: Points) -> Known:
    def entry(value: float | None, usual: float) -> Tensor:
        blank = torch.zeros_like(points[:, :1, 0, 0])
        return torch.cat([blank + (value is not None), blank + math.log((value or usual) / usual)], dim=1)

    metal = None if hints.metal is None else torch.full_like(points[:, 0, 0, 0], 1 if hints.metal else -1)
    return Known(entry(hints.distance, standard.DISTANCE), entry(hints.intensity, standard.INTENSITY), metal)


def _told(truth: TrueLighting) -> Known:
    """The true distance and exposure as hints, in those samples that simulate a user who knows them."""

    def entry(known: Tensor, value: Tensor) -> Tensor:
        return torch.stack([torch.ones_like(value), value], dim=1) * known[:, None]

    distance = -torch.log(truth.flash[:, 0, 2] * standard.DISTANCE)
    exposure = truth.log_shading[:, 0].amax((1, 2, 3)) - math.log(STANDARD_EXPOSURE)
    metal = None if truth.metal_hint is None else truth.metal_hint * ~truth.no_flash
    return Known(entry(truth.distance_known & ~truth.no_flash, distance), entry(truth.exposure_known, exposure), metal)


def _lighting_errors(survey: Survey, truth: TrueLighting, points: Points) -> tuple[Tensor, Tensor]:
    """The loss on the camera's values, and each sample's error of log exposure."""
    light, lit = survey.light, (~truth.no_flash).float()[:, None]
    gap = light.log_shading(to_grid(points, SHADING_GRID)) - truth.log_shading
    level = gap.mean((1, 2, 3, 4), keepdim=True)
    exposure = level.detach().flatten() + survey.exposure.log().flatten()
    ours, theirs = (flash[..., :2] / flash[..., 2:] for flash in (light.flash, truth.flash))
    place = ((ours - theirs).square().sum(-1) + 1e-4).sqrt()
    distance = torch.log(light.flash[..., 2] / truth.flash[..., 2]).abs()
    terms = [
        _SHADING_WEIGHT * (gap - level).abs().mean(),
        _EXPOSURE_WEIGHT * exposure.abs().mean(),
        (lit * (place + _DISTANCE_WEIGHT * distance)).mean(),
        -_FLASH_WEIGHT * torch.log(1e-4 + (survey.flash + lit - 1).abs()).mean(),
    ]
    return torch.stack(terms).sum(), exposure
