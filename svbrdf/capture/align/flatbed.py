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
from svbrdf.capture.geometry import SQUARE, Array, is_inside, rescaling, to_surface, transform, translation
from svbrdf.capture.read.texture import Image, band, detail_between
from svbrdf.capture.read.views import GREY_SIDE, View
from svbrdf.material import size_within
from svbrdf.material.resampling import Size

_SEARCH_SIDE, _ADJUSTING_SIDE, _PATCHES = 192, 1024, 5
_ASKEW = np.arange(-15, 15.1, 1.25).tolist()


def place_scans(views: list[View]) -> Placement | None:
    """None unless each lies on an earlier one, turned."""
    if all(abs(turn_of(guess)) < 45 for guess in _guesses(*views[:2])):
        return None
    placed: dict[View, Array] = {views[0]: np.eye(3)}
    for view in views[1:]:
        links = (found @ to for other, to in reversed(placed.items()) if (found := _link(other, view)) is not None)
        if (homography := next(links, None)) is None or (len(placed) == 1 and abs(turn_of(homography)) < 45):
            return None
        placed[view] = homography
    return Placement(views[0].size, _adjusted(placed) if len(placed) > 3 else placed)


def _adjusted(placed: dict[View, Array]) -> dict[View, Array]:
    """Moved slightly, so that the scans agree in hue, and those of opposite turns add up to the same image.

    Pairs alone may be a pixel off, since shading looks much like the colour moved along the light.
    """
    first, turns = next(iter(placed)), np.radians([*map(turn_of, placed.values())])
    size, scans = size_within(first.size, _ADJUSTING_SIDE), np.eye(len(placed))
    lambert = np.linalg.svd(np.stack([np.cos(turns), np.sin(turns), np.ones_like(turns)]))[2][-1]
    shrink = rescaling(first.size, size)
    for _ in range(8):
        looks = (_brightness_and_hue(view, to @ np.linalg.inv(shrink), size) for view, to in placed.items())
        brightness, hue, shown = map(np.stack, zip(*looks, strict=True))
        covered = cv2.erode(np.asarray(shown.all(0), np.uint8), np.ones((31, 31), np.uint8)) > 0
        # On a surface of one colour the sums are blank, and would only let the scans drift.
        if not covered.any() or brightness.mean(0)[covered].std() < 0.4 * brightness[0][covered].std():
            break
        # A white sheen makes the hue follow the shading a little.
        hue -= brightness * ((hue * brightness)[:, covered].mean() / np.square(brightness[:, covered]).mean())
        system = _equations(brightness, lambert[None], covered) + _equations(hue, scans - np.roll(scans, 1, 0), covered)
        matrix, wanted = system[3:-1, 3:-1], -system[3:-1, -1]
        steps = np.linalg.solve(matrix + (0.01 * matrix.diagonal().mean() + 1e-9) * np.eye(len(matrix)), wanted)
        for view, (right, down, turn) in zip([*placed][1:], steps.reshape(-1, 3).clip(-2, 2), strict=True):
            change = np.array([[1, -turn / max(size), right], [turn / max(size), 1, down], [0, 0, 1]])
            placed[view] = placed[view] @ np.linalg.solve(shrink, change @ shrink)
    return placed


def _brightness_and_hue(view: View, to_view: Array, size: Size) -> tuple[Image, Image, Image]:
    """The fine detail of both on other pixels, and which of those the scan shows."""
    grey, to_grey = _reduced(view, math.sqrt(1 / np.linalg.det(to_view[:2, :2])))
    linear, shown = warp((grey / 255) ** 2.2, to_grey @ to_view, size)
    red, _, blue = (view.small.float() + 0.003).log().numpy()
    hue = warp(red - blue, view.to_texture @ to_view, size)[0]
    return detail_between(linear, 1, 3) / (cv2.blur(linear, (31, 31)) + 0.01), detail_between(hue, 1, 3), shown


def _equations(images: Image, sums: Array, covered: Image) -> Array:
    """Gauss-Newton's, for each image's shift and turn that make weighted `sums` of them 0."""
    (y, x), (down, right) = np.nonzero(covered), (each[:, covered] for each in np.gradient(images, axis=(1, 2)))
    slopes, system = np.stack([right, down, (x * down - y * right) / max(covered.shape)], axis=1), np.zeros(())
    for weights in sums:
        left = weights @ images[:, covered]
        terms = np.vstack([*(weights[:, None, None] * slopes), left]) / np.hypot(left, 2 * np.median(abs(left)) + 1e-4)
        system = system + terms @ terms.T
    return system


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
    """From the first's pixels to the second's. A square's outline fits at every quarter turn: its grain decides."""
    found = [(0.0, guess) for guess in _guesses(first, second)]
    for side in sorted({min(side, max(first.size)) for side in (_SEARCH_SIDE, 512, GREY_SIDE)}):
        (fixed, to_fixed), (moving, to_moving) = (_detail(view, side / max(first.size)) for view in (first, second))
        for index, (score, homography) in enumerate(found):
            agreement, refined = _refined(fixed, moving, to_moving @ homography @ np.linalg.inv(to_fixed))
            found[index] = score + agreement, np.linalg.solve(to_moving, refined @ to_fixed)
    return max((each for each in found if each[0]), key=lambda each: each[0], default=(0, None))[1]


def _reduced(view: View, scale: float) -> tuple[Image, Array]:
    """Its grey levels, and the homography to them from the scan's pixels."""
    size = size_within(view.size, round(scale * max(view.size)))
    grey = view.texture.grey if max(size) <= _SEARCH_SIDE else view.grey
    return cv2.resize(grey, size[::-1], interpolation=cv2.INTER_AREA).astype(np.float32), rescaling(view.size, size)


def _detail(view: View, scale: float) -> tuple[Image, Array]:
    grey, to_grey = _reduced(view, scale)
    return band(np.log(grey + 13), 0.6, 2.5), to_grey


def _guesses(first: View, second: View) -> list[Array]:
    """The best fit near each quarter turn, if it is about as good as the best of all."""
    scale = min(1, _SEARCH_SIDE / max(first.size))
    (fixed, to_fixed), (moving, to_moving) = _detail(first, scale), _detail(second, scale)
    shape = (max(*fixed.shape, *moving.shape),) * 2
    spectrum, middle = whitened(fixed, shape), np.array(shape) / 2

    def fit(degrees: float) -> tuple[float, Array]:
        turning = np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, 1), [0, 0, 1]])
        turned = translation(np.array(moving.shape[::-1]) / 2) @ turning @ translation(-middle)
        height, shift = best_shift(spectrum, whitened(warp(moving, turned, shape)[0], shape), shape, shape[0] // 2 - 2)
        return height, turned @ translation(shift)

    found = [max((fit(quarter + each) for each in _ASKEW), key=lambda fit: fit[0]) for quarter in (0, 90, 180, 270)]
    least = max(1.2 * AGREE, *(0.6 * height for height, _ in found))
    return [np.linalg.solve(to_moving, guess @ to_fixed) for height, guess in found if height > least]


def _refined(fixed: Image, moving: Image, guess: Array) -> tuple[float, Array]:
    """How well the patches agree, and the turn and shift that suit the most of them."""
    warped, side, places, moved = warp(moving, guess, fixed.shape)[0], min(fixed.shape) // 3, [], []
    agreement = 0.0
    # On a surface of one colour, one scan shows the slopes along x and the next those along y. Their spectra then
    # agree but for this sign.
    crosswise = np.sign(np.outer(np.fft.fftfreq(side), np.fft.rfftfreq(side)))
    for top, left in itertools.product(*(np.linspace(0, each - side, _PATCHES).astype(int) for each in fixed.shape)):
        ours, theirs = (whitened(each[top : top + side, left : left + side], (side, side)) for each in (fixed, warped))
        fits = (best_shift(each, theirs, (side, side), 4) for each in (ours, ours * crosswise))
        height, shift = max(fits, key=lambda fit: fit[0])
        if height > 0.7 * AGREE:
            agreement += height
            places.append(np.array([left, top]) + (side - 1) / 2)
            moved.append(places[-1] + shift)
    change = similarity(np.array(places), np.array(moved), 0.7) if len(places) >= 4 else None
    return (0, guess) if change is None else (agreement, guess @ change)
