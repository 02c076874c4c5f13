"""A first look at each photo of a set: all that placing it needs, and small enough to keep for a hundred."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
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
from svbrdf.io.photos import Photo, read_photo
from svbrdf.io.videos import read_frames
from svbrdf.material import centre_window, size_within
from svbrdf.material.resampling import Size, resize

GREY_SIDE, THUMBNAIL_SIDE, CENTRE_SIDE = 1600, 256, 384


@dataclass(frozen=True, eq=False)
class View:
    path: Path
    name: str
    size: Size
    grey: NDArray[np.uint8]
    """The whole photo, at no more than `GREY_SIDE`."""
    small: Float[Tensor, "3 h w"] = field(default_factory=lambda: torch.empty(0))
    """Linear and in half precision, at the size of `texture`. Empty, as `centre` is, for a frame that is tracked."""
    centre: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))
    """The middle of the photo, pixel for pixel."""
    focal: float | None = None
    flash_fired: bool | None = None
    frame: int | None = None
    """Its number, where `path` is a video."""
    orientation: int = 1

    @staticmethod
    def of(photo: Photo, name: str = "") -> "View":
        size = photo.pixels.shape[1], photo.pixels.shape[2]
        reduced = resize(photo.pixels, size_within(size, GREY_SIDE))
        small = resize(reduced, size_within(size, SIDE)).clamp(0, 1).half()
        looks = grey_levels(reduced), small, grey_levels(photo.pixels[centre_window(size, CENTRE_SIDE)])
        return View(photo.path, name, size, *looks, photo.focal_35mm, photo.flash_fired, None, photo.orientation)

    @functools.cached_property
    def texture(self) -> Texture:
        return Texture(cv2.resize(self.grey, size_within(self.size, SIDE)[::-1], interpolation=cv2.INTER_AREA))

    @property
    def to_texture(self) -> Array:
        """From the photo's pixels to those of `texture` and `small`."""
        return rescaling(self.size, size_within(self.size, SIDE))


def thumbnails(views: list[View]) -> Float[Tensor, "n 3 h w"]:
    """Of photos of one size."""
    return torch.stack([resize(view.small.float(), size_within(view.size, THUMBNAIL_SIDE)) for view in views])


def read_again(views: list[View], encoding: Encoding | None) -> Iterator[Float[Tensor, "3 h w"]]:
    """At their whole size, one at a time."""
    return (read().pixels for read in readers(views, encoding))


def readers(views: list[View], encoding: Encoding | None) -> Iterator[Callable[[], Photo]]:
    """For each view, a call that gives its whole photo on any thread."""
    if views[0].frame is None:
        return (functools.partial(read_photo, view.path, encoding, view.orientation) for view in views)
    wanted = {view.frame for view in views}
    frames = itertools.islice((frame for frame in read_frames(views[0].path) if frame.index in wanted), len(wanted))
    return (functools.partial(frame.photo, encoding) for frame in frames)


def grey_levels(photo: Float[Tensor, "3 h w"]) -> np.ndarray:
    """The linear photo as 8-bit sRGB grey, exposed so that the paper is near white however dim the shot."""
    grey = photo.mean(0)
    stride = max(1, max(grey.shape) // 256)
    white = grey[::stride, ::stride].quantile(0.99).clamp_min(1e-6)
    return (linear_to_srgb((grey / white).clamp(0, 1)) * 255).round().byte().numpy()
