"""What physics says of a set of photos, as the compact network's input, and its output as a correction to that."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import DIELECTRIC_SPECULAR, Material, normal_from_tilt
from svbrdf.models.layers import channels_last, enlarge, to_grid
from svbrdf.models.lighting import LightEstimate
from svbrdf.models.network import Photos, Points

JOINT_CHANNELS = 16
PHOTO_CHANNELS = 5
OUTPUT_CHANNELS = 14
_DARK = 0.005
"""Added before a logarithm: darker than any real surface."""


@dataclass(frozen=True)
class Cues:
    joint: Float[Tensor, "batch 16 h w"]
    log_flat: Float[Tensor, "batch 3 h w"]
    """The photos with their shading divided out, averaged in logs."""
    lean: Float[Tensor, "batch 2 h w"]
    """Local contrast times the direction to the light: what is brighter than its surroundings may face the light."""
    stereo: Float[Tensor, "batch 2 h w"]
    """The tilt that best explains how the photos differ, were the surface matte. Zero for one photo."""
    clipped: Float[Tensor, "batch 1 h w"]
    """The share of the photos that are clipped."""


def read_cues(photos: Photos, points: Points, light: LightEstimate) -> tuple[Cues, Float[Tensor, "all 5 h w"]]:
    """The cues, which are means over the photos so that their order cannot matter, and a few for each photo."""
    log_shading, towards = light.log_shading(points), light.towards_light(points)
    log_flat = torch.log(photos * torch.exp(-log_shading) + _DARK)
    contrast = local_contrast(log_flat)
    grey, grey_contrast = log_flat.mean(2, keepdim=True), contrast.mean(2, keepdim=True)

    mean_flat, mean_towards = log_flat.mean(1), towards.mean(1)
    lean = (compress(grey_contrast) * towards).mean(1) * 3
    difference = grey - grey.mean(1, keepdim=True)
    spread = towards - mean_towards[:, None]
    broad, stereo = _fit_tilt(difference, spread), _fit_tilt(grey_contrast, spread)
    clipped = ((photos.amax(2, keepdim=True) - 0.9) * 10).clamp(0, 1)
    falloff = (log_shading - light.exposure[..., None, None, None]).mean(1)

    # Colour goes in as brightness and two differences, which are small and would drown beside it.
    mean_contrast = contrast.mean(1)
    joint = [
        grey.mean(1) * 0.8 + 1.5,
        _chroma(mean_flat) * 1.5,
        compress(grey_contrast.mean(1)),
        compress(_chroma(mean_contrast) * 2),
        lean,
        compress(broad / 2),
        compress(stereo),
        mean_towards * 3,
        falloff + 0.3,
        clipped.mean(1),
    ]
    each = torch.cat([2 * difference, compress(grey_contrast), 3 * towards, clipped], dim=2).flatten(0, 1)
    return Cues(channels_last(joint), mean_flat, lean, stereo, clipped.mean(1)), channels_last([each])


def to_material(
    output: Float[Tensor, "batch 14 h w"],
    cues: Cues,
    log_typical: Float[Tensor, "batch 3 1 1"],
    relief: Float[Tensor, "batch 2 h w"] | float,
) -> tuple[Material, Float[Tensor, "batch 1 h w"]]:
    """The maps, and how far each pixel's colour was filled in. An output of zero is nearly the flat baseline.

    `log_typical` is the surface's colour away from highlights, and `relief` a tilt to add.
    """
    tilt, lean, stereo, highlight, fill, albedo, roughness, specular, tint = output.split(
        [2, 1, 1, 1, 1, 3, 1, 3, 1], 1
    )
    stereo = 0.5 * (0.6 + stereo) * torch.tanh(cues.stereo)
    normal = normal_from_tilt(0.15 * (tilt + lean * cues.lean) + stereo + relief)

    # A dielectric's highlight is white and adds to the colour below it, so it is subtracted; the floor is soft.
    flat = cues.log_flat.exp()
    kept = flat - _DARK - 0.3 * highlight * flat.mean(1, keepdim=True)
    kept = (kept + torch.sqrt(kept * kept + (0.1 * flat) ** 2)) / 2
    # Where a highlight hides the colour altogether, the typical one stands in.
    fill = torch.sigmoid(2 * fill + 5 * cues.clipped - 3)
    log_diffuse = torch.lerp(kept.log(), log_typical, fill) + 0.5 * albedo + albedo.mean(1, keepdim=True)
    diffuse = log_diffuse.clamp_max(2).exp()
    # Saturates towards 1 without a kink, so that too bright a guess still has a gradient.
    diffuse = diffuse * (1 + diffuse.square().square().square()).sqrt().sqrt().rsqrt()

    hue = torch.lerp(cues.log_flat, log_typical, fill)
    hue = hue - hue.mean(1, keepdim=True)
    odds = math.log(DIELECTRIC_SPECULAR / (1 - DIELECTRIC_SPECULAR))
    specular = torch.sigmoid(odds + 0.5 * specular + specular.mean(1, keepdim=True) + tint * hue)
    return Material(normal, diffuse, torch.sigmoid(0.4 + roughness), specular), fill


def fill_correction(
    diffuse: Float[Tensor, "batch 3 h w"], fill: Float[Tensor, "batch 1 h w"]
) -> Float[Tensor, "batch 3 1 1"]:
    """The log gain that brings the filled-in colour to that of the ring around it.

    The typical colour still has the gloss's white veil on it, so by itself the fill comes out too grey.
    """
    coarse = to_grid(fill, 16)
    for _ in range(2):
        coarse = F.avg_pool2d(coarse, 5, 1, 2)
    ring = F.interpolate(coarse, fill.shape[-2:], mode="bilinear") * (1 - fill) ** 4

    def mean(weight: Tensor) -> Tensor:
        weight = weight + 1e-8
        return (diffuse * weight).sum((2, 3), keepdim=True) / weight.sum((2, 3), keepdim=True)

    return torch.log((mean(ring) + 1e-3) / (mean(fill**3) + 1e-3)).clamp(-1.5, 1.5)


def local_contrast(image: Float[Tensor, "*batch c h w"]) -> Float[Tensor, "*batch c h w"]:
    return image - enlarge(F.avg_pool2d(image.flatten(0, -4), 8), 8).view(image.shape)


def compress(value: Tensor) -> Tensor:
    """Linear for faint contrast and like a square root for strong, so that both come out near 1."""
    return 16 * value * (1 + 48 * value.abs()).rsqrt()


def _chroma(log_rgb: Tensor) -> Tensor:
    red, green, blue = log_rgb.split(1, dim=1)
    return torch.cat([red - green, blue - green], dim=1)


def _fit_tilt(
    shade: Float[Tensor, "batch n 1 h w"], towards: Float[Tensor, "batch n 2 h w"]
) -> Float[Tensor, "batch 2 h w"]:
    """Photometric stereo: least squares for shade = tilt · towards, with a ridge for lights in a line."""
    x, y = towards.split(1, dim=2)
    xx, xy, yy = (x * x).mean(1) + 0.005, (x * y).mean(1), (y * y).mean(1) + 0.005
    along_x, along_y = (shade * x).mean(1), (shade * y).mean(1)
    return torch.cat([yy * along_x - xy * along_y, xx * along_y - xy * along_x], dim=1) / (xx * yy - xy * xy)
