"""Showing a material through a change of perspective, with its slopes turned and stretched to match."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from jaxtyping import Float

from svbrdf.errors import Option, UserError
from svbrdf.material.maps import Material, normal_from_tilt, row_bands, tilt_from_normal
from svbrdf.material.resampling import Size

Quad = Float[np.ndarray, "4 2"]
"""The x and y of four corners in pixels, from the top left and clockwise. An image spans 0 to its width and height."""


def rectangle(left: float, top: float, right: float, bottom: float) -> Quad:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)


def sides(quad: Quad) -> Float[np.ndarray, "2 2"]:
    """The mean step across the quad, and the mean step down it."""
    return np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]]) @ quad / 2


def warped(material: Material, quad: Quad, size: Size, *, onto: Quad | None = None, wraps: bool = False) -> Material:
    """Maps of `size` that show the `quad`: all over, or at `onto` and its surroundings around that.

    A zoom keeps the slopes. A turn, a mirroring or a stretch changes them.
    """
    if not wraps and onto is None:  # Only the quad is read, which matters to the many small cells of a mosaic.
        (left, top), (right, bottom) = (quad.min(0) - 3).clip(0).astype(int), (quad.max(0) + 4).astype(int)
        material, quad = material.cropped((..., slice(top, bottom), slice(left, right))), quad - (left, top)
    onto = rectangle(0, 0, size[1], size[0]) if onto is None else onto
    jacobian = np.linalg.solve(sides(onto), sides(quad))
    zoom = abs(np.linalg.det(jacobian)) ** 0.5
    if zoom > 1.3 and min(material.size) > 4:  # Interpolation alone would alias.
        smaller = max(1, round(material.size[0] / zoom)), max(1, round(material.size[1] / zoom))
        quad = quad * np.divide(smaller, material.size)[::-1]
        return warped(material.resized(smaller), quad, size, onto=onto, wraps=wraps)
    to_source = cv2.getPerspectiveTransform(onto.astype(np.float32) - 0.5, quad.astype(np.float32) - 0.5)
    flags, border = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, cv2.BORDER_WRAP if wraps else cv2.BORDER_REFLECT

    def warp(image: torch.Tensor) -> torch.Tensor:
        result = torch.empty(len(image), *size)
        for plane, target in zip(image.contiguous().numpy(), result.numpy(), strict=True):
            cv2.warpPerspective(plane, to_source, size[::-1], target, flags, border)
            np.clip(target, plane.min(), plane.max(), out=target)
        return result

    result = material.map(warp)
    turn = torch.from_numpy(jacobian / zoom * [[1, -1], [-1, 1]]).float()  # Y is up, and rows go down
    for rows in row_bands(size):
        result.normal[:, rows] = normal_from_tilt(torch.tensordot(turn, tilt_from_normal(result.normal[:, rows]), 1))
    return result.with_height_times(max(material.size) / (zoom * max(size)))


def within_corners(material: Material, corners: Sequence[float]) -> Material:
    """The part within x and y of four corners, made a rectangle at the same scale."""
    rows, columns = material.size
    if len(corners) != 8:
        raise UserError(Option("corners"), f" takes 8 numbers, x and y of four corners, not {len(corners)}")
    quad = np.reshape(corners, (4, 2)).astype(float)
    if not ((quad >= 0) & (quad <= (columns, rows))).all():
        raise UserError(Option("corners"), f" must lie within the maps, which are {columns} wide and {rows} high")
    if not cv2.isContourConvex(quad.astype(np.float32)) or np.linalg.det(sides(quad)) < 1:
        raise UserError(Option("corners"), " must go round: top left, top right, bottom right, bottom left")
    width, height = np.linalg.norm(sides(quad), axis=1).round().clip(1).astype(int).tolist()
    return warped(material, quad, (height, width))
