"""Finding the homography between two photos of a flat surface, under different light and with no markers.

SIFT or a search over roll and scale proposes one, patches refine it, and phase correlation decides whether it holds.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from svbrdf.capture.geometry import Array, transform, translation
from svbrdf.capture.read.texture import Image, Texture

SURE = 10.0
"""The height of a phase correlation's peak, in deviations of the rest, from which a match is believed."""
PATCH = 40
_FEWEST_MATCHES = 8
_USUAL_STEP = 8
"""Pixels by which a good guess may be off."""


Spectrum = NDArray[np.complex64]


@dataclass(frozen=True)
class Match:
    homography: Array
    """From the first photo's pixels to the second's."""
    height: float
    """See `SURE`."""


def match_by_keypoints(first: Texture, second: Texture) -> Match | None:
    """Quick, and for any roll and scale; but it finds nothing on leather or plaster."""
    (points, ours), (others, theirs) = first.keypoints(), second.keypoints()
    if min(len(points), len(others)) < _FEWEST_MATCHES:
        return None
    pairs = [
        best for best, rival in cv2.BFMatcher().knnMatch(ours, theirs, k=2) if best.distance < 0.85 * rival.distance
    ]
    if len(pairs) < _FEWEST_MATCHES:
        return None
    source, target = points[[pair.queryIdx for pair in pairs]], others[[pair.trainIdx for pair in pairs]]
    for guess in (cv2.findHomography(source, target, cv2.USAC_MAGSAC, 3)[0], similarity(source, target, 8)):
        if guess is not None and (match := confirm(first, second, guess.astype(float))):
            return match
    return None


def match_by_search(first: Texture, second: Texture) -> Match | None:
    """For photos that differ by up to about 20° of roll and a quarter in scale, or by a quarter turn more."""
    for step in (2, 1):
        for guess in _guesses(first, second, step):
            if match := confirm(first, second, guess):
                return match
    return None


def follow(first: Texture, second: Texture, guess: Array) -> Match | None:
    """The match nearest to a good guess, as from one frame of a video to the next. Other repeats are no rivals."""
    scores = _phase_correlation(first, second, guess)
    rows, columns = (np.arange(length, dtype=np.float32) - length // 2 for length in scores.shape)
    distance = np.sqrt(rows[:, None] ** 2 + columns**2)
    height, shift = _peak(scores / (1 + distance / _USUAL_STEP))
    for start in [guess @ translation(shift), guess][height < 0.3 * SURE :]:
        if (homography := _refined(first, second, start, (6, 3))) is not None:
            scores = _phase_correlation(first, second, homography)
            if (height := float(scores[distance < 1.5].max())) >= SURE:
                return Match(homography, height)
    return None


def confirm(first: Texture, second: Texture, guess: Array) -> Match | None:
    """Refine `guess`, and keep it only if the photos then agree clearly better than under any other shift."""
    for _ in range(2):
        if (homography := _refined(first, second, guess, (10, 6, 3))) is None:
            break
        scores = _phase_correlation(first, second, homography)
        (height, shift), (rival, _) = _peak(scores), _peak(scores)
        if np.abs(shift).max() <= 1:
            return Match(homography, height) if height >= max(SURE, 1.3 * rival) else None
        if height < 0.6 * SURE:
            break
        # A repeating pattern was matched to the wrong repeat.
        guess = homography @ translation(shift)
    return None


def _refined(first: Texture, second: Texture, homography: Array, reaches: tuple[int, ...]) -> Array | None:
    """The homography that suits the most patches, looked for within each of `reaches` pixels in turn."""
    for reach in reaches:
        if not is_plausible(homography, first.size):
            return None
        points, shifts, scores = patch_shifts(first.fine, *warp(second.fine, homography, first.size), reach)
        points, moved = points[scores > 0.13], (points + shifts)[scores > 0.13]
        if len(points) < _FEWEST_MATCHES:
            return None
        change, agreed = cv2.findHomography(points, moved, cv2.USAC_MAGSAC, 1 + reach / 8, maxIters=500)
        if change is None or agreed.sum() < max(_FEWEST_MATCHES, 0.2 * len(points)):
            return None
        homography = homography @ change
    return homography if is_plausible(homography, first.size) else None


def patch_shifts(
    fixed: Image, moving: Image, covered: NDArray[np.bool_], reach: int, most: int = 12
) -> tuple[Array, Array, Array]:
    """For a grid of patches of `fixed`: their centres, where in `moving` each went, and its correlation there."""
    side = min(PATCH, min(fixed.shape) // 4)
    rooms = [length - side - 2 * reach for length in fixed.shape]
    starts = [np.linspace(0, room, max(0, min(most, 1 + 2 * room // side))).astype(int) for room in rooms]
    top, left = (each.ravel() for each in np.meshgrid(*starts, indexing="ij"))
    if not len(top) or not side:
        return np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0)
    last = side + 2 * reach - 1
    patches = sliding_window_view(fixed, (side, side))[top + reach, left + reach]
    scores = _correlations(patches, sliding_window_view(moving, (last + 1, last + 1))[top, left])
    y, x = np.unravel_index(scores.reshape(len(top), -1).argmax(1), scores.shape[1:])
    within = np.all([covered[top + down, left + across] for down in (0, last) for across in (0, last)], axis=0)
    (kept,) = np.nonzero(within & (np.minimum(x, y) > 0) & (np.maximum(x, y) < 2 * reach))
    x, y, three = x[kept], y[kept], np.arange(-1, 2)[:, None]
    peaks = [x + subpixel_peak(scores[kept, y, x + three]), y + subpixel_peak(scores[kept, y + three, x])]
    return np.stack([left, top], 1)[kept] + last / 2, np.stack(peaks, 1) - reach, scores[kept, y, x].astype(float)


def _correlations(patches: Image, windows: Image) -> Image:
    """Of each patch with its window, at each shift. One convolution is five times as fast as `matchTemplate`."""
    kernels, images = (torch.from_numpy(each).float() for each in (patches, windows))
    kernels, count = kernels - kernels.mean((1, 2), keepdim=True), len(patches)
    products = F.conv2d(images[None], kernels[:, None], groups=count)[0]
    box = torch.ones(products.shape[1], images.shape[1], device="cpu").triu().tril(patches.shape[1] - 1)
    sums, squares = (box @ each @ box.T for each in (images, images * images))
    spread = (squares - sums * sums / kernels[0].numel()) * kernels.square().sum((1, 2), keepdim=True)
    return (products * spread.clamp_min(1e-6).rsqrt()).numpy()


def warp(image: Image, homography: Array, size: tuple[int, int]) -> tuple[Image, NDArray[np.bool_]]:
    """`image` as the first photo of `homography` would show it, with 0 where it has nothing; and where it has."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpPerspective(image, homography, size[::-1], flags=flags, borderValue=math.nan)
    covered = np.isfinite(warped)
    return np.where(covered, warped, 0), covered


def is_plausible(homography: Array, size: tuple[int, int]) -> bool:
    """Whether two photos of one surface could be related so: not mirrored, folded or hugely stretched."""
    corners = np.array([[0, 0], [size[1], 0], [size[1], size[0]], [0, size[0]]], float)
    depths = corners @ homography[2, :2] + homography[2, 2]
    if not np.isfinite(homography).all() or (depths * depths[0] <= 0).any():
        return False
    centre = corners.mean(0)
    steps = transform(homography, centre + np.eye(2)) - transform(homography, centre)
    longest, shortest = np.linalg.svd(steps, compute_uv=False)
    even = longest < 2 * shortest and np.abs(depths).max() < 4 * np.abs(depths).min()
    return bool(even and 0.1 < np.linalg.det(steps) < 10)


def similarity(source: Array, target: Array, tolerance: float) -> Array | None:
    found = cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=tolerance)[0]
    return None if found is None else np.vstack([found, [0, 0, 1]])


def subpixel_peak(three: Image) -> Any:
    """Of the parabola through three values, from the middle one."""
    return (three[0] - three[2]) / np.minimum(2 * (three[0] - 2 * three[1] + three[2]), -1e-6)


def whitened(image: Image, shape: tuple[int, int]) -> Spectrum:
    """The spectrum with every frequency about as strong as the others, so that lines and repeats count little."""
    from scipy.fft import rfft2  # Twice as fast as NumPy's.

    spectrum = rfft2(image.astype(np.float32, copy=False), shape)
    size = np.abs(spectrum)
    return spectrum * (1 / (size + 0.7 * size.mean() + 1e-6))


def correlation(first: Spectrum, second: Spectrum, shape: tuple[int, int]) -> Image:
    """Of two `whitened` images, for each shift from the first to the second, in deviations."""
    scores = np.fft.irfft2(second * first.conj(), shape)
    return scores / (cv2.meanStdDev(scores)[1].item() + 1e-12)


def _phase_correlation(first: Texture, second: Texture, homography: Array) -> Image:
    """For each further shift, with none in the middle, how well the photos agree, in deviations."""
    moving, covered = warp(second.fine, homography, first.size)
    shape = cv2.getOptimalDFTSize(first.size[0]), cv2.getOptimalDFTSize(first.size[1])
    return np.fft.fftshift(correlation(whitened(first.fine * covered, shape), whitened(moving, shape), shape))


def _peak(scores: Image) -> tuple[float, Array]:
    """The height and the shift of the highest peak, which is then wiped out."""
    _, height, _, (x, y) = cv2.minMaxLoc(scores)
    cv2.circle(scores, (x, y), 5, (0.0,), -1)
    return height, np.array([x - scores.shape[1] // 2, y - scores.shape[0] // 2], float)


def _guesses(first: Texture, second: Texture, step: int) -> Iterator[Array]:
    """The likeliest similarities, by phase correlation of the first photo's centre at every `step`-th pixel."""
    ours, theirs = (texture.half if step == 2 else texture.fine for texture in (first, second))
    side = min(144, *ours.shape, *theirs.shape)
    shape = cv2.getOptimalDFTSize(min(theirs.shape[0], 320)), cv2.getOptimalDFTSize(min(theirs.shape[1], 320))
    top, left = (max(0, (length - most) // 2) for length, most in zip(theirs.shape, shape, strict=True))
    spectrum = whitened(theirs[top : top + shape[0], left : left + shape[1]], shape)
    centre, middle = (np.array(ours.shape[::-1]) - 1) / 2, np.full(2, (side - 1) / 2)
    # A phone that lies flat cannot tell which way is up, and saves some photos upright and some sideways.
    sideways = (first.size[0] > first.size[1]) != (second.size[0] > second.size[1])
    rolls = [turn + roll for turn in ((90, -90) if sideways else (0,)) for roll in np.arange(-20, 21, 2.5)]
    found = []
    for roll, scale in itertools.product(np.radians(rolls), np.exp(np.arange(-0.24, 0.25, 0.04))):
        cos, sin = scale * math.cos(roll), scale * math.sin(roll)
        to_patch = translation(middle) @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]] @ translation(-centre)
        patch = cv2.warpAffine(ours, to_patch[:2], (side, side))
        scores = correlation(whitened(patch, shape), spectrum, shape)
        _, height, _, (x, y) = cv2.minMaxLoc(scores)
        x, y = ((place + side // 2) % length - side // 2 for place, length in ((x, shape[1]), (y, shape[0])))
        found.append((height, translation((x + left, y + top)) @ to_patch))
    enlarge = np.diag([step, step, 1.0])
    for _, guess in sorted(found, key=lambda each: -each[0])[:4]:
        yield enlarge @ guess @ np.linalg.inv(enlarge)
