"""Maps at a large photo's own size, from those of a smaller copy: a guided filter (He and Sun 2015).

Around each place, a line is fitted from the copy's finest detail to each map's. The same line then takes the detail
that only the large photo has to the map's. So shading stays relief, and a printed pattern stays colour.
"""

import math
from dataclasses import replace
from functools import partial

import cv2
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material, unit
from svbrdf.material.maps import for_bands
from svbrdf.material.resampling import Size, resize, spread
from svbrdf.models.shared.layers import box_mean
from svbrdf.threads import in_threads

Plane = Float[Tensor, "rows columns"]

LARGEST_PASS, _REDUCED_PASS = 2048 * 2048, 2000 * 1500
"""Pixels. A camera's mosaic has one pixel of each colour in 2 × 2, so past the first the network maps the second."""
_BLOCK, _BLOCKS = 4, 3
"""A line is fitted over this many blocks across, of this many pixels."""
_RIDGE = (0.5 / 255) ** 2
"""Contrast below the rounding of an 8-bit photo tells nothing."""


def pass_size(size: Size) -> Size:
    """The size at which the network maps a photo: its own up to `LARGEST_PASS`, and never under half of it."""
    pixels = math.prod(size)
    scale = 1 if pixels <= LARGEST_PASS else max(0.5, math.sqrt(_REDUCED_PASS / pixels))
    return math.ceil(size[0] * scale), math.ceil(size[1] * scale)


def reduced(photos: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "n 3 h2 w2"]:
    """A box filter would leave a moiré in a weave at such a small ratio."""
    size = pass_size((photos.shape[-2], photos.shape[-1]))
    shrink = partial(F.interpolate, size=size, mode="bicubic", antialias=True)
    return torch.cat(list(in_threads(shrink, photos.split(1, dim=1))), dim=1).clamp_(0, 1)


def enlarged(material: Material, small: Float[Tensor, "3 h w"], large: Float[Tensor, "3 h2 w2"]) -> Material:
    """`material` is that of the linear photo `small`, which is `large` shrunk."""
    size, small = (large.shape[1], large.shape[2]), small.sqrt()
    result = replace(material, extras={}).map(lambda image: torch.empty(len(image), *size))

    def grow(plane: Plane, guide: Plane, new_detail: Plane, out: Plane) -> None:
        slope = _around(_finest(plane).mul_(guide)) / (_around(guide * guide) + _RIDGE)
        cv2.resize(plane.numpy(), size[::-1], out.numpy())
        out.addcmul_(spread(slope, size), new_detail)

    def grow_color(channel: int) -> None:
        """Roots are about as even in their noise as the photo's own encoding. The normals' planes hold the detail."""
        detail = torch.sqrt(large[channel], out=result.normal[channel]).sub_(spread(small[channel], size))
        grow(material.diffuse[channel].sqrt(), _finest(small[channel]), detail, result.diffuse[channel])

    list(in_threads(grow_color, range(3)))
    guide, grey_detail = _finest(small.mean(0)), result.normal.mean(0)
    names = ("normal", "roughness", "specular")
    planes = [pair for name in names for pair in zip(getattr(material, name), getattr(result, name), strict=True)]
    list(in_threads(lambda pair: grow(pair[0], guide, grey_detail, pair[1]), planes))

    def keep_in_range(rows: slice) -> None:
        normal, diffuse, roughness, specular = result[:, rows].maps
        normal.copy_(unit(normal))
        diffuse.clamp_(0, 1).square_()
        roughness.clamp_(0, 1)
        specular.clamp_(0, 1)

    for_bands(keep_in_range, size)
    return result


def _finest(plane: Plane) -> Plane:
    return plane - torch.from_numpy(cv2.GaussianBlur(plane.numpy(), (3, 3), 0, borderType=cv2.BORDER_REPLICATE))


def _around(plane: Plane) -> Float[Tensor, "h4 w4"]:
    blocks = resize(plane, (-(-plane.shape[0] // _BLOCK), -(-plane.shape[1] // _BLOCK)))
    return box_mean(blocks[None, None], _BLOCKS)[0, 0]
