"""A first look at each photo of a set: all that placing it needs, and small enough to keep for a hundred."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

from svbrdf.capture.geometry import Array, rescaling
from svbrdf.capture.read.texture import SIDE, Texture
from svbrdf.color import Encoding, linear_to_srgb
from svbrdf.io.images.headers import Header
from svbrdf.io.images.rasters import Raster
from svbrdf.material import centre_window, size_within
from svbrdf.material.resampling import Size, resize

GREY_SIDE, THUMBNAIL_SIDE, CENTRE_SIDE = 1600, 256, 384
_UNSEEN = torch.empty(0)


@dataclass(eq=False)
class View:
    path: Path
    name: str
    size: Size
    texture: Texture
    read: Callable[[], Raster]
    """Gives the whole photo, on any thread. It may hold it in memory, so it is deleted once the photo is framed."""
    encoding: Encoding | None = None
    small: Float[Tensor, "3 h w"] = _UNSEEN
    """Linear and in half precision, at the size of `texture`. Empty, as `centre` is, for a frame that is tracked."""
    centre: Float[Tensor, "3 h w"] = _UNSEEN
    """The middle of the photo, pixel for pixel."""
    focal: float | None = None
    flash_fired: bool | None = None
    orientation: int = 1
    """What made it upright, as in EXIF."""

    @staticmethod
    def of(path: Path, name: str, raster: Raster, read: Callable[[], Raster], encoding: Encoding | None) -> "View":
        small, header = _shrunk(raster, SIDE, encoding), raster.header
        centre = raster[centre_window(raster.size, CENTRE_SIDE)[1:]].color(encoding).clamp(0, 1).half()
        looks = Texture(grey_levels(small)), read, encoding, small.clamp(0, 1).half(), centre
        return View(path, name, raster.size, *looks, header.focal_35mm, header.flash_fired, header.applied_orientation)

    @staticmethod
    def in_memory(path: Path, photo: Float[Tensor, "3 h w"]) -> "View":
        raster = Raster(photo.permute(1, 2, 0).numpy(), Header(format="memory", stored_size=(0, 0)))
        return View.of(path, path.name, raster, lambda: raster, None)

    def within(self, side: int) -> Float[Tensor, "3 h w"]:
        """Linear, with a longer side of at most `side`."""
        return _shrunk(self.read(), side, self.encoding)

    @cached_property
    def grey(self) -> NDArray[np.uint8]:
        return grey_levels(self.within(GREY_SIDE))

    @property
    def to_texture(self) -> Array:
        """From the photo's pixels to those of `texture` and `small`."""
        return rescaling(self.size, self.texture.size)


def _shrunk(raster: Raster, side: int, encoding: Encoding | None) -> Float[Tensor, "3 h w"]:
    """Only good for a look: it halves the stored levels while it can, which is far quicker than making them linear."""
    size, values = size_within(raster.size, side), raster.values
    while len(values) >= 2 * size[0] and values.dtype.kind == "u" and values.shape[0] % 2 == values.shape[1] % 2 == 0:
        values = np.atleast_3d(cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return resize(replace(raster, values=values).color(encoding), size)


def thumbnails(views: list[View]) -> Float[Tensor, "n 3 h w"]:
    """Of photos of one size."""
    return torch.stack([resize(view.small.float(), size_within(view.size, THUMBNAIL_SIDE)) for view in views])


def grey_levels(photo: Float[Tensor, "3 h w"]) -> np.ndarray:
    """The linear photo as 8-bit sRGB grey, exposed so that the paper is near white however dim the shot."""
    grey = photo.mean(0)
    stride = max(1, max(grey.shape) // 128)
    white = max(float(np.quantile(grey[::stride, ::stride].numpy(), 0.99)), 1e-6)
    return (linear_to_srgb((grey / white).clamp(0, 1)) * 255).round().byte().numpy()
