"""A tile of whole stones. Those that can stay in their places do, and each gap gets the stone that fits it best."""

import random
from collections import Counter
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.material.healing import distance_to
from svbrdf.material.maps import Material, unit
from svbrdf.material.matching import square
from svbrdf.material.resampling import Size, resize
from svbrdf.material.stones import Stones
from svbrdf.material.warping import Quad, rectangle, sides, warped

_CHOICE = 24
"""The stones that are tried in a gap of a pattern. In any other, a quarter as many of the least used are."""
_UNLIKE = 0.2
"""A difference in lightness that belongs to the pattern, as on a chequerboard."""


@dataclass(frozen=True, eq=False)
class _Stone:
    centre: Size
    depth: Float[np.ndarray, "n n"]
    """Around its centre: the distance from the middle of its joints, which is negative outside."""
    face: Bool[np.ndarray, "n n"]
    tone: float

    def at(self, shape: tuple[int, ...], place: Size) -> tuple:
        return square(shape, place, len(self.depth) // 2)[1:]

    def is_covered(self, depth: Float[np.ndarray, "h w"], place: Size) -> bool:
        """Whether others lie on its face, in a plan of this `depth`."""
        return bool(np.mean((depth[self.at(depth.shape, place)] - self.depth)[self.face] > 0.5) > 0.02)


def pave(
    material: Material, stones: Stones, window: Quad, size: Size, times: np.ndarray, *, regular: bool, once: Tensor
) -> tuple[Material, float]:
    """A tile of `size`, which is `times` as wide and high as the `window`. Stones under the mask `once` come once.

    A `regular` pattern keeps the window's joints. Other stones are stretched until they meet.
    The number is the share of the stones that had to give way to others.
    """
    shrunk = np.divide(stones.faces.shape, material.size)[::-1]
    columns, rows = np.linalg.norm(sides(window * shrunk), axis=1).round().astype(int).tolist()
    # The plan is made in a view in which the window is a rectangle, with all the material around it.
    view = cv2.getPerspectiveTransform(*_float32(window * shrunk, rectangle(0, 0, columns, rows)))
    outline = cv2.perspectiveTransform(rectangle(0, 0, *stones.faces.shape[::-1])[None], view)[0]
    (left, top), (width, height) = (-outline.min(0)).round().astype(int), np.ptp(outline, 0).astype(int) + 2
    onto = rectangle(left, top, left + columns, top + rows)
    view = cv2.getPerspectiveTransform(*_float32(window * shrunk - 0.5, onto - 0.5))
    lightness = np.where(stones.faces > 0, stones.fields[0], -1)
    cells, tones, masked = (
        cv2.warpPerspective(image.astype(np.float32), view, (width, height), flags=cv2.INTER_NEAREST)
        for image in (stones.cells, lightness, resize(once, stones.faces.shape)[0].numpy() > 0)
    )
    whole = [_stone(cells == number, tones) for number in np.unique(cells)[1:]]
    spare = [each for each in whole if not masked[each.at(masked.shape, each.centre)][each.face].any()] or whole
    whole.sort(key=lambda each: (each in spare, np.hypot(each.centre[0] - height / 2, each.centre[1] - width / 2)))
    shape = round(times[1] * rows), round(times[0] * columns)
    guide = tones[np.ix_(np.arange(shape[0]) % rows + top, np.arange(shape[1]) % columns + left)]
    laid, depth = _plan(whole, spare, (top, left), guide, regular=regular)

    zoom = np.divide(size, shape)
    source = warped(material, window, (round(height * zoom[0]), round(width * zoom[1])), onto=onto * zoom[::-1])
    planes = [plane.numpy() for image in source.images for plane in image]
    sums = torch.zeros(len(planes) + 1, *size)
    for stone, place in laid:
        _add_stone(sums, planes, stone, place, depth, regular=regular)
    parts = iter(sums[1:].div_(sums[0].clamp_min(1e-9)).split([len(image) for image in source.images]))
    tile = source.map(lambda _: next(parts))
    return replace(tile, normal=unit(tile.normal)), sum(stone.is_covered(depth, at) for stone, at in laid) / len(laid)


def _stone(cell: Bool[np.ndarray, "h w"], tones: Float[np.ndarray, "h w"]) -> _Stone:
    pixels = cv2.findNonZero(cell.view(np.uint8)).reshape(-1, 2)[:, ::-1]
    row, column = pixels.mean(0).round().astype(int).tolist()
    radius = np.abs(pixels - (row, column)).max() + round(0.7 * len(pixels) ** 0.5)
    inside = np.zeros((2 * radius + 1,) * 2, bool)
    inside[tuple((pixels - (row, column) + radius).T)] = True
    depth = cv2.GaussianBlur(distance_to(~inside) - distance_to(inside), (0, 0), 1)
    tones = tones[square(tones.shape, (row, column), radius)]
    face = inside & (tones >= 0)
    return _Stone((row, column), depth, face, float(np.median(tones[face])))


def _float32(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As OpenCV takes coordinates."""
    return first.astype(np.float32), second.astype(np.float32)


def _plan(
    whole: list[_Stone], spare: list[_Stone], origin: Size, guide: Float[np.ndarray, "h w"], *, regular: bool
) -> tuple[list[tuple[_Stone, Size]], Float[np.ndarray, "h w"]]:
    """The stones with their places in the tile, and how deep each pixel lies in a stone.

    The `guide` has the lightness that a `regular` pattern asks for, and -1 in its joints.
    """
    depth: np.ndarray = np.full(guide.shape, -1e3, np.float32)
    laid, chance = [], random.Random(0)
    usual, uses = float(np.median([stone.depth.max() for stone in whole])), Counter[_Stone]()

    def lay(stone: _Stone, place: Size) -> None:
        np.maximum.at(depth, stone.at(depth.shape, place), stone.depth)
        laid.append((stone, place))
        uses[stone] += not regular

    def offer(stone: _Stone, row: int, column: int) -> tuple[float, _Stone, Size]:
        """Where it covers this pixel and the most of the gap, close to the other stones; and how well."""
        left, top, width, height = cv2.boundingRect(stone.face.view(np.uint8))
        face, radius = stone.face[top : top + height, left : left + width], len(stone.face) // 2
        rows, columns = row + np.arange(1 - height, height), column + np.arange(1 - width, width)
        around = np.ix_(rows % depth.shape[0], columns % depth.shape[1])
        barred = (depth[around] > 0) | (regular & (np.abs(guide[around] - stone.tone) > _UNLIKE))
        gain = np.where(barred, -2, 1 if regular else np.maximum(1 + depth[around] / (4 * usual), 0.3))
        fits = cv2.matchTemplate(gain.astype(np.float32), face.astype(np.float32), cv2.TM_CCORR)
        down, across = divmod(int(np.where(face[::-1, ::-1], fits, -np.inf).argmax()), width)
        place = rows[down] + radius - top, columns[across] + radius - left
        return fits[down, across] + chance.random() * 0.3 * usual**2, stone, place

    for stone in whole:
        place = stone.centre[0] - origin[0], stone.centre[1] - origin[1]
        if (depth[stone.at(depth.shape, place)][stone.face] > 0).mean() < 0.15:
            lay(stone, place)
    faces = (distance_to(guide < 0) > 0.3 * usual) | (not regular)
    while (gap := faces & (depth < -0.55 * usual)).any():
        pixel = divmod(int(np.where(gap, np.abs(depth + usual), np.inf).argmin()), depth.shape[1])
        tried = sorted(chance.sample(spare, len(spare)), key=lambda stone: uses[stone])
        offers = (offer(stone, *pixel) for stone in tried[: _CHOICE if regular else _CHOICE // 4])
        lay(*max(offers, key=lambda each: each[0])[1:])
    return laid, depth


def _add_stone(
    sums: Tensor, planes: list[np.ndarray], stone: _Stone, place: Size, depth: np.ndarray, *, regular: bool
) -> None:
    """Add its weight and its weighted `planes` to `sums`, where no other stone of the plan has a greater `depth`."""
    share = (1 + stone.depth - depth[stone.at(depth.shape, place)]).clip(0)
    left, top, width, height = cv2.boundingRect((share > 0).view(np.uint8))
    radius, zoom = len(share) // 2, np.divide(sums.shape[1:], depth.shape)
    rows, columns = (
        np.arange(np.floor((at + first - radius - 1) * scale), (at + first + length - radius + 1) * scale)
        for at, first, length, scale in zip(place, (top, left), (height, width), zoom, strict=True)
    )
    x, y = np.meshgrid((columns + 0.5) / zoom[1] - 0.5 - place[1], (rows + 0.5) / zoom[0] - 0.5 - place[0])
    weight = cv2.remap(share, *_float32(x + radius, y + radius), cv2.INTER_LINEAR)
    if not regular or stone.is_covered(depth, place) or (share[stone.depth < -3] > 0.5).any():
        x, y = _stretched(stone, share, x, y)
    # A whole number of pixels between the stone's two places leaves it as sharp as it was.
    shift = np.round(np.subtract(stone.centre, place) * zoom) + (np.add(place, 0.5) * zoom - 0.5)
    where = _float32(x * zoom[1] + shift[1], y * zoom[0] + shift[0])
    piece = [
        weight,
        *(weight * cv2.remap(plane, *where, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT) for plane in planes),
    ]
    index = (rows[:, None] % sums.shape[1] * sums.shape[2] + columns % sums.shape[2]).astype(int)
    sums.flatten(1).index_add_(1, torch.from_numpy(index.ravel()), torch.from_numpy(np.stack(piece)).flatten(1))


def _stretched(stone: _Stone, share: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What to show at x and y from its centre, so that it fills its `share`. The joint keeps its width."""
    radius, moments = len(share) // 2, cv2.moments(share)
    middle = moments["m10"] / (moments["m00"] + 1e-9), moments["m01"] / (moments["m00"] + 1e-9)
    inside = cv2.remap(distance_to(share <= 0.5), *_float32(x + radius, y + radius), cv2.INTER_LINEAR)
    x, y = x + radius - middle[0], y + radius - middle[1]
    angle, distance = np.arctan2(y, x), np.hypot(x, y) + 1e-6

    def reach(region: np.ndarray, centre: tuple[float, float]) -> np.ndarray:
        rays = cv2.warpPolar(region, (2 * radius, 180), centre, radius, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS)
        return np.interp(angle, np.radians(np.arange(0, 360, 2)), rays.sum(1) / 2 + 1e-6, period=2 * np.pi)

    old, new = reach((stone.depth + 1).clip(0, 1), (radius, radius)), reach(share, middle)
    shown = distance + (old - new) * np.sin(np.pi / 2 * np.minimum(distance / new, 1))
    factor = shown.clip(old - inside**2, old) / distance  # Its edge shows the joint, however the rays meet that.
    return x * factor, y * factor
