"""Telling how a set of photos was taken: by a hand-held phone with its flash, or by a fixed camera with a lamp."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.align.matching import follow, match_by_keypoints
from svbrdf.capture.align.tripod import likeness, shading_reverses, still_photos
from svbrdf.capture.geometry import SQUARE, Array, transform
from svbrdf.capture.read.texture import SIDE, Texture
from svbrdf.capture.read.views import View, thumbnails
from svbrdf.io.roles import azimuths_in_names
from svbrdf.material import resize, size_within
from svbrdf.material.resampling import blur
from svbrdf.render import surface_points
from svbrdf.threads import in_threads

logger = logging.getLogger(__name__)

Setup = Literal["phone", "lamp", "flatbed"]

_HIGHLIGHT, _NO_SHADOWS, _SHADOWS = 0.12, -0.05, -0.4
"""Limits of `_patchiness`."""
_MOST = 0.6
_CENTRAL = 0.5
"""Surface units from the middle, within which a photo's broad light peaks if its flash was above that."""
_IN_PLACE = 0.6
"""A correlation."""
_FEWEST_PIXELS, _MOST_CHECKED = 96, 8


@dataclass(frozen=True)
class Verdict:
    setup: Setup
    reason: str
    """The reason shown to the user."""


def tell_setup(views: list[View]) -> Verdict:
    named = [azimuth is not None for azimuth in azimuths_in_names([view.path for view in views])]
    as_lamps = sum(named) >= 3 and len({view.size for view in views}) == 1 and not _flash_fired(views)
    if as_lamps and (still_photos(views).mean() > _MOST or shading_reverses(views) or not _moves(views)):
        return Verdict("lamp", "the photos' names give the lamp's side")
    if not camera_is_still(views):
        return Verdict("phone", "the camera moves")
    if _flash_fired(views):
        return Verdict("phone", "the photos say that the flash fired")
    # Photos that are in line as a camera wrote them were not taken by hand.
    if all(view.focal is view.flash_fired is None for view in views) and _lit_from_above(thumbnails(views)):
        return Verdict("phone", "the photos are aligned, and each is brightest around a spot of its own")
    return Verdict("lamp", "the camera stands still")


def warn_unless_aligned_flash(
    photos: Float[Tensor, "n 3 h w"], files: Sequence[Path], tell_light: Callable[[Tensor], str], placed: bool = False
) -> None:
    """For commands that take photos as they are. Those that a capture file has `placed` were lit as it says."""
    size = size_within(photos.shape[-2:], SIDE)
    if len(photos) < 2 or min(size) < _FEWEST_PIXELS:
        return
    views = [View.in_memory(files[0], resize(photo.float(), size)) for photo in photos[:_MOST_CHECKED]]
    if not camera_is_still(views) and not is_blank(views):
        logger.warning("the photos do not seem to be aligned, so the maps will be ghosted; `svbrdf scan` aligns them")
    elif len(views) > 2 and not placed and (patchiness := _patchiness(thumbnails(views))) <= _HIGHLIGHT:
        named = sum(azimuth is not None for azimuth in azimuths_in_names(files))
        no_flash = sum(tell_light(photo[None]) != "flash" for photo in thumbnails(views))
        if named >= 3 or patchiness < _SHADOWS or 2 * no_flash >= len(views):
            logger.warning(
                "the photos seem lit by a lamp from the side, so the relief may be inverted; use `svbrdf scan`"
            )


def camera_is_still(views: list[View]) -> bool:
    if len(views) > 2 and shading_reverses(views):
        return True
    # Photos also agree in place if only their middles do, or the sensor's own pattern, or dust on the lens.
    return bool(still_photos(views).mean() > _MOST) and (_each_has_its_like(views) or not _moves(views))


def _each_has_its_like(views: list[View]) -> bool:
    """In detail that is too broad for a sensor's pattern."""
    alike = np.abs(likeness([view.texture for view in views], 2, 8)) - np.eye(len(views))
    return bool(np.median(alike.max(1)) > _IN_PLACE)


def _moves(views: list[View]) -> bool:
    """Whether most of a few photos match the first somewhere else than in place."""
    first, others = views[0].texture, [view.texture for view in views[1 :: max(1, len(views) // 3)]]

    def moves(other: Texture) -> bool:
        match = match_by_keypoints(first, other) or follow(first, other, np.eye(3))
        return bool(match and is_move(match.homography, first.size) and not _only_turns(match.homography, first.size))

    return sum(in_threads(moves, others)) > len(others) / 2


def _only_turns(homography: Array, size: tuple[int, int]) -> bool:
    """A round boss under another lamp looks like the same photo, turned. A hand would also tilt, or come nearer."""
    places = np.array(size[::-1]) * (0.5 + 0.3 * SQUARE)
    before, after = ((each - each.mean(0)) @ [1, 1j] for each in (places, transform(homography, places)))
    turn = np.angle(np.vdot(before, after))
    return bool(abs(turn) > math.radians(25) and np.abs(after - before * np.exp(1j * turn)).max() < 0.01 * max(size))


def is_move(homography: Array, size: tuple[int, int]) -> bool:
    """Whether it shifts or warps a photo by more than a tripod's slip, or moving shade, would."""
    places = np.array(size[::-1]) * (0.5 + 0.3 * SQUARE)
    moves, side = transform(homography, places) - places, max(*size, 320)
    return bool(np.abs(moves).max() > 0.03 * side or np.abs(moves - moves.mean(0)).max() > 0.01 * side)


def _flash_fired(views: list[View]) -> bool:
    return sum(bool(view.flash_fired) for view in views) > len(views) / 2


def is_blank(views: list[View]) -> bool:
    """Whether the photos have too little fine texture to tell if the camera moved."""
    return min(views[0].size) < _FEWEST_PIXELS or all(view.texture.contrast < 0.003 for view in views)


def _lit_from_above(photos: Float[Tensor, "n 3 h w"]) -> bool:
    """Whether these look like straightened flash photos: one from above the middle, and the others from around it.

    A lamp's highlight wanders too. But it is a small glint on a boss, or else mostly lies beyond the frame.
    """
    blocks = resize(photos.mean(1, keepdim=True), (96, 96)).view(-1, 12, 8, 12, 8)
    cells = blocks.transpose(2, 3).flatten(3).median(3).values
    brightest = cells.amax(0)
    if (brightest < 0.15 * brightest.quantile(0.9)).float().mean() > 0.25:
        return False  # A sample on a dark backdrop.
    logs, (x, y, _) = blur(cells.add(0.003).log(), 1).flatten(1), surface_points((12, 12)).flatten(1)
    fit = logs @ torch.linalg.pinv(torch.stack([x * x + y * y, x, y, torch.ones_like(x)]))
    curvature, slopes, own_slopes = fit[:, 0], fit[:, 1:3], fit[:, 1:3] - fit[:, 1:3].mean(0)
    # Unlike a lamp at the side, a flash casts no shadow, and its photos are about equally bright.
    patchiness, levels = _patchiness(photos), photos.mean((1, 2, 3)).log()
    one_is_central = (slopes.norm(dim=1) < -2 * _CENTRAL * curvature).any()
    peaks = torch.maximum(x.abs(), y.abs())[(logs - logs.quantile(0.25, dim=0)).argmax(1)]
    steep = levels.std() < 0.14 and own_slopes.norm(dim=1).median() > 0.5  # Towards a peak at the edge.
    most_have_a_peak = curvature.quantile(0.7) < -0.05 or peaks.quantile(0.7) < 0.9 or steep
    is_glossy = one_is_central and most_have_a_peak and patchiness > _HIGHLIGHT
    return bool(is_glossy or (patchiness > _NO_SHADOWS and _pool_wanders(curvature, own_slopes, levels)))


def _pool_wanders(curvature: Float[Tensor, " n"], slopes: Float[Tensor, "n 2"], levels: Float[Tensor, " n"]) -> bool:
    """Whether the log of the light has a peak that lies amid the others in one photo, and nearby in the rest.

    A matte surface shows no more of a flash. Dark corners stay in place, and a side lamp's peak lies far off.
    """
    if curvature.quantile(0.75) > -0.055 or levels.std() > 0.45 or len(levels) < 3:
        return False
    peaks = slopes / (-2 * curvature.median())
    (distances, order), spread = peaks.norm(dim=1).sort(), torch.linalg.svdvals(peaks)[1] / math.sqrt(len(peaks))
    # Lamps beside the camera stand together, and at a locked exposure all those at the sides are darker alike.
    outer = levels[order[len(order) // 2 :]]
    if distances[1] < 0.35 * distances.median() or (levels[order[0]] - outer.mean() > 0.2 and outer.std() < 0.05):
        return False
    moves = spread > 0.2 and slopes.norm(dim=1).median() > 0.1
    return bool(moves and distances[0] < 0.6 * distances.median() and distances.quantile(0.7) < 3)


def _patchiness(photos: Float[Tensor, "n 3 h w"]) -> float:
    """By how much a photo's lightest patch stands out more than its darkest: above 0 for highlights, below for shadows.

    Patches are in the log of the photo over the others, less the plane that a lamp's fall-off would give.
    """
    logs = blur(resize(photos.mean(1), (32, 32)).add(0.003).log(), 1.5).flatten(1)
    logs = logs - logs.median(1, keepdim=True).values
    logs = logs - logs.median(0).values
    plane = (surface_points((32, 32)) + torch.tensor([0, 0, 1])[:, None, None]).flatten(1)
    patches = logs - logs @ torch.linalg.pinv(plane) @ plane
    return (patches.amax(1).median() + patches.amin(1).median()).item()
