"""The U-Nets' input: features computed from the photos and the estimated lighting."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.compiling import compilable
from svbrdf.models.network import Photos, Points, is_single, pool_photos
from svbrdf.models.shared.layers import CUE_DARK, channels_last, enlarge
from svbrdf.models.shared.light import LightEstimate
from svbrdf.models.shared.symmetry import SCALAR, VECTOR

JOINT = SCALAR * 6 + VECTOR * 4 + SCALAR * 2
PHOTO = SCALAR * 2 + VECTOR + SCALAR


@dataclass(frozen=True)
class Cues:
    joint: Float[Tensor, "batch 16 h w"]
    log_flat: Float[Tensor, "batch 3 h w"]
    """The photos with their shading divided out, averaged in logs."""
    flat: Float[Tensor, "batch 3 h w"]
    """The same, out of logs."""
    contrast: Float[Tensor, "batch 3 h w"]
    """`log_flat` less its local mean."""
    towards: Float[Tensor, "batch 2 h w"]
    """x and y of the mean direction to the light."""
    lean: Float[Tensor, "batch 2 h w"]
    """Local contrast times the direction to the light: what is brighter than its surroundings may face the light."""
    stereo: Float[Tensor, "batch 2 h w"]
    """The tilt that best explains how the photos differ, were the surface matte, kept within ±1. Zero for one photo."""
    clipped: Float[Tensor, "batch 1 h w"]
    """The share of the photos that are clipped."""


@compilable()
def read_cues(photos: Photos, points: Points, light: LightEstimate) -> tuple[Cues, Float[Tensor, "all 5 h w"]]:
    """The cues, which are means over the photos so that their order cannot matter, and a few for each photo."""
    log_shading, towards = light.log_shading(points), light.towards_light(points)
    log_flat = torch.log(photos * torch.exp(-log_shading) + CUE_DARK)
    contrast = local_contrast(log_flat)
    grey, grey_contrast = log_flat.mean(2, keepdim=True), contrast.mean(2, keepdim=True)

    shade, difference = compress(grey_contrast), grey - _mean(grey)[:, None]
    clipped = ((photos.amax(2, keepdim=True) - 0.9) * 10).clamp(0, 1)
    mean_flat, mean_contrast, mean_towards, mean_clipped = map(_mean, (log_flat, contrast, towards, clipped))
    lean = _mean(shade * towards) * 3
    if is_single(photos):
        stereo = torch.zeros_like(lean)
        tilts = [stereo, stereo]
    else:
        spread = towards - mean_towards[:, None]
        fitted = fit_tilt(grey_contrast, spread)
        tilts, stereo = [compress(fit_tilt(difference, spread) / 2), compress(fitted)], torch.tanh(fitted)

    # Colour goes in as brightness and two differences, which are small and would drown beside it.
    joint = [
        _mean(grey) * 0.8 + 1.5,
        chroma(mean_flat) * 1.5,
        compress(_mean(grey_contrast)),
        compress(chroma(mean_contrast) * 2),
        lean,
        *tilts,
        mean_towards * 3,
        _mean(log_shading - light.exposure[..., None, None, None]) + 0.3,
        mean_clipped,
    ]
    each = torch.cat([2 * difference, shade, 3 * towards, clipped], dim=2).flatten(0, 1)
    cues = Cues(
        channels_last(joint), mean_flat, mean_flat.exp(), mean_contrast, mean_towards, lean, stereo, mean_clipped
    )
    return cues, channels_last([each])


def direct_tilt(output: Sequence[Tensor], cues: Cues) -> Float[Tensor, "batch 2 h w"]:
    """A tilt, and gains on the two that the cues suggest. An output of zero is cautious photometric stereo."""
    tilt, lean, stereo = output
    return torch.addcmul(0.15 * torch.addcmul(tilt, lean, cues.lean), 0.3 + 0.5 * stereo, cues.stereo)


def local_contrast(image: Float[Tensor, "*batch c h w"]) -> Float[Tensor, "*batch c h w"]:
    return image - enlarge(F.avg_pool2d(image.flatten(0, -4), 8), 8).view(image.shape)


def compress(value: Tensor) -> Tensor:
    """Linear for faint contrast and like a square root for strong, so that both come out near 1."""
    return value * value.abs().mul_(3 / 16).add_(1 / 256).rsqrt_()


def _mean(images: Float[Tensor, "batch n c h w"]) -> Float[Tensor, "batch c h w"]:
    return pool_photos(images, "mean")


def chroma(log_rgb: Tensor) -> Tensor:
    red, green, blue = log_rgb.split(1, dim=1)
    return torch.cat([red - green, blue - green], dim=1)


def fit_tilt(
    shade: Float[Tensor, "batch n 1 h w"], towards: Float[Tensor, "batch n 2 h w"], ridge: float = 0.005
) -> Float[Tensor, "batch 2 h w"]:
    """Photometric stereo: least squares for shade = tilt · towards, where `ridge` keeps lights in a line solvable."""
    x, y = towards.split(1, dim=2)
    xx, xy, yy = (x * x).mean(1) + ridge, (x * y).mean(1), (y * y).mean(1) + ridge
    along_x, along_y = (shade * x).mean(1), (shade * y).mean(1)
    return torch.cat([yy * along_x - xy * along_y, xx * along_y - xy * along_x], dim=1) / (xx * yy - xy * xy)
