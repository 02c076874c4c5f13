"""Maps at a large photo's own size, from those of a smaller copy: a guided filter (He and Sun 2015).

Around each place, a line is fitted from the copy's finest detail to each map's. The same line then takes the detail
that only the large photo has to the map's. So shading stays relief, and a printed pattern stays colour.
"""

import math

import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material, unit
from svbrdf.material.resampling import Size, spread
from svbrdf.models.layers import box_mean
from svbrdf.render.sensor import binomial_blur

LARGEST_PASS = 2048 * 2048
"""Pixels. A camera's mosaic has one pixel of each colour in 2 × 2, so past this the network maps fewer of them."""
_BLOCK, _BLOCKS = 4, 3
"""A line is fitted over this many blocks across, of this many pixels."""
_RIDGE = (0.5 / 255) ** 2
"""Contrast below the rounding of an 8-bit photo tells nothing."""


def pass_size(size: Size) -> Size:
    """The size at which the network maps a photo: its own up to `LARGEST_PASS`, and never under half of it."""
    scale = min(1, max(0.5, math.sqrt(LARGEST_PASS / math.prod(size))))
    return math.ceil(size[0] * scale), math.ceil(size[1] * scale)


def reduced(photos: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "n 3 h2 w2"]:
    """A box filter would leave a moiré in a weave at such a small ratio."""
    size = pass_size((photos.shape[-2], photos.shape[-1]))
    return F.interpolate(photos, size, mode="bicubic", antialias=True).clamp_(0, 1)


def enlarged(material: Material, small: Float[Tensor, "3 h w"], large: Float[Tensor, "3 h2 w2"]) -> Material:
    """`material` is that of the linear photo `small`, which is `large` shrunk."""
    size = large.shape[-2], large.shape[-1]

    def grown(image: Tensor, copy: Tensor, new_detail: Tensor) -> Tensor:
        guide, result = _finest(copy), spread(image, size)
        slopes = _around(_finest(image) * guide) / (_around(guide * guide) + _RIDGE)
        for plane, slope, detail in zip(result, slopes, new_detail.expand_as(result), strict=True):
            plane.addcmul_(spread(slope[None], size)[0], detail)
        return result

    # Roots are about as even in their noise as the photo's own encoding.
    small = small.sqrt()
    detail = large.sqrt()
    for plane, copy in zip(detail, small, strict=True):
        plane.sub_(spread(copy[None], size)[0])
    diffuse = grown(material.diffuse.sqrt(), small, detail).clamp_(0, 1).square_()
    small, detail = small.mean(0, keepdim=True), detail.mean(0, keepdim=True)
    normal = unit(grown(material.normal, small, detail))
    return Material(normal, diffuse, *(grown(image, small, detail).clamp_(0, 1) for image in material.maps[2:]))


def _finest(image: Tensor) -> Tensor:
    return image - binomial_blur(image)


def _around(image: Float[Tensor, "c h w"]) -> Float[Tensor, "c h4 w4"]:
    rows, columns = (math.ceil(side / _BLOCK) for side in image.shape[-2:])
    return box_mean(F.adaptive_avg_pool2d(image[None], (rows, columns)), _BLOCKS)[0]
