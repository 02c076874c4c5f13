"""The finest texture of a photo, which changes least when the light moves."""

import functools
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from svbrdf.capture.geometry import Array

SIDE = 640
"""The longer side at which photos are compared."""
Image = NDArray[Any]
"""One channel, as OpenCV takes it."""


class Texture:
    """What is compared of one photo, from its gamma-encoded grey levels."""

    def __init__(self, grey: Image) -> None:
        self.grey, self.log = grey, np.log(grey.astype(np.float32) + 13)
        self.fine = band(self.log, 0.6, 1.6)
        self.size: tuple[int, int] = grey.shape[0], grey.shape[1]
        self._keypoints: tuple[Array, Image] | None = None

    @property
    def contrast(self) -> float:
        """Of the finest detail, as a share of the brightness."""
        return float((self.log - cv2.GaussianBlur(self.log, (0, 0), 1.6)).std())

    @functools.cached_property
    def half(self) -> Image:
        return band(cv2.pyrDown(self.log), 0.4, 1.6)

    def keypoints(self) -> tuple[Array, Image]:
        """Found once. Before Python 3.12, a `cached_property` would let only one thread search at a time."""
        if self._keypoints is None:
            levels = np.clip(128 + 45 * band(self.log, 0.6, 10), 0, 255).astype(np.uint8)
            found, descriptors = cv2.SIFT.create(2000).detectAndCompute(levels, None)
            self._keypoints = np.array([point.pt for point in found]), descriptors
        return self._keypoints


def detail_between(image: Image, finest: float, broadest: float) -> Image:
    """The difference of two Gaussian blurs."""
    return cv2.GaussianBlur(image, (0, 0), finest) - cv2.GaussianBlur(image, (0, 0), broadest)


def band(image: Image, finest: float, broadest: float) -> Image:
    """The detail between two Gaussians, with about the same contrast everywhere."""
    detail = detail_between(image, finest, broadest)
    contrast = np.sqrt(cv2.blur(detail * detail, (31, 31)).clip(0))
    return np.clip(detail / (contrast + 0.3 * contrast.mean() + 1e-4), -2.5, 2.5).astype(np.float32)
