"""For texture synthesis: laying a patch that was planned at the working size into the maps at their own size."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material.maps import DARK, MAP_CHANNELS, MAP_NAMES, Material, unit
from svbrdf.material.resampling import Size, blur, resize

_COLORS = "diffuse", "specular"
_ALIGNED = 448
"""The most pixels across that are compared."""


@dataclass(frozen=True)
class Patch:
    target: Float[np.ndarray, " 2"]
    source: Float[np.ndarray, " 2"]
    """The row and the column of the centre, as parts of each surface's height and width."""
    turned: bool
    corner: tuple[float, float]
    """From the centre to the top left of the two images, in their pixels."""
    alpha: Float[Tensor, "1 n m"]
    seam: Float[Tensor, "1 n m"]
    """A band along the cut, in which both the patch and the target show finished surface."""
    levelling: float = 1.0
    """The part of the difference in level along it that is evened out."""


def paste(target: Material, source: Material, patch: Patch, scale: tuple[float, float]) -> None:
    """In place. `scale` is the pixels to a working pixel."""
    start, origin, size = [], [], []
    for axis, side in enumerate(patch.alpha.shape[1:]):
        here, there = patch.target[axis] * target.size[axis], patch.source[axis] * source.size[axis]
        first, end = (round(here + (patch.corner[axis] + step) * scale[axis]) for step in (0, side))
        start.append(first)
        size.append(end - first)
        origin.append(round(there + here) - end if patch.turned else round(there - here) + first)
    old = target.map(lambda image: _taken(image, start, size))
    if max(scale) > 1:
        origin = _aligned(old, source, origin, patch, math.ceil(max(scale)))
    new = source.map(lambda image: _taken(image, origin, size, turned=patch.turned))
    if patch.turned:
        new.normal[:2].neg_()
    if patch.levelling > 0.05:
        _match_levels(new, old, patch.seam, patch.levelling)

    # A wider blend would show both sides at once.
    alpha = torch.from_numpy(cv2.resize(patch.alpha[0].numpy(), old.size[::-1]))
    alpha = alpha.sub_(0.5).mul_(1.5 if max(scale) < 2 else 2).add_(0.5).clamp_(0, 1)
    for image, before, after in zip(target.images, old.images, new.images, strict=True):
        mixed = torch.lerp(before, after, alpha, out=after)
        mixed = torch.where(alpha > 0, unit(mixed), before) if image is target.normal else mixed
        for in_image, in_piece in _parts(image, start, size):
            image[in_image] = mixed[in_piece]


def _parts(image: Tensor, start: list[int], size: list[int]) -> Iterator[tuple[tuple, tuple]]:
    """A rectangle that wraps, as plain slices of the image and of the rectangle."""
    runs: list[list[tuple[slice, slice]]] = [[], []]
    for run, first, length, side in zip(runs, start, size, image.shape[1:], strict=True):
        done = 0
        while done < length:
            at = (first + done) % side
            count = min(length - done, side - at)
            run.append((slice(at, at + count), slice(done, done + count)))
            done += count
    for (rows, piece_rows), (columns, piece_columns) in itertools.product(*runs):
        yield (..., rows, columns), (..., piece_rows, piece_columns)


def _taken(image: Tensor, start: list[int], size: list[int], *, turned: bool = False) -> Tensor:
    piece = image.new_empty(len(image), *size)
    for in_image, in_piece in _parts(image, start, size):
        piece[in_piece] = image[in_image]
    return piece.flip(1, 2) if turned else piece


def _aligned(old: Material, source: Material, origin: list[int], patch: Patch, reach: int) -> list[int]:
    """`origin`, moved by up to `reach` so that what was too fine for the working size, such as threads, meets."""

    def detail(green: Tensor, lean: Tensor) -> np.ndarray:
        fields = torch.cat([green.clamp_min(0).sqrt_(), lean])
        return fields.sub_(blur(fields, 2 * reach)).numpy()

    # A part along the seam tells as much as the whole of a large patch.
    seam, size = cv2.resize(patch.seam[0].numpy(), old.size[::-1]), np.minimum(old.size, _ALIGNED)
    middle = np.array(cv2.minMaxLoc(seam)[3][::-1])
    first = (middle - size // 2).clip(0, old.size - size)
    part = slice(first[0], first[0] + size[0]), slice(first[1], first[1] + size[1])
    corner = origin + (old.size - size - first if patch.turned else first) - reach
    green, lean = (
        _taken(image, corner.tolist(), (size + 2 * reach).tolist(), turned=patch.turned)
        for image in (source.diffuse[1:2], source.normal[:2])
    )
    offered = detail(green, lean / (-2 if patch.turned else 2))
    wanted = detail(old.diffuse[1:2, *part], old.normal[:2, *part] / 2) * seam[part]
    agreement = np.sum([cv2.matchTemplate(*pair, cv2.TM_CCORR) for pair in zip(offered, wanted, strict=True)], 0)
    if agreement.max() <= agreement[reach, reach]:
        return origin
    shift = divmod(int(agreement.argmax()), 2 * reach + 1)
    return [at + (reach - by if patch.turned else by - reach) for at, by in zip(origin, shift, strict=True)]


def _match_levels(new: Material, old: Material, seam: Float[Tensor, "1 n m"], part: float) -> None:
    """Bring `new` to the level of `old` along the seam, in place. Colours are scaled, and the rest is shifted."""
    size: Size = seam.shape[1], seam.shape[2]
    gaps = []
    for name, before, after in zip(MAP_NAMES, old.maps, new.maps, strict=True):
        one, other = resize(before, size), resize(after, size)
        gaps.append(((one + DARK) / (other + DARK)).clamp_min(1e-3).log() if name in _COLORS else one - other)
    changes = (part * _spread(torch.cat(gaps), seam)).split(MAP_CHANNELS)
    for name, after, change in zip(MAP_NAMES, new.maps, changes, strict=True):
        for plane, small in zip(after, change.clamp(-1, 1).expm1() if name in _COLORS else change, strict=True):
            large = torch.from_numpy(cv2.resize(small.numpy(), new.size[::-1]))
            plane += large.mul_(plane + DARK) if name in _COLORS else large
        if name != "normal":
            after.clamp_(0, 1)


def _spread(gap: Float[Tensor, "c n m"], seam: Float[Tensor, "1 n m"]) -> Float[Tensor, "c n m"]:
    """A smooth field that is about `gap` on the seam. Only what is consistent along it reaches far inside."""
    field, side = torch.zeros_like(gap), max(seam.shape)
    for sigma in (side, max(4, side / 6), max(4, side / 16)):
        down, across = (_gaussian(count, sigma) for count in seam.shape[1:])
        # The seam's own weight is about 2 sigma. Where it is far less, the field stays as it is.
        weight = down @ seam @ across + 0.2 * sigma * (sigma < side) + 1e-6
        miss = gap - field
        mean, square = (down @ (torch.cat([miss, miss * miss]) * seam) @ across / weight).chunk(2)
        field += mean**3 / (torch.lerp(mean**2, square, 0.5) + 1e-12)
    return field


@functools.lru_cache(maxsize=256)
def _gaussian(count: int, sigma: float) -> Float[Tensor, "count count"]:
    distance = (torch.arange(count) - torch.arange(count)[:, None]) / sigma
    return torch.exp(-0.5 * distance.square().clamp_max(30))
