"""Placing the scans of a sample that was turned by hand on a flatbed, about a quarter turn at a time."""

import itertools
import math

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.align.matching import similarity, warp, whitened
from svbrdf.capture.align.placing import Placement
from svbrdf.capture.align.plane import covered_corners
from svbrdf.capture.align.tripod import AGREE, best_shift
from svbrdf.capture.geometry import SQUARE, Array, is_inside, rescaling, size_within, to_surface, transform, translation
from svbrdf.capture.read.texture import Image, band
from svbrdf.capture.read.views import GREY_SIDE, View

_SEARCH_SIDE, _PATCHES = 192, 5
_TURNS = [quarter + askew for quarter in (0, 90, 180, 270) for askew in np.arange(-15, 15.1, 1.25).tolist()]


def place_scans(views: list[View]) -> Placement | None:
    """None unless each lies on an earlier one, turned."""
    placed: dict[View, Array] = {views[0]: np.eye(3)}
    for view in views[1:]:
        links = (found @ to for other, to in reversed(placed.items()) if (found := _link(other, view)) is not None)
        if (homography := next(links, None)) is None or (len(placed) == 1 and abs(turn_of(homography)) < 45):
            return None
        placed[view] = homography
    return Placement(views[0].size, placed)


def covered_by_all(scans: Placement) -> list[float] | None:
    """As `--corners` in the first scan. None where that is all of it, but for a hundredth."""
    inner = np.array(scans.size[::-1]) * (0.5 + 0.49 * SQUARE)
    if all(is_inside(transform(to, inner), view.size).all() for view, to in scans.homographies.items()):
        return None
    return covered_corners(scans, np.linalg.inv(to_surface(scans.size)), len(scans.homographies))


def turned_back(scans: Placement) -> Float[Tensor, "n 3 side side"]:
    """Small copies of the middle of the sample."""
    half, placed = 0.7 * min(scans.size) / max(scans.size), scans.homographies.items()
    middle = (np.linalg.inv(to_surface(scans.size)) * (half, half, 1)) @ to_surface((96, 96))
    greys = [
        warp(view.small.float().mean(0).numpy(), view.to_texture @ to @ middle, (96, 96))[0] for view, to in placed
    ]
    return torch.from_numpy(np.stack(greys))[:, None].expand(-1, 3, -1, -1)


def turn_of(homography: Array) -> float:
    """In degrees, clockwise. As the sample sees it, the lamp has turned as far anticlockwise."""
    return math.degrees(math.atan2(homography[1, 0], homography[0, 0]))


def _link(first: View, second: View) -> Array | None:
    """From the first's pixels to the second's: the best of all turns on small copies, refined on ever larger ones."""
    homography = None
    for side in sorted({min(side, max(first.size)) for side in (_SEARCH_SIDE, 512, GREY_SIDE)}):
        (fixed, to_fixed), (moving, to_moving) = (_detail(view, side / max(first.size)) for view in (first, second))
        guess = _search(fixed, moving) if homography is None else to_moving @ homography @ np.linalg.inv(to_fixed)
        if guess is None or (refined := _refined(fixed, moving, guess)) is None:
            return homography
        homography = np.linalg.solve(to_moving, refined @ to_fixed)
    return homography


def _detail(view: View, scale: float) -> tuple[Image, Array]:
    size = size_within(view.size, round(scale * max(view.size)))
    grey = cv2.resize(view.grey, size[::-1], interpolation=cv2.INTER_AREA)
    return band(np.log(grey.astype(np.float32) + 13), 0.6, 2.5), rescaling(view.size, size)


def _search(fixed: Image, moving: Image) -> Array | None:
    shape = (max(*fixed.shape, *moving.shape),) * 2
    spectrum, middle, found = whitened(fixed, shape), np.array(shape) / 2, []
    for degrees in _TURNS:
        turning = np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, 1), [0, 0, 1]])
        turned = translation(np.array(moving.shape[::-1]) / 2) @ turning @ translation(-middle)
        height, shift = best_shift(spectrum, whitened(warp(moving, turned, shape)[0], shape), shape, shape[0] // 2 - 2)
        found.append((height, turned @ translation(shift)))
    height, guess = max(found, key=lambda each: each[0])
    return guess if height > 1.2 * AGREE else None


def _refined(fixed: Image, moving: Image, guess: Array) -> Array | None:
    """The turn and shift that suit the most patches."""
    warped, side, places, moved = warp(moving, guess, fixed.shape)[0], min(fixed.shape) // 3, [], []
    # On a surface of one colour, one scan shows the slopes along x and the next those along y. Their spectra then
    # agree but for this sign.
    crosswise = np.sign(np.outer(np.fft.fftfreq(side), np.fft.rfftfreq(side)))
    for top, left in itertools.product(*(np.linspace(0, each - side, _PATCHES).astype(int) for each in fixed.shape)):
        ours, theirs = (whitened(each[top : top + side, left : left + side], (side, side)) for each in (fixed, warped))
        fits = (best_shift(each, theirs, (side, side), 4) for each in (ours, ours * crosswise))
        height, shift = max(fits, key=lambda fit: fit[0])
        if height > 0.7 * AGREE:
            places.append(np.array([left, top]) + (side - 1) / 2)
            moved.append(places[-1] + shift)
    change = similarity(np.array(places), np.array(moved), 0.7) if len(places) >= 4 else None
    return None if change is None else guess @ change
