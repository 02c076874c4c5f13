"""Aligned photos under a moved lamp to shots: which photos serve, and where each one's lamp was."""

import logging
import math
from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.align.setups import Verdict, is_blank
from svbrdf.capture.align.tripod import steadied, still_photos, tripod_shifts
from svbrdf.capture.frame.framing import Framing
from svbrdf.capture.lights import directions as lamps
from svbrdf.capture.lights.checking import contradiction, seem_reversed
from svbrdf.capture.read.names import azimuths_in_names, named_off
from svbrdf.capture.read.views import View
from svbrdf.capture.request import Arrangement, Request, frame_fixed, read_framed
from svbrdf.capture.shots import FAR, Shots
from svbrdf.errors import UserError
from svbrdf.io.photo_sets import PhotoFiles
from svbrdf.material import fit_size, resize

logger = logging.getLogger(__name__)

FEWEST_LAMPS = 3
_LOWEST = 4.0
"""Degrees of elevation. A lamp below them leaves nearly everything in shadow."""
_DARK = 0.08
"""Of the usual brightness: below it, the lamp was off."""
_SIDE = 320
_USUAL_CAMERA = 0.0, 0.0, 6.0
"""Where nothing tells it."""


def arrange_lamps(given: PhotoFiles, request: Request, verdict: Verdict, views: list[View]) -> Arrangement:
    if len(request.light_from) > len(views):
        raise UserError(f"--light-from has {len(request.light_from)} directions, for {len(views)} photos")
    framing, shifts = frame_fixed(views, request), tripod_shifts(views)
    photos = read_framed(
        views, framing.size, request, lambda index, photo: framing.apply(steadied(photo, shifts[index]))
    )
    small = _small(photos)
    if small.mean() < 1e-4:
        raise UserError(f"{views[0].path} and the other photos are too dark to show anything; expose them longer")

    listed = None if given.directions is None else given.directions[[given.files.index(view.path) for view in views]]
    left_out = _strays(views) | _take_out_room_light(photos, small, views) if listed is None else _unlit(small, listed)
    used = [index for index in range(len(views)) if index not in left_out]
    reasons = {views[index].name: why for index, why in left_out.items()}
    if len(used) < FEWEST_LAMPS:
        why = "".join(f"; {name}: {reason}" for name, reason in reasons.items())
        raise UserError(f"a moved lamp needs {FEWEST_LAMPS} photos with the lamp on, and there are {len(used)}{why}")
    for slot, index in enumerate(used):
        photos[slot] = photos[index]
    photos = photos[: len(used)]

    small, names = _small(photos), [views[index].name for index in used]
    if listed is not None:
        towards, source, doubts = _turned(listed[used], framing), "the .lp file", []
        against = contradiction(small, towards[:, :2], names)
        if seem_reversed(small, towards[:, :2]):
            doubts = ["The surface comes out as a dish. If it is none, the .lp file's directions are all reversed."]
    else:
        azimuths, source = _given_azimuths(views, used, request.light_from, framing)
        if source == "the photos" and not lamps.light_moves(small):
            raise UserError(f"{views[0].path}: neither the camera nor the light seems to move; use `svbrdf predict`")
        found = lamps.estimate_directions(small, azimuths)
        towards, doubts, against = found.towards, _doubts(found), _against_azimuths(small, azimuths, names)
    return Arrangement(
        verdict,
        lamp_shots(photos, towards, framing.camera.tolist() if request.fov or views[0].focal else _USUAL_CAMERA),
        names,
        framing,
        source,
        reasons,
        doubts=doubts,
        measured=listed is not None,
        failure=against and f"the photos contradict the lamps' directions from {source}: {against}",
    )


def lamp_shots(
    photos: Float[Tensor, "n 3 h w"], towards: Float[Tensor, "n 3"], camera: Sequence[float] = _USUAL_CAMERA
) -> Shots:
    """With far lamps. The fit finds how near they and the camera are."""
    return Shots(photos, towards * FAR, torch.tensor(camera).float().expand(len(photos), 3), lamp=True)


def _small(photos: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "n 3 h2 w2"]:
    size = fit_size(photos.shape[-2:], min(_SIDE, max(photos.shape[-2:])))
    return torch.stack([resize(photo.float(), size) for photo in photos])


def _strays(views: list[View]) -> dict[int, str]:
    """Photos that have texture enough to match the others, and do not."""
    still, contrasts = still_photos(views), np.array([view.texture.contrast for view in views])
    if still.sum() < max(FEWEST_LAMPS, 0.6 * len(views)):
        if not still.any() and not is_blank(views):
            logger.warning("the photos do not seem to be in line; with a moved lamp, the camera must stand still")
        return {}
    strays = np.flatnonzero(~still & (contrasts > 0.5 * np.median(contrasts)))
    return dict.fromkeys(strays.tolist(), "it is not in line with the others")


def _take_out_room_light(photos: lamps.Photos, small: Float[Tensor, "n 3 h2 w2"], views: list[View]) -> dict[int, str]:
    """Subtract the photo with the lamp off from the others, in place. Returns it, and any like it.

    `small` are copies of the photos to judge by, and stay as they are.
    """
    off = named_off([view.path for view in views])
    if off is None and len(photos) > FEWEST_LAMPS:
        off = lamps.find_lamp_off(small)
    if off is None:
        return {}
    if not lamps.is_darkest(small, off):
        return {off: "the lamp was off, but it was exposed longer than the others, so it cannot be subtracted"}
    lamps.subtract_room_light(photos, off)
    left = (small - small[off]).clamp_min(0).mean((1, 2, 3))
    further = dict.fromkeys((left < _DARK * left.quantile(0.75)).nonzero().flatten().tolist(), "the lamp was off")
    return further | {off: "the lamp was off, so its light is subtracted from the others"}


def _unlit(photos: Float[Tensor, "n 3 h w"], towards: Float[Tensor, "n 3"]) -> dict[int, str]:
    """Of photos whose lamps are known."""
    brightness = photos.mean((1, 2, 3)) / towards[:, 2].clamp_min(0.05)
    dark, low = brightness < _DARK * brightness.median(), towards[:, 2] < math.sin(math.radians(_LOWEST))
    unlit = dict.fromkeys(dark.nonzero().flatten().tolist(), "it is dark, as if the lamp was off")
    return unlit | dict.fromkeys(low.nonzero().flatten().tolist(), f"its lamp is under {_LOWEST:g}° above the surface")


def _turned(towards: Float[Tensor, "n 3"], framing: Framing) -> Float[Tensor, "n 3"]:
    """From the axes of the whole photo to those of the crop."""
    azimuths = torch.atan2(towards[:, 1], towards[:, 0]).rad2deg().tolist()
    turned, sideways = torch.tensor([framing.azimuth(each) for each in azimuths]).deg2rad(), towards[:, :2].norm(dim=1)
    return torch.stack([sideways * turned.cos(), sideways * turned.sin(), towards[:, 2]], dim=1)


def _given_azimuths(
    views: list[View], used: list[int], light_from: Sequence[float], framing: Framing
) -> tuple[list[float | None], str]:
    """For each of the `used` views, its lamp's side in the crop or None; and what tells the sides."""
    named = azimuths_in_names([view.path for view in views])
    # A list that is not as long as the set passes over the photos that were left out.
    told = dict(zip(range(len(views)) if len(light_from) == len(views) else used, light_from, strict=False))
    azimuths = [None if (given := told.get(index, named[index])) is None else framing.azimuth(given) for index in used]
    source = "--light-from" if told else "the photos" if azimuths.count(None) == len(used) else "the photos' names"
    return azimuths, source


def _against_azimuths(photos: lamps.Photos, azimuths: Sequence[float | None], names: Sequence[str]) -> str | None:
    known = {index: math.radians(azimuth) for index, azimuth in enumerate(azimuths) if azimuth is not None}
    if len(known) < FEWEST_LAMPS:
        return None
    angles, slant = torch.tensor([*known.values()]), math.cos(math.radians(lamps.USUAL_ELEVATION))
    sideways = slant * torch.stack([angles.cos(), angles.sin()], dim=1)
    if seem_reversed(photos[[*known]], sideways):
        return "each photo is darker on its lamp's side, as if the shadows' sides were given"
    return contradiction(photos[[*known]], sideways, [names[index] for index in known])


def _doubts(found: lamps.Directions) -> list[str]:
    doubts = [f"The lamps were taken to be {lamps.USUAL_ELEVATION:g}° up. If they were lower, give a --relief below 1."]
    if not found.sure:
        doubts.append("The photos hardly tell the lamps' sides, so bumps may be dents: give --light-from.")
    return doubts
