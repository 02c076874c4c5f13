"""Cutting a tile out of a material. Nothing in it is copied or mirrored.

The window is resampled to the tile's size, with its spare margin. That margin is laid over the opposite edge and
let in along a minimum-error cut (Efros and Freeman 2001). Only the difference in level is blended.
"""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.errors import UserError
from svbrdf.material.maps import Material, normal_from_tilt, row_bands, tilt_from_normal, unit
from svbrdf.material.resampling import Size, blur, resample
from svbrdf.material.seams import IS_COLOR, WEIGHTS, cheapest_path, perceptual
from svbrdf.material.window import Window

_LONGEST_SIDE = 26000
"""With its margin, the most that OpenCV resamples."""
_LEVELLING = 0.3
"""The part of the side over which a broad difference between the two ends is spread."""


@torch.no_grad()
def cut_tile(
    material: Material, height: Float[Tensor, "1 h w"] | None, window: Window, size: Size
) -> tuple[Material, Float[Tensor, "1 h2 w2"] | None]:
    """The window as a material of `size` that wraps, and the same of its height, which is in surface units."""
    if max(size) > _LONGEST_SIDE:
        raise UserError(f"a tile may be {_LONGEST_SIDE} pixels long, not {max(size)}: give --size or --square")
    spare_columns, spare_rows = (window.spare * torch.tensor(size[::-1])).long().clamp_min(1).tolist()
    layers = [*material.maps, *([] if height is None else [height])]
    layers = _warped(layers, window, size, (size[0] + spare_rows, size[1] + spare_columns))

    # From the tile's pixels to the material's. A zoom keeps the slopes, and a turn or a stretch does not.
    jacobian = (
        torch.stack([window.across / size[1], window.down / size[0]], 1) * torch.tensor(material.size[::-1])[:, None]
    )
    zoom = jacobian.det().sqrt().item()
    turn = jacobian.T / zoom * torch.tensor([[1, -1], [-1, 1]])  # Y is up, and rows go down
    for rows in row_bands(layers[0].shape[1:]):
        layers[0][:, rows] = normal_from_tilt(torch.tensordot(turn, tilt_from_normal(layers[0][:, rows]), 1))
    if height is not None:
        layers[4] *= max(material.size) / (zoom * max(size))

    left = _join([image.mT for image in layers], size[1], lean_channel=0, closed=False)
    layers = [image[..., left : left + size[1]] for image in layers]
    top = _join(layers, size[0], lean_channel=1, closed=True)
    for index, image in enumerate(layers):
        layers[index] = image[:, top : top + size[0]].contiguous()
    return Material(*layers[:4]), None if height is None else layers[4]


def _warped(layers: list[Tensor], window: Window, size: Size, extended: Size) -> list[Tensor]:
    rows, columns = layers[0].shape[1:]
    # Interpolation alone would alias where the tile has fewer pixels than the window.
    rows = min(rows, round(size[0] / window.down[1].item()))
    columns = min(columns, round(size[1] / window.across[0].item()))
    s, t = (torch.arange(extended[1]) + 0.5) / size[1], (torch.arange(extended[0]) + 0.5) / size[0]
    places = torch.empty(*extended, 2)
    for band in row_bands(extended):
        places[band] = window.points(s, t[band, None]) * torch.tensor([columns, rows]) - 0.5
    results = []
    for image in layers:
        result = torch.empty(len(image), *extended)
        for plane, target in zip(resample(image, (rows, columns)).numpy(), result.numpy(), strict=True):
            cv2.remap(plane, places.numpy(), None, cv2.INTER_CUBIC, target, cv2.BORDER_REFLECT)
            np.clip(target, plane.min(), plane.max(), out=target)
        results.append(result)
    return results


def _join(layers: list[Tensor], rows: int, *, lean_channel: int, closed: bool) -> int:
    """Make the rows from `rows` on the same as the first ones, in place. Returns the row to start the tile with.

    `closed` keeps columns that wrap already doing so.
    """
    spare = layers[0].shape[1] - rows
    place = (torch.arange(spare)[:, None] + 0.5) / spare
    kinds = list(zip(layers, (*IS_COLOR, False), (*WEIGHTS, 0), strict=False))

    error, levelled = torch.zeros(spare, layers[0].shape[2]), []
    for image, is_color, weight in kinds:
        _level_ends(image, rows, is_color=is_color, is_normal=image is layers[0], closed=closed)
        before, after = (
            perceptual(image[:, part].contiguous(), is_color) for part in (slice(rows, None), slice(spare))
        )
        level = blur(after - before, max(2.0, spare / 3), wraps=closed)
        before, after = before + place * level, after - (1 - place) * level
        error += weight**2 * (after - before).square_().sum(0)
        levelled.append((before, after))
    path = cheapest_path(F.avg_pool2d(error[None], 3, 1, 1, count_include_pad=False)[0], closed)

    # Just wide enough to hide the cut's stair steps; a wider blend would show both sides at once.
    feather = min(max(1.0, min(rows / 256, 4.0)), spare / 2)
    middle = (path + 0.5).clamp(feather, spare - feather)
    share = ((place * spare - middle) / (2 * feather) + 0.5).clamp_(0, 1)
    excess = torch.zeros(spare)
    for (image, is_color, _), (before, after) in zip(kinds, levelled, strict=True):
        joined = before.lerp_(after, share)
        joined = joined.clamp_min_(0).square_() if is_color else joined
        joined.clamp_(*_limits(image[:, :spare], image[:, rows:]))
        image[:, :spare] = image[:, rows:] = unit(joined) if image is layers[0] else joined
        steps = image[:, rows - 1 :].diff(dim=1).abs_().mean((0, 2))
        excess = torch.maximum(excess, steps / (steps.mean() + 1e-4))
    slopes = layers[0][lean_channel, rows - 1 :].abs().mean(1)
    excess = torch.maximum(excess, (slopes[:-1] + slopes[1:]) / (2 * slopes.mean() + 1e-4))  # the height's steps
    # A program that does not filter across the border shows a line there, so it goes where no map jumps.
    return int((excess + 0.2 * (place[:, 0] - 0.5).abs()).argmin())


def _level_ends(image: Tensor, rows: int, *, is_color: bool, is_normal: bool, closed: bool) -> None:
    """Bring the first rows and those from `rows` on to one level, in place. A thin overlap alone would show a step."""
    spare = image.shape[1] - rows
    reach = round(_LEVELLING * rows - spare) // 2
    if reach <= spare // 4:
        return
    parts = image[:, rows - reach :], image[:, : spare + reach]
    before, after = (perceptual(part.clone(), is_color) for part in parts)
    gap = blur(
        (after[:, :spare] - before[:, reach:]).mean(1, keepdim=True), max(1.0, image.shape[2] / 32), wraps=closed
    )
    progress = (torch.arange(spare + 2 * reach)[:, None] + 0.5) / (spare + 2 * reach)
    before.addcmul_(progress[: spare + reach], gap)
    after.addcmul_(progress[reach:] - 1, gap)
    low, high = _limits(*parts)
    for part, levelled in zip(parts, (before, after), strict=True):
        levelled = (levelled.clamp_min_(0).square_() if is_color else levelled).clamp_(low, high)
        part.copy_(unit(levelled) if is_normal else levelled)


def _limits(one: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Levelling overshoots, and is kept to the values that each channel has."""
    low = torch.minimum(one.amin((1, 2), keepdim=True), other.amin((1, 2), keepdim=True))
    return low, torch.maximum(one.amax((1, 2), keepdim=True), other.amax((1, 2), keepdim=True))
