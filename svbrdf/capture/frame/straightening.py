"""Resampling a perspective photo onto the surface's own pixel grid."""

import math

import cv2
import numpy as np
import torch
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

from svbrdf.capture.geometry import SQUARE, Array, to_surface, transform, translation
from svbrdf.material.resampling import Size

SAMPLES_AT_ONCE = 2**19
MAX_SUPERSAMPLING = 32


def rectify_photo(
    photo: Float[Tensor, "c H W"], homography: Array, size: Size, *, sharp: bool = False
) -> Float[Tensor, "c h w"]:
    """The surface at (height, width), each pixel the mean of the linear photo over its footprint.

    `homography` takes surface units to the photo's pixels. `sharp` keeps more of the finest detail, and may overshoot.
    """
    height, width = size
    from_pixels = homography @ to_surface(size)
    # Enough samples that none skips a pixel of the photo, at the corner where it is densest.
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5
    footprint = transform(from_pixels, corners[:, None] + np.eye(2)) - transform(from_pixels, corners)[:, None]
    samples = math.ceil(np.linalg.norm(footprint, axis=-1).max() - (0.5 if sharp else 1e-6))
    samples = min(max(samples, 1), MAX_SUPERSAMPLING)

    result = np.empty((len(photo), height, width), np.float32)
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
                flags=(cv2.INTER_CUBIC if sharp and samples == 1 else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
            cv2.resize(dense, (width, rows), target[top : top + rows], interpolation=cv2.INTER_AREA)
    return torch.from_numpy(result)


def needed_part(homography: Array, photo_size: Size, size: Size) -> tuple[tuple[slice, slice], Array]:
    """The rows and columns of a photo that `rectify_photo` reads, and the homography to those."""
    outline = transform(homography, SQUARE * size[::-1] / max(size))
    first = (outline.min(0) - 4).clip(0, np.array(photo_size[::-1]) - 1).astype(int)
    (left, top), (right, bottom) = first, (outline.max(0) + 5).clip(first + 1, photo_size[::-1]).astype(int)
    return (slice(top, bottom), slice(left, right)), translation(-first) @ homography


def shown_part(homography: Array, photo_size: Size, size: Size) -> NDArray[np.bool_]:
    """Which pixels of `rectify_photo` lie within the photo."""
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return (
        cv2.warpPerspective(np.ones(photo_size, np.uint8), homography @ to_surface(size), size[::-1], flags=flags) > 0
    )
