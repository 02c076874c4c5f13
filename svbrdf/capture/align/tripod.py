"""Whether the camera stood still, and by how many pixels its tripod slipped.

When the light moves to the other side, shading turns into its negative. So two photos agree where their correlation is
far from 0, whatever its sign.
"""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

from svbrdf.capture.align.matching import Spectrum, correlation, subpixel_peak, whitened
from svbrdf.capture.geometry import Array, translation
from svbrdf.capture.read.texture import Image, Texture, detail_between
from svbrdf.capture.read.views import View, grey_levels
from svbrdf.material.resampling import Size

_REACH = 24
"""Pixels of the photo."""
AGREE = 6.0
"""In deviations of the phase correlation."""
_PARTNERS = 4
_REVERSED = -0.4
"""A correlation."""


def still_photos(views: list[View]) -> NDArray[np.bool_]:
    """The largest group of photos that show the same place, within a fiftieth of their width."""
    groups = np.arange(len(views))
    if len({view.size for view in views}) == 1:
        for first, second, *_ in _pairs([view.texture.fine for view in views], max(views[0].texture.size) // 50):
            groups[groups == groups[second]] = groups[first]
    sizes = np.bincount(groups)
    return (groups == sizes.argmax()) & (sizes.max() > 1)


def tripod_shifts(views: list[View], towards: Float[Tensor, "n 3"]) -> Array:
    """For each photo, x and y from a pixel of the first to the same place in it. All 0 unless they clearly help.

    `towards` are the rough directions of the lamps, whatever their sign.
    """
    textures = [Texture(grey_levels(view.centre.float())) for view in views]
    images = [texture.fine for texture in textures]
    shifts = np.zeros((len(views), 2))
    pairs = _pairs(images, min(_REACH, min(images[0].shape) // 8))
    if not pairs:
        return shifts
    firsts, seconds, heights, moves = map(np.array, zip(*pairs, strict=True))
    graph = (np.eye(len(views))[seconds] - np.eye(len(views))[firsts])[:, 1:]
    weights = heights
    for _ in range(4):
        shifts[1:] = np.linalg.lstsq(graph * weights[:, None], moves * weights[:, None], rcond=None)[0]
        weights = heights / (1 + 4 * np.square(graph @ shifts[1:] - moves).sum(1))
    if _follow_the_lamps(shifts, towards):
        return np.zeros_like(shifts)
    # Cast shadows move with the lamp, and can pass for a slip.
    candidates = [np.zeros_like(shifts), shifts.round(), shifts]
    costs = _unexplained([texture.log for texture in textures], candidates) * np.array([1, 1.12, 1.15])
    return candidates[int(costs.argmin())]


def shading_reverses(views: list[View]) -> bool:
    """Whether most photos are much like the negative of another, as only opposite lamps on one view make them."""
    if len({view.size for view in views}) > 1:
        return False
    return bool(np.median(likeness([view.texture for view in views], 1, 6).min(1)) < _REVERSED)


def likeness(textures: list[Texture], finest: float, broadest: float) -> Array:
    """[n, n]: the correlations of their detail, in place."""
    detail = np.stack([detail_between(texture.log, finest, broadest).ravel() for texture in textures])
    detail /= np.linalg.norm(detail, axis=1, keepdims=True) + 1e-9
    return detail @ detail.T


def best_shift(first: Spectrum, second: Spectrum, shape: Size, reach: int) -> tuple[float, Array]:
    """Of two `whitened` images: their best agreement within `reach`, and that shift from the first to the second."""
    window = np.arange(-reach - 1, reach + 2)
    near = correlation(first, second, shape)[np.ix_(window % shape[0], window % shape[1])]
    energy = cv2.GaussianBlur(near * near, (0, 0), 1)
    _, _, _, (x, y) = cv2.minMaxLoc(energy[1:-1, 1:-1])
    move = x - reach + subpixel_peak(energy[y + 1, x : x + 3]), y - reach + subpixel_peak(energy[y : y + 3, x + 1])
    return float(np.abs(near[y : y + 3, x : x + 3]).max()), np.array(move)


def _pairs(images: list[Image], reach: int) -> list[tuple[int, int, float, Array]]:
    """For some pairs of images that agree: their indices, and their `best_shift`."""
    shape, count = images[0].shape, len(images)
    spectra = [whitened(image, shape) for image in images]
    steps = np.geomspace(1, max(1, count // 2), _PARTNERS).round().astype(int).tolist() if reach else []
    pairs = {tuple(sorted((first, (first + step) % count))) for first, step in itertools.product(range(count), steps)}
    found = [(a, b, *best_shift(spectra[a], spectra[b], shape, reach)) for a, b in sorted(pairs)]
    return [pair for pair in found if pair[2] > AGREE]


def _follow_the_lamps(shifts: Array, towards: Float[Tensor, "n 3"]) -> bool:
    """Where hollows are dark, shading looks like the colour moved along the light. A slip knows nothing of the lamp."""
    along, moves = (each - each.mean(0) for each in (towards[:, :2].numpy() * [1, -1], shifts))
    return bool((along * moves).sum() ** 2 > 0.45 * np.square(along).sum() * np.square(moves).sum())


def _unexplained(logs: list[Image], candidates: Sequence[Array]) -> Array:
    """For each set of shifts, the share of the photos' detail that is left beyond a colour and two slopes."""
    details, (rows, columns) = [detail_between(log, 0.8, 3) for log in logs], logs[0].shape
    edge = min(int(np.abs(candidates[-1]).max()) + 3, min(rows, columns) // 4)
    flags, costs = cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP, []
    for shifts in candidates:
        moved = (
            cv2.warpAffine(image, translation(shift)[:2], (columns, rows), flags=flags)
            for image, shift in zip(details, shifts, strict=True)
        )
        inner = np.stack([image[edge:-edge, edge:-edge].ravel() for image in moved])
        energies = np.linalg.eigvalsh(inner @ inner.T)
        costs.append(energies[: max(1, len(logs) - 3)].sum() / energies.sum() + 1e-4)
    return np.array(costs)
