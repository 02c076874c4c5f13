"""Telling how a set of photos was taken: by a hand-held phone with its flash, or by a fixed camera with a lamp."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.lamps import azimuths_in_names
from svbrdf.capture.markers import SQUARE, Array, transform
from svbrdf.capture.matching import SIDE, follow, match_by_keypoints
from svbrdf.capture.tripod import still_photos
from svbrdf.capture.views import View, thumbnails
from svbrdf.io.photos import Photo
from svbrdf.material import fit_size, resize
from svbrdf.material.resampling import blur
from svbrdf.render import surface_points

logger = logging.getLogger(__name__)

Setup = Literal["phone", "lamp"]

_HIGHLIGHT, _SHADOWS = 0.15, -0.4
"""Limits of `_patchiness`, which part 8 real lamp sets from 13 of 19 real captures. The other 6 are matte."""
_FEWEST_PIXELS, _MOST_CHECKED = 96, 8


@dataclass(frozen=True)
class Verdict:
    setup: Setup
    reason: str
    """Fit to follow "since"."""


def tell_setup(views: list[View]) -> Verdict:
    named = [azimuth is not None for azimuth in azimuths_in_names([view.path for view in views])]
    if not camera_is_still(views):
        if sum(named) >= 3 and len({view.size for view in views}) == 1 and not _flash_fired(views) and is_blank(views):
            return Verdict("lamp", "the photos' names give the lamp's side")
        return Verdict("phone", "the camera moves")
    if _flash_fired(views):
        return Verdict("phone", "the photos say that the flash fired")
    if sum(named) >= 3:
        return Verdict("lamp", "the camera stands still, and the photos' names give the lamp's side")
    if _patchiness(thumbnails(views)) > _HIGHLIGHT:
        return Verdict("phone", "the photos are aligned, and a highlight wanders over them")
    return Verdict("lamp", "the camera stands still")


def warn_unless_aligned_flash(
    photos: Float[Tensor, "n 3 h w"], files: Sequence[Path], tell_light: Callable[[Tensor], str], placed: bool = False
) -> None:
    """For commands that take photos as they are. Those that a capture file has `placed` were lit as it says."""
    size = fit_size(photos.shape[-2:], min(SIDE, max(photos.shape[-2:])))
    if len(photos) < 2 or min(size) < _FEWEST_PIXELS:
        return
    views = [View.of(Photo(resize(photo.float(), size), files[0])) for photo in photos[:_MOST_CHECKED]]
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
    if still_photos(views).mean() <= 0.6:
        return False
    # They also agree in place if only their middles do, or the sensor's own pattern, or dust on the lens.
    first, others = views[0].texture, [view.texture for view in views[1 :: max(1, len(views) // 3)]]
    matches = (match_by_keypoints(first, other) or follow(first, other, np.eye(3)) for other in others)
    return sum(is_move(match.homography, first.size) for match in matches if match) <= len(others) / 2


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


def _patchiness(photos: Float[Tensor, "n 3 h w"]) -> float:
    """By how much a photo's lightest patch stands out more than its darkest: above 0 for highlights, below for shadows.

    Patches are in the log of the photo over the others, less the plane that a lamp's fall-off would give.
    """
    logs = blur(F.adaptive_avg_pool2d(photos.mean(1), 32).add(0.003).log(), 1.5).flatten(1)
    logs = logs - logs.median(1, keepdim=True).values
    logs = logs - logs.median(0).values
    plane = (surface_points((32, 32)) + torch.tensor([0, 0, 1])[:, None, None]).flatten(1)
    patches = logs - logs @ torch.linalg.pinv(plane) @ plane
    return (patches.amax(1).median() + patches.amin(1).median()).item()
