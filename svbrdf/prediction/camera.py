"""What a photo says about the camera that took it."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.pose import FILM_DIAGONAL
from svbrdf.color import luminance
from svbrdf.io.photos import Photo
from svbrdf.material.resampling import shrink
from svbrdf.render import surface_points

TRAINED_FIELDS_OF_VIEW = 20.0, 70.0
_THUMBNAIL = 24, 24


def field_of_view(photo: Photo) -> float | None:
    """Degrees across the longer side, from the EXIF focal length."""
    if not photo.focal_35mm:
        return None
    size = photo.pixels.shape[-2:]
    focal_pixels = photo.focal_35mm * math.hypot(*size) / FILM_DIAGONAL
    return math.degrees(2 * math.atan(max(size) / 2 / focal_pixels))


def flash_distance(degrees: float) -> float:
    """How far off a camera is whose view the surface fills, kept within what networks are trained on."""
    low, high = TRAINED_FIELDS_OF_VIEW
    return 1 / math.tan(math.radians(min(max(degrees, low), high)) / 2)


def seems_unlit(photo: Photo) -> bool:
    """Whether the photo seems to have been taken without a flash.

    A phone's torch is recorded as "no flash", so a clear fall-off outweighs the EXIF tag.
    """
    if photo.flash_fired:
        return False
    falloff, peak = _falloff(photo.pixels)
    return falloff < 0.25 if photo.flash_fired is False else falloff < 0.03 and peak < 2.5


def _falloff(pixels: Float[Tensor, "3 h w"]) -> tuple[float, float]:
    """How fast log brightness drops with the squared distance from its peak, and the brightest spot over the median.

    The standard capture of a matte surface drops at 0.19, and a camera twice as far off at 0.05.
    """
    brightness = luminance(shrink(pixels, _THUMBNAIL)).flatten().clamp_min(0) + 0.002
    x, y, _ = surface_points(_THUMBNAIL).flatten(1)
    basis = torch.stack([x * x + y * y, x, y, torch.ones_like(x)], dim=1)
    fit = torch.linalg.lstsq(basis, brightness.log()[:, None]).solution
    return -fit[0].item(), (brightness.max() / brightness.median()).item()
