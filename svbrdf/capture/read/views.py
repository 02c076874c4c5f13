"""A first look at each photo of a set: all that placing it needs, and small enough to keep for a hundred."""

import functools
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

from svbrdf.capture.geometry import Array, rescaling
from svbrdf.capture.read.texture import SIDE, Texture
from svbrdf.color import linear_to_srgb
from svbrdf.io.photos import Photo
from svbrdf.material import centre_window, fit_size
from svbrdf.material.resampling import Size, resize

GREY_SIDE, THUMBNAIL_SIDE, CENTRE_SIDE = 1600, 256, 384


@dataclass(frozen=True, eq=False)
class View:
    path: Path
    size: Size
    grey: NDArray[np.uint8]
    """The whole photo, at no more than `GREY_SIDE`."""
    centre: NDArray[np.uint8] | None = None
    """The middle of the photo, pixel for pixel."""
    thumbnail: Float[Tensor, "3 h w"] | None = None
    """Linear."""
    focal: float | None = None
    flash_fired: bool | None = None
    frame: int | None = None
    """Its number, where `path` is a video."""
    orientation: int = 1

    @staticmethod
    def of(photo: Photo) -> "View":
        size = photo.pixels.shape[1], photo.pixels.shape[2]
        small = resize(photo.pixels, fit_size(size, min(GREY_SIDE, max(size))))
        thumbnail = resize(small, fit_size(size, min(THUMBNAIL_SIDE, max(size)))).clamp(0, 1)
        centre = grey_levels(photo.pixels[centre_window(size, CENTRE_SIDE)])
        tags = photo.focal_35mm, photo.flash_fired
        return View(photo.path, size, grey_levels(small), centre, thumbnail, *tags, orientation=photo.orientation)

    @property
    def name(self) -> str:
        return self.path.name if self.frame is None else f"frame {self.frame}"

    @functools.cached_property
    def texture(self) -> Texture:
        rows, columns = fit_size(self.size, min(SIDE, max(self.size)))
        return Texture(cv2.resize(self.grey, (columns, rows), interpolation=cv2.INTER_AREA))

    @property
    def to_texture(self) -> Array:
        """From the photo's pixels to those of `texture`."""
        return rescaling(self.size, fit_size(self.size, min(SIDE, max(self.size))))


def thumbnails(views: list[View]) -> Float[Tensor, "n 3 h w"]:
    """Of photos of one size."""
    return torch.stack([view.thumbnail for view in views if view.thumbnail is not None])


def grey_levels(photo: Float[Tensor, "3 h w"]) -> np.ndarray:
    """The linear photo as 8-bit sRGB grey, exposed so that the paper is near white however dim the shot."""
    grey = photo.mean(0)
    stride = max(1, max(grey.shape) // 256)
    white = grey[::stride, ::stride].quantile(0.99).clamp_min(1e-6)
    return (linear_to_srgb((grey / white).clamp(0, 1)) * 255).round().byte().numpy()
