"""The fine scale: each pixel's maps, from its surroundings in the photos and from what the survey found there."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import lift_black
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.models.network import Photos, Points, is_single
from svbrdf.models.shared.cues import compress, fit_tilt, local_contrast
from svbrdf.models.shared.fields import read_field
from svbrdf.models.shared.layers import SURVEY_DARK, channels_last
from svbrdf.models.shared.symmetry import SCALAR, VECTOR
from svbrdf.models.two_scale.survey import Survey, albedo, gloss_maps, trust
from svbrdf.render.sensor import binomial_blur

GLOSS_CUES = SCALAR * 8 + VECTOR * 4
OUTPUTS = 9
_SHADING_RIDGE, _STEREO_RIDGE, _GLOSS_RIDGE = 0.3, 0.02, 0.01
"""They pull the three least-squares fits towards 0 where the photos say little."""


@dataclass(frozen=True)
class Local:
    """The survey's fields at each pixel, and what the photos add to them there."""

    photo: Float[Tensor, "batch 3 h w"]
    """With the fall-off divided out."""
    color: Float[Tensor, "batch 3 h w"]
    pattern: Float[Tensor, "batch 3 h w"]
    """What is finer than the survey's cells: colour, shading and glints alike."""
    gain: Float[Tensor, "batch 1 h w"]
    gloss: Float[Tensor, "batch 3 h w"]
    shading_tilt: Float[Tensor, "batch 2 h w"]
    """The least tilt that explains the pattern, were the colour even."""
    stereo_tilt: Float[Tensor, "batch 2 h w"]
    """The tilt that explains how the photos differ, whatever the colour. Zero for one photo."""


def read_local(photos: Photos, points: Points, survey: Survey) -> tuple[Local, Float[Tensor, "batch 16 h w"]]:
    """The survey's fields at each pixel of `points`, and the cues about gloss that the U-Net reads."""

    def at_pixels(fields: Tensor) -> Tensor:
        return read_field(fields.flatten(1, -3), survey.extent, points).unflatten(1, fields.shape[1:-2])

    color, gain, gloss = (
        at_pixels(field)
        for field in (survey.color, survey.gain, survey.gloss + F.pad(survey.smoother, (0,) * 5 + (2,)))
    )
    with torch.no_grad():
        flat = photos * torch.exp(-survey.light.log_shading(points))
        visible = torch.minimum(survey.highlights, survey.flat)
        # Sharpen, to undo the blur of averaging into cells and interpolating back.
        highlights = at_pixels(1.5 * visible - 0.5 * binomial_blur(visible))
        weights = at_pixels(trust(survey.highlights, survey.flat))
        pattern = (weights * (flat - highlights)).sum(1) - at_pixels(survey.kept)

        matte = color.mean(1, keepdim=True).clamp_min(0)[:, None] + SURVEY_DARK
        shine = at_pixels(survey.highlights.mean(2, keepdim=True))
        share = shine / (shine + matte)
        alpha = at_pixels(torch.sigmoid(survey.gloss[:, :1]))[:, None].square()
        # How the log of each photo changes with the tilt: by the cosine, and by the slope of the GGX lobe.
        towards = survey.light.towards_light(points) * survey.flash[..., None, None, None]
        slant2 = towards.square().sum(2, keepdim=True)
        slope = towards * (1 - share + 4 * share * (1 - alpha**2) / (slant2 + alpha**2 + 1e-4))
        grey = flat.mean(2, keepdim=True)
        shade = local_contrast(torch.log(grey + SURVEY_DARK))
        shading_tilt = (shade * slope).mean(1) / (slope.square().sum(2, keepdim=True).mean(1) + _SHADING_RIDGE)
        stereo_tilt, glossier = _compare(shade, slope, share)
        bearing = slope * (slope.square().sum(2, keepdim=True) + 1).rsqrt()

        share, matte, photo = (weights * share).sum(1), matte[:, 0], (weights * flat).sum(1)
        relative = pattern / (photo.mean(1, keepdim=True) + matte)
        cues = [
            3 * share - 0.5,
            0.4 * torch.log((weights * shine).sum(1) / matte + 0.02),
            0.6 * gloss[:, :1],
            0.5 * gloss[:, 1:2],
            compress(relative.mean(1, keepdim=True)),
            compress(relative.amin(1, keepdim=True)) * share,
            (weights * (slant2 / (slant2 + alpha**2))).sum(1) * 2 - 1,
            compress(glossier),
            1.5 * bearing.mean(1),
            (compress(shade) * bearing).mean(1),
            compress(3 * shading_tilt),
            compress(2 * stereo_tilt),
        ]
    return Local(photo, color, pattern, gain, gloss, shading_tilt, stereo_tilt), channels_last(cues)


def to_material(
    output: Float[Tensor, "batch 9 h w"], normal: Float[Tensor, "batch 3 h w"], local: Local, exposure: Tensor
) -> Material:
    """An output of zero keeps the survey's gloss, and takes the whole pattern for colour."""
    gloss, shading, stereo, light, hue, rebuild, gain = output.split([3, 1, 1, 1, 1, 1, 1], dim=1)
    tilt = tilt_from_normal(normal) + 0.5 * shading * local.shading_tilt + 0.5 * stereo * local.stereo_tilt

    # A dielectric's glints are white. They do not change the coloured part of the pattern, so on a surface of one
    # hue that part gives the brightness under them.
    white = local.pattern.mean(1, keepdim=True)
    colored, base = local.pattern - white, local.color.detach()
    chroma = base - base.mean(1, keepdim=True)
    spread = chroma.square().sum(1, keepdim=True) + 0.02 * base.square().sum(1, keepdim=True) + 1e-6
    brightness = (colored * chroma).sum(1, keepdim=True) / spread
    color = (
        local.color
        + 1.5 * torch.sigmoid(2 * light + 0.7) * white
        + 1.5 * torch.sigmoid(2 * hue + 0.7) * colored
        + rebuild * brightness * base.mean(1, keepdim=True)
    )
    diffuse = albedo(color, base, local.gain + 0.5 * gain, exposure)
    return Material(normal_from_tilt(tilt), diffuse, *gloss_maps(local.gloss + gloss, local.photo))


def with_black(material: Material, output: Float[Tensor, "batch 1 h w"], local: Local) -> Material:
    """The darkest albedo is an output of its own: no factor lifts what the camera recorded as 0. Metals keep 0."""
    black = 0.01 * F.softplus(output) * local.gain.clamp_max(0).exp()
    return replace(material, diffuse=lift_black(material.diffuse, black))


def _compare(shade: Tensor, slope: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
    """Least squares over the photos, with a ridge: for the tilt, and for a change of the highlight's strength."""
    if is_single(shade):
        return torch.zeros_like(slope[:, 0]), torch.zeros_like(share[:, 0])
    shade, slope, share = (value - value.mean(1, keepdim=True) for value in (shade, slope, share))
    return torch.tanh(fit_tilt(shade, slope, _STEREO_RIDGE)), (shade * share).mean(1) / (
        share.square().mean(1) + _GLOSS_RIDGE
    )
