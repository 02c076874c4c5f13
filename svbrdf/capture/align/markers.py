"""The marker frame: where its markers lie, and finding them in a photo.

The layout is in surface units, with the window spanning -1 to 1. It is the same at every printed size, so
finding the frame needs no measurement.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from svbrdf.capture.geometry import SQUARE, Array, Sighting, transform
from svbrdf.errors import UserError

CUT = 1.04
"""Half the side of the hole. The spare rim keeps the paper's edge and its shadow out of the maps."""
RING = 1.33
MARKER_SIDE = 0.36
MARKER_CELLS = 6
EXTENT = RING + MARKER_SIDE / 2

MARKER_CENTERS = RING * np.concatenate(
    [np.linspace(a, b, 4, endpoint=False) for a, b in zip(SQUARE, np.roll(SQUARE, -1, axis=0), strict=True)]
)
MARKER_CORNERS = MARKER_CENTERS[:, None] + SQUARE * MARKER_SIDE / 2
PAPER_CENTERS = (MARKER_CENTERS + np.roll(MARKER_CENTERS, -1, axis=0)) / 2
"""The bare paper that follows each marker."""

USUAL_WINDOW = 120
"""Millimetres. A frame of another size spells it with two of its markers, which then have ids past the 16th."""
_TENS, _UNITS = range(16, 27), range(27, 37)
_FEWEST_TENS = 3
_PLACES = np.array([*range(16), *[1] * len(_TENS), *[9] * len(_UNITS)])
"""For each id, its place in the ring."""

MIN_MARKERS = 4
MIN_SPREAD = 2.5
"""Area that the markers found must enclose, of 9.1 in all. One row alone leaves the far side a guess."""


def marker_ids(window: float) -> list[int]:
    """Around the ring of a frame whose window is so many millimetres wide."""
    ids = list(range(len(MARKER_CENTERS)))
    if round(window) != USUAL_WINDOW:
        tens, units = divmod(round(window), 10)
        ids[1], ids[9] = _TENS[tens - _FEWEST_TENS], _UNITS[units]
    return ids


def marker_cells(index: int) -> NDArray[np.bool_]:
    """The marker's grid, top row first, true where it is black."""
    return np.asarray(cv2.aruco.generateImageMarker(_dictionary(), index, MARKER_CELLS)) == 0


def find_frame(grey: NDArray[np.uint8]) -> Sighting:
    """Locate the frame in a gamma-encoded grey photo, or raise a UserError that says why not."""
    ids: NDArray[np.int_] = np.zeros(0, int)
    corners: Array = np.zeros((0, 4, 2))
    # ArUco's thresholds suit markers of some tens of pixels, so try the sizes at which they are likely to be.
    for side in sorted({min(side, max(grey.shape)) for side in (800, 1600, 3200)}):
        more_ids, more_corners = _detect(grey, side)
        ids, corners = _consistent(np.concatenate([more_ids, ids]), np.concatenate([more_corners, corners]))
        if len(ids) == len(MARKER_CENTERS):
            break
    if len(ids) == 0:
        raise UserError("the marker frame was not found; keep it in view and in focus")
    points = MARKER_CORNERS[_PLACES[ids]].reshape(-1, 2)
    if len(ids) < MIN_MARKERS or cv2.contourArea(cv2.convexHull(points.astype(np.float32))) < MIN_SPREAD:
        raise UserError(
            f"only {len(ids)} of the frame's {len(MARKER_CENTERS)} markers were found; "
            f"at least {MIN_MARKERS} must show, spread over two or more sides"
        )
    # The least median passes over the corners that glare or a finger has moved.
    pixels = _sharpen(grey, corners)
    found, kept = cv2.findHomography(points, pixels, cv2.LMEDS)
    homography, points, pixels = found.astype(float), points[kept.ravel() > 0], pixels[kept.ravel() > 0]
    height, width = grey.shape
    window = transform(homography, SQUARE)
    if (window < -0.5).any() or (window > (width - 0.5, height - 0.5)).any():
        raise UserError("part of the frame's window is outside the photo; step back")
    return Sighting(points, pixels, homography, (height, width), _window(ids.tolist()))


def _window(ids: list[int]) -> int | None:
    tens, units = ([digits.index(id) for id in ids if id in digits] for digits in (_TENS, _UNITS))
    if tens and units:
        return 10 * (tens[0] + _FEWEST_TENS) + units[0]
    return USUAL_WINDOW if 1 in ids or 9 in ids else None


def _dictionary() -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)


def _detect(grey: NDArray[np.uint8], longer_side: int) -> tuple[NDArray[np.int_], Array]:
    """Ids [n] and corners [n, 4, 2] of the frame's markers, looked for at a reduced size."""
    full = np.array(grey.shape[::-1])
    reduced = np.maximum(1, np.round(full * longer_side / full.max())).astype(int)
    small = cv2.resize(grey, reduced.tolist(), interpolation=cv2.INTER_AREA)
    corners, ids, _ = cv2.aruco.ArucoDetector(_dictionary()).detectMarkers(small)
    found = np.array([] if ids is None else ids, int).reshape(-1)
    pixels = (np.array(corners, float).reshape(-1, 4, 2) + 0.5) * full / reduced - 0.5
    ours = found < len(_PLACES)
    return found[ours], pixels[ours]


def _consistent(ids: NDArray[np.int_], corners: Array) -> tuple[NDArray[np.int_], Array]:
    """The most markers that one plane explains, each place once. A patterned surface can pass for a marker."""
    if len(ids) < 2:
        return ids, corners
    points, tolerance = MARKER_CORNERS[_PLACES[ids]], 0.25 * np.linalg.norm(corners[:, 0] - corners[:, 2], axis=-1)
    agree = cv2.findHomography(points.reshape(-1, 2), corners.reshape(-1, 2), cv2.RANSAC, np.median(tolerance))[1]
    chosen = np.flatnonzero(agree.reshape(-1, 4).all(1))
    chosen = chosen[np.unique(_PLACES[ids[chosen]], return_index=True)[1]]
    return ids[chosen], corners[chosen]


def _sharpen(grey: NDArray[np.uint8], corners: Array) -> Array:
    """Corners [n, 4, 2] to a fraction of a pixel, as [4n, 2]."""
    cell = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=-1).min() / MARKER_CELLS
    # The search stays inside the black border, whose inner corners would attract it.
    reach = max(2, int(0.6 * cell))
    pixels = np.clip(corners.reshape(-1, 1, 2), 0, np.array(grey.shape[::-1]) - 1).astype(np.float32)
    stop = (cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_MAX_ITER, 40, 0.005)
    return cv2.cornerSubPix(grey, pixels, (reach, reach), (-1, -1), stop).reshape(-1, 2).astype(float)
