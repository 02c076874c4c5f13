"""Maps at a large photo's own size, from those of a smaller copy: a guided filter (He and Sun 2015).

Around each place, a line is fitted from the copy's finest detail to each map's. The same line then takes the detail
that only the large photo has to the map's. So shading stays relief, and a printed pattern stays colour.
"""

import math
from dataclasses import replace

import cv2
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material, unit
from svbrdf.material.maps import row_bands
from svbrdf.material.resampling import Size
from svbrdf.models.lamps import solve_lambert
from svbrdf.models.shared.layers import box_mean
from svbrdf.render.sensor import binomial_blur

LARGEST_PASS, _REDUCED_PASS = 2048 * 2048, 2000 * 1500
"""Pixels. A camera's mosaic has one pixel of each colour in 2 × 2, so past the first the network maps the second."""
_BLOCK, _BLOCKS = 4, 3
"""A line is fitted over this many blocks across, of this many pixels."""
_RIDGE = (0.5 / 255) ** 2
"""Contrast below the rounding of an 8-bit photo tells nothing."""
_FAINT = 0.004
"""An albedo whose shading is mostly noise."""


def pass_size(size: Size) -> Size:
    """The size at which the network maps a photo: its own up to `LARGEST_PASS`, and never under half of it."""
    pixels = math.prod(size)
    scale = 1 if pixels <= LARGEST_PASS else max(0.5, math.sqrt(_REDUCED_PASS / pixels))
    return math.ceil(size[0] * scale), math.ceil(size[1] * scale)


def reduced(photos: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "n 3 h2 w2"]:
    """A box filter would leave a moiré in a weave at such a small ratio."""
    size = pass_size((photos.shape[-2], photos.shape[-1]))
    return F.interpolate(photos, size, mode="bicubic", antialias=True).clamp_(0, 1)


def enlarged_under_lamps(
    material: Material,
    small: Float[Tensor, "n 3 h w"],
    large: Float[Tensor, "n 3 h2 w2"],
    lights: Float[Tensor, "n 3"],
    gains: Float[Tensor, " n"],
) -> Material:
    """The colour follows the photos' mean, and the normals follow those of Lambert's law."""
    to_light, gains = F.normalize(lights, dim=1)[None, ..., None, None], gains.view(1, -1, 1, 1, 1)

    def guides(photos: Tensor) -> tuple[Tensor, Tensor]:
        mean, lean = torch.empty(3, *photos.shape[2:]), torch.empty(2, *photos.shape[2:])
        for rows in row_bands(photos.shape[2:], 2**15):
            band = photos[:, :, rows].float()
            scaled = solve_lambert(band.mean(1, keepdim=True) / gains, to_light, torch.ones_like(gains))[0, 0]
            mean[:, rows] = band.mean(0)
            lean[:, rows] = scaled[:2] * ((scaled * scaled).sum(0) + _FAINT**2).rsqrt()
        return mean, lean

    (small_mean, small_lean), (large_mean, large_lean) = guides(small), guides(large)
    return enlarged(material, small_mean, large_mean, (small_lean, large_lean))


def enlarged(
    material: Material,
    small: Float[Tensor, "3 h w"],
    large: Float[Tensor, "3 h2 w2"],
    leans: tuple[Float[Tensor, "2 h w"], Float[Tensor, "2 h2 w2"]] | None = None,
) -> Material:
    """`material` is that of the linear photo `small`, which is `large` shrunk.

    `leans` are a rough x and y of the normals at both sizes, which then guide those in the photo's place.
    """
    scratch, detail = torch.empty(2, *large.shape[1:])

    def grow(image: Tensor, guide: Tensor, new_detail: Tensor, out: Tensor) -> None:
        slopes = _around(_finest(image) * guide) / (_around(guide * guide) + _RIDGE)
        for plane, slope, target in zip(image, slopes, out, strict=True):
            _spread(plane, target).addcmul_(_spread(slope, scratch), new_detail)

    result = replace(material, extras={}).map(lambda image: torch.empty(len(image), *large.shape[1:]))
    grey_detail, small = torch.zeros_like(scratch), small.sqrt()
    # Roots are about as even in their noise as the photo's own encoding.
    for color, copy, plane, out in zip(material.diffuse, small, large, result.diffuse, strict=True):
        torch.sqrt(plane, out=detail).sub_(_spread(copy, scratch))
        grow(color.sqrt()[None], _finest(copy[None]), detail, out[None])
        grey_detail.add_(detail, alpha=1 / 3)
    guide = _finest(small.mean(0, keepdim=True))
    for name in ("roughness", "specular") if leans else ("normal", "roughness", "specular"):
        grow(getattr(material, name), guide, grey_detail, getattr(result, name))
    if leans:
        for own, copy, plane, out in zip(material.normal, *leans, result.normal, strict=False):
            grow(own[None], _finest(copy[None]), torch.sub(plane, _spread(copy, scratch), out=detail), out[None])
    for rows in row_bands(result.size):
        if leans:
            result.normal[2, rows] = (1 - result.normal[:2, rows].square().sum(0)).clamp_min_(0.01).sqrt_()
        result.normal[:, rows] = unit(result.normal[:, rows])
    result.diffuse.clamp_(0, 1).square_()
    result.roughness.clamp_(0, 1)
    result.specular.clamp_(0, 1)
    return result


def _spread(plane: Float[Tensor, "h w"], out: Float[Tensor, "h2 w2"]) -> Tensor:
    """Bilinear, into `out`. OpenCV is several times as fast at this as PyTorch."""
    cv2.resize(plane.numpy(), (out.shape[1], out.shape[0]), out.numpy())
    return out


def _finest(image: Tensor) -> Tensor:
    return image - binomial_blur(image)


def _around(image: Float[Tensor, "c h w"]) -> Float[Tensor, "c h4 w4"]:
    return box_mean(F.avg_pool2d(image[None], _BLOCK, ceil_mode=True), _BLOCKS)[0]
