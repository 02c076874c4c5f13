"""Whether the camera stood still, and by how many pixels its tripod slipped.

When the light moves to the other side, shading turns into its negative. So two photos agree where their correlation is
far from 0, whatever its sign.
"""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

from svbrdf.capture.markers import Array
from svbrdf.capture.matching import Image, Texture, summit, translation, whitened
from svbrdf.capture.views import View

_REACH = 24
"""Pixels of the photo."""
_AGREE = 6.0
"""In deviations of the phase correlation."""
_PARTNERS = 4


def still_photos(views: list[View]) -> NDArray[np.bool_]:
    """Which photos show the same place as another one, within a fiftieth of their width."""
    still = np.zeros(len(views), bool)
    if len({view.size for view in views}) == 1:
        for first, second, height, _ in _pairs([view.texture.fine for view in views], max(views[0].texture.size) // 50):
            still[[first, second]] |= height > _AGREE
    return still


def tripod_shifts(views: list[View]) -> Array:
    """For each photo, x and y from a pixel of the first to the same place in it. All 0 unless they clearly help."""
    images = [Texture(view.centre).fine for view in views if view.centre is not None]
    shifts = np.zeros((len(views), 2))
    pairs = [pair for pair in _pairs(images, min(_REACH, min(images[0].shape) // 8)) if pair[2] > _AGREE]
    if not pairs:
        return shifts
    firsts, seconds, heights, moves = map(np.array, zip(*pairs, strict=True))
    graph = (np.eye(len(views))[seconds] - np.eye(len(views))[firsts])[:, 1:]
    weights = heights
    for _ in range(4):
        shifts[1:] = np.linalg.lstsq(graph * weights[:, None], moves * weights[:, None], rcond=None)[0]
        weights = heights / (1 + 4 * np.square(graph @ shifts[1:] - moves).sum(1))
    # Cast shadows move with the lamp, and can pass for a slip.
    candidates = [np.zeros_like(shifts), shifts.round(), shifts]
    costs = _disagreement(images, candidates) + np.array([0, 0.045, 0.05])
    return candidates[int(costs.argmin())]


def steadied(photo: Float[Tensor, "3 h w"], shift: Array) -> Float[Tensor, "3 h w"]:
    """The photo in line with the first, by its row of `tripod_shifts`. Its edge goes on into the gap."""
    if not shift.any():
        return photo
    flags, size = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, (photo.shape[2], photo.shape[1])
    planes = (
        cv2.warpAffine(plane, translation(shift)[:2], size, None, flags, cv2.BORDER_REPLICATE)
        for plane in photo.numpy()
    )
    return torch.stack([torch.from_numpy(plane) for plane in planes])


def _pairs(images: list[Image], reach: int) -> list[tuple[int, int, float, Array]]:
    """For some pairs of images: their indices, how well they agree, and at which shift from the first to the second."""
    shape, count = images[0].shape, len(images)
    if reach < 1:
        return []
    spectra, found = [whitened(image, shape) for image in images], []
    steps = np.unique(np.geomspace(1, max(1, count // 2), _PARTNERS).round().astype(int))
    for first, second in {tuple(sorted((a, (a + step) % count))) for a, step in itertools.product(range(count), steps)}:
        scores = np.fft.irfft2(spectra[second] * spectra[first].conj(), shape)
        near = np.roll(scores / (scores.std() + 1e-12), (reach + 1, reach + 1), (0, 1))[
            : 2 * reach + 3, : 2 * reach + 3
        ]
        energy = cv2.GaussianBlur(near * near, (0, 0), 1)
        _, _, _, (x, y) = cv2.minMaxLoc(energy[1:-1, 1:-1])
        move = x - reach + summit(energy[y + 1, x : x + 3]), y - reach + summit(energy[y : y + 3, x + 1])
        found.append((first, second, float(np.abs(near[y : y + 3, x : x + 3]).max()), np.array(move)))
    return sorted(found, key=lambda pair: pair[:2])


def _disagreement(images: list[Image], candidates: Sequence[Array]) -> Array:
    """For each set of shifts, the log of the share of an image that the others do not predict, on average."""
    spectra = np.stack([np.fft.rfft2(image) for image in images])
    across, down = np.fft.rfftfreq(images[0].shape[1]), np.fft.fftfreq(images[0].shape[0])[:, None]
    costs = []
    for shifts in candidates:
        turns = shifts[:, :1, None] * across + shifts[:, 1:, None] * down
        moved = (spectra * np.exp(2j * np.pi * turns).astype(np.complex64)).reshape(len(images), -1)
        moved /= np.linalg.norm(moved, axis=1, keepdims=True) + 1e-12
        costs.append(np.linalg.slogdet((moved @ moved.conj().T).real + 0.01 * np.eye(len(images)))[1] / len(images))
    return np.array(costs)
