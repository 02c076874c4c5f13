"""Homographies between pixels and the surface, and the pinhole camera that explains one.

Pixel positions follow OpenCV: (0, 0) is the first pixel's centre.
Focal lengths are 35 mm equivalents, which hold for any pixel count. The lens is centred on the photo.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from svbrdf.errors import UserError
from svbrdf.material.resampling import Size

FILM_DIAGONAL = 43.27
USUAL_FOCAL = 26.0
"""The main camera of most phones."""
FOCAL_RANGE = (10.0, 250.0)

Array = NDArray[np.floating]
SQUARE = np.array([[-1.0, 1], [1, 1], [1, -1], [-1, -1]])
"""Corners, clockwise from the top left, which is also ArUco's order."""


def transform(homography: Array, points: Array) -> Array:
    """Apply a 3 × 3 homography to [..., 2] points."""
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def translation(shift: Array | tuple[float, float]) -> Array:
    return np.array([[1, 0, shift[0]], [0, 1, shift[1]], [0, 0, 1]], float)


def rescaling(source: tuple[int, ...], target: tuple[int, ...]) -> Array:
    """From the pixels of an image to those of the same image at another (height, width)."""
    across, down = target[1] / source[1], target[0] / source[0]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def to_surface(size: Size) -> Array:
    """From the pixels of maps to surface units."""
    pitch = 2 / max(size)
    return np.array([[pitch, 0, -pitch * (size[1] - 1) / 2], [0, -pitch, pitch * (size[0] - 1) / 2], [0, 0, 1]])


def side_lengths(homography: Array, corners: Array = SQUARE) -> Array:
    """How many of the photo's pixels each side of the rectangle spans: top, right, bottom, left."""
    pixels = transform(homography, corners)
    return np.linalg.norm(np.roll(pixels, -1, axis=0) - pixels, axis=-1)


def overlap(homography: Array, size: Size, other: Size) -> float:
    """The share of the first image that the second shows."""
    return float(is_inside(transform(homography, pixel_grid(size, 12)), other).mean())


def pixel_grid(size: Size, count: int) -> Array:
    steps = (np.arange(count) + 0.5) / count
    return np.stack(np.meshgrid(steps * size[1], steps * size[0]), axis=-1).reshape(-1, 2) - 0.5


def is_inside(pixels: Array, size: Size) -> NDArray[np.bool_]:
    return ((pixels >= -0.5) & (pixels <= np.array(size[::-1]) - 0.5)).all(-1)


@dataclass(frozen=True)
class Sighting:
    """Points of the surface, and where one photo shows them."""

    points: Array
    pixels: Array
    homography: Array
    """From surface units to pixels."""
    size: Size
    """The photo's (height, width)."""
    window: int | None = None
    """The window's printed side in millimetres, where the markers that tell it were seen."""

    @property
    def misfit(self) -> float:
        """RMS distance from a flat plane's perspective, in surface units. Bent paper raises it."""
        seen = transform(np.linalg.inv(self.homography), self.pixels)
        return float(np.sqrt(np.square(seen - self.points).sum(-1).mean()))


@dataclass(frozen=True)
class Pose:
    position: Array
    axes: Array
    """Unit rows: the photo's right, its up, and where the camera looks."""
    squared_error: float
    """The mean over the sighting's points, in pixels²."""


def focal_from_fov(degrees: float, size: Size) -> float:
    """From the field of view across the photo's longer side."""
    return max(size) / 2 / math.tan(math.radians(degrees) / 2) * FILM_DIAGONAL / math.hypot(*size)


def camera_matrix(focal: float, size: Size) -> Array:
    pixels = focal * math.hypot(*size) / FILM_DIAGONAL
    return np.array([[pixels, 0, (size[1] - 1) / 2], [0, pixels, (size[0] - 1) / 2], [0, 0, 1]])


def find_pose(sighting: Sighting, focal: float) -> Pose:
    """The pose with the least reprojection error."""
    points, camera = np.pad(sighting.points, ((0, 0), (0, 1))), camera_matrix(focal, sighting.size)
    _, (turn,), (offset,), rms = cv2.solvePnPGeneric(points, sighting.pixels, camera, np.zeros(5))
    rotation = cv2.Rodrigues(turn)[0].astype(float)
    return Pose(-rotation.T @ offset.ravel(), rotation * [[1], [-1], [1]], 2 * rms.item() ** 2)


def sight_rectangle(corners: Array, size: Size, focal: float | None) -> tuple[Sighting, float]:
    """The view of a rectangle of unknown aspect (Zhang and He 2007), and the focal length that it used.

    `corners` [4, 2] are pixels, clockwise from the top left. They become the sighting's points.
    """
    edges = np.roll(corners, -1, axis=0) - corners
    following = np.roll(edges, -1, axis=0)
    if (edges[:, 0] * following[:, 1] - edges[:, 1] * following[:, 0] < 1).any():
        raise UserError("the corners must go round the rectangle: top left, top right, bottom right, bottom left")
    from_square = cv2.getPerspectiveTransform(SQUARE.astype(np.float32), corners.astype(np.float32)).astype(float)

    def sides(focal: float) -> tuple[float, float, float]:
        """The lengths in space of the two sides, and the cosine between them."""
        x, y, _ = np.linalg.solve(camera_matrix(focal, size), from_square).T
        width, height = float(np.linalg.norm(x)), float(np.linalg.norm(y))
        return width, height, float(x @ y) / (width * height)

    def unlikeliness(focal: float) -> float:
        """The right focal length makes the corner square. Where any would, the usual one wins.

        Corners are set by eye, so the skew's cost has a heavy tail: it cannot force an extreme lens.
        """
        return math.log1p((sides(focal)[2] / 0.01) ** 2) + math.log(focal / USUAL_FOCAL) ** 2 / 0.5

    if focal is None:
        focal = float(min(np.geomspace(*FOCAL_RANGE, 400).tolist(), key=unlikeliness))
    half = np.array(sides(focal)[:2])
    half /= half.max()
    return Sighting(SQUARE * half, corners, from_square / [*half, 1], size), focal
