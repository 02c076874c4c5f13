"""Resampling a perspective photo onto the surface's own pixel grid."""

import math

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.markers import SQUARE, Array, transform
from svbrdf.color import linear_to_srgb

SAMPLES_AT_ONCE = 2**22
MAX_SUPERSAMPLING = 32


def grey_levels(photo: Float[Tensor, "3 h w"]) -> np.ndarray:
    """The linear photo as 8-bit sRGB grey, exposed so that the paper is near white however dim the shot."""
    grey = photo.mean(0)
    stride = max(1, max(grey.shape) // 256)
    white = grey[::stride, ::stride].quantile(0.99).clamp_min(1e-6)
    return (linear_to_srgb((grey / white).clamp(0, 1)) * 255).round().byte().numpy()


def side_lengths(homography: Array, corners: Array = SQUARE) -> Array:
    """How many of the photo's pixels each side of the rectangle spans: top, right, bottom, left."""
    pixels = transform(homography, corners)
    return np.linalg.norm(np.roll(pixels, -1, axis=0) - pixels, axis=-1)


def rectify_photo(photo: Float[Tensor, "3 H W"], homography: Array, size: tuple[int, int]) -> Float[Tensor, "3 h w"]:
    """The surface at (height, width), each pixel the mean of the linear photo over its footprint.

    `homography` takes surface units to the photo's pixels.
    """
    height, width = size
    pitch = 2 / max(size)
    from_pixels = homography @ [
        [pitch, 0, -pitch * (width - 1) / 2],
        [0, -pitch, pitch * (height - 1) / 2],
        [0, 0, 1],
    ]
    # Enough samples that none skips a pixel of the photo, at the corner where it is densest.
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5
    footprint = transform(from_pixels, corners[:, None] + np.eye(2)) - transform(from_pixels, corners)[:, None]
    samples = min(MAX_SUPERSAMPLING, math.ceil(np.linalg.norm(footprint, axis=-1).max() - 1e-6))

    result = np.empty((3, height, width), np.float32)
    planes = photo.float().contiguous().numpy()
    band, first = max(1, SAMPLES_AT_ONCE // (width * samples**2)), (1 / samples - 1) / 2
    for top in range(0, height, band):
        rows = min(band, height - top)
        from_samples = from_pixels @ [[1 / samples, 0, first], [0, 1 / samples, first + top], [0, 0, 1]]
        for source, target in zip(planes, result, strict=True):
            dense = cv2.warpPerspective(
                source,
                from_samples,
                (width * samples, rows * samples),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
            target[top : top + rows] = cv2.resize(dense, (width, rows), interpolation=cv2.INTER_AREA)
    return torch.from_numpy(result)
