"""From the homographies between photos to the surface's own plane, the cameras over it, and the part that they cover.

Only under the right tilt of the reference camera, and the right focal length, is every photo a pinhole view of one
plane (Triggs 1998). Where the photos cannot tell them, the camera faces the surface and has a phone's usual lens.
"""

import math
import statistics
from dataclasses import dataclass

import cv2
import numpy as np

from svbrdf.capture.align.placing import Placement
from svbrdf.capture.geometry import (
    SQUARE,
    USUAL_FOCAL,
    Array,
    Pose,
    Sighting,
    camera_matrix,
    find_pose,
    is_inside,
    pixel_grid,
    transform,
)
from svbrdf.capture.read.texture import SIDE
from svbrdf.errors import Advice, Option, UserError

_TILT_SIGMA, _FOCAL_SIGMA = 0.15, 0.3
"""Standard deviations, in radians and of the log."""
_LEAST_ERROR = 0.4
"""Pixels, at the size at which photos are matched."""
_MOST_VIEWS = 16
_CELLS = 96


@dataclass(frozen=True)
class Plane:
    """Its unit is the printed frame's, or else the reference camera's distance from it."""

    homography: Array
    """From the plane to the reference's pixels."""
    focal: float
    poses: list[Pose]

    @property
    def positions(self) -> Array:
        return np.array([pose.position for pose in self.poses])


def find_plane(placement: Placement, focal: float | None, *, rough: bool = False) -> Plane:
    """`focal` overrides what the photos state. For a `rough` one, the reference is taken to face the surface."""
    from scipy.optimize import minimize

    views, size = list(placement.homographies), placement.size
    stated = [view.focal for view in views if view.focal]
    known = focal or (statistics.median(stated) if stated else None)
    grid = pixel_grid(size, 6)
    inside = {view: is_inside(transform(to, grid), view.size) for view, to in placement.homographies.items()}
    pixels = {view: grid[seen] if seen.sum() >= 9 else grid for view, seen in inside.items()}

    def plane(values: Array, stride: int = 1) -> Plane:
        lens = known or USUAL_FOCAL * math.exp(values[2])
        rotation = cv2.Rodrigues(np.array([values[0], values[1], 0.0]))[0] * [1, -1, -1]
        tilted = camera_matrix(lens, size) @ np.column_stack([rotation[:, :2], [0, 0, 1]])
        homography = tilted if placement.marker_frame is None else placement.marker_frame
        poses = []
        for view in views[::stride]:
            to, points = placement.homographies[view], transform(np.linalg.inv(homography), pixels[view])
            sighting = Sighting(points, transform(to, pixels[view]), to @ homography, view.size)
            poses.append(find_pose(sighting, lens if focal else view.focal or lens))
        return Plane(homography, lens, poses)

    def cost(values: Array) -> float:
        stride = math.ceil(len(views) / _MOST_VIEWS)
        pairs = zip(plane(values, stride).poses, views[::stride], strict=True)
        errors = [pose.squared_error * min(1, SIDE / max(view.size)) ** 2 for pose, view in pairs]
        # A homography has two numbers more than a pose, and they are the evidence.
        misfit = sum(math.log(error + _LEAST_ERROR**2) for error in errors)
        return 1.5 * misfit + float(np.square(values / [_TILT_SIGMA, _TILT_SIGMA, _FOCAL_SIGMA]).sum()) / 2

    if rough:
        return plane(np.zeros(3))
    first_steps = {"initial_simplex": 0.16 * np.eye(4, 3, -1), "xatol": 0.004, "fatol": 0.02}
    return plane(minimize(cost, np.zeros(3), method="Nelder-Mead", options=first_steps).x)


def covered_corners(placement: Placement, from_plane: Array, enough: int) -> list[float]:
    """As `--corners`, the largest rectangle on the plane that the reference and `enough` of the photos show."""
    rows, columns = placement.size
    outline = np.array([[0, 0], [columns, 0], [columns, rows], [0, rows]]) - 0.5
    outline = transform(np.linalg.inv(from_plane), outline)
    low, high = outline.min(0).clip(-3, 3), outline.max(0).clip(-3, 3)
    across, down = np.linspace(low[0], high[0], _CELLS), np.linspace(high[1], low[1], _CELLS)
    pixels = transform(from_plane, np.stack(np.meshgrid(across, down), axis=-1))
    counts = sum(is_inside(transform(to, pixels), view.size) for view, to in placement.homographies.items())
    good = is_inside(pixels, placement.size) & (counts >= enough)

    best, area = None, (_CELLS // 8) ** 2
    for top in range(_CELLS):
        # For each bottom row, the length of the run of good columns that ends at each column.
        free = np.logical_and.accumulate(good[top:])
        index = np.arange(_CELLS)
        runs = index - np.maximum.accumulate(np.where(free, -1, index), axis=1) - 1
        areas = runs * np.arange(len(free))[:, None]
        if areas.max() > area:
            height, right = divmod(int(areas.argmax()), _CELLS)
            best, area = (top, top + height, right - int(runs[height, right]), right), areas.max()
    if best is None:
        raise UserError(
            "the photos overlap too little: aim each at the same spot", Advice(", or use ", Option("corners"))
        )
    top, bottom, left, right = best
    corners = pixels[[top, top, bottom, bottom], [left, right, right, left]]
    return (corners + 0.5).clip(0, (columns, rows)).ravel().tolist()


def poses_over(plane: Plane, framing: Array) -> tuple[Array, Array]:
    """The cameras' positions and axes in the units of a crop. `framing` takes those to the reference's pixels."""
    corners = transform(np.linalg.solve(plane.homography, framing), SQUARE * 0.5)
    source, target = (points @ [1, 1j] for points in (corners - corners.mean(0), SQUARE * 0.5))
    turn = (source.conj() @ target) / (source.conj() @ source)
    scaled = np.array([[turn.real, -turn.imag, 0], [turn.imag, turn.real, 0], [0, 0, abs(turn)]])
    positions = (plane.positions - [*corners.mean(0), 0]) @ scaled.T
    return positions, np.array([pose.axes for pose in plane.poses]) @ scaled.T / abs(turn)
