"""Photos under a moved lamp, or a flatbed's scans, to shots."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.align.flatbed import turn_of
from svbrdf.capture.align.placing import Placement
from svbrdf.capture.align.plane import covered_corners
from svbrdf.capture.align.setups import is_blank
from svbrdf.capture.align.tripod import still_photos, tripod_shifts
from svbrdf.capture.frame.framing import Framing
from svbrdf.capture.geometry import SQUARE, is_inside, size_within, to_surface, transform, translation
from svbrdf.capture.lights import choosing
from svbrdf.capture.lights.backlight import Mask, opacity_from, shadow_sides, wholly_solid
from svbrdf.capture.lights.ball import ball_mask
from svbrdf.capture.lights.color import calibrate, tell_chart
from svbrdf.capture.lights.directions import estimate_directions
from svbrdf.capture.read import looks
from svbrdf.capture.read.looks import FEWEST_LAMPS
from svbrdf.capture.read.series import Series
from svbrdf.capture.read.views import View, read_again, thumbnails
from svbrdf.capture.request import Arrangement, Request
from svbrdf.capture.shots import CLIPPED, FAR, Shots, without_gaps
from svbrdf.errors import UserError
from svbrdf.io.photo_sets import PhotoFiles
from svbrdf.material import resize
from svbrdf.metrics import shown

logger = logging.getLogger(__name__)

_SIDE = 320
_USUAL_CAMERA = 0.0, 0.0, 6.0
"""Where nothing tells it."""


def arrange_lamps(given: PhotoFiles, request: Request, series: Series) -> Arrangement:
    framing = request.framing(series.lit + series.having("off") + series.having("backlit") + series.having("crossed"))
    if thumbnails(series.lit).mean() < 1e-4:
        raise UserError(f"{series.lit[0].path} and the other photos are too dark to show anything; expose them longer")
    if given.directions is None:
        tell_chart(series)
        looks.tell_backlit(series)
        looks.tell_crossed(series)
        _leave_out_strays(series)
    if given.directions is None or series.having("off"):
        looks.tell_lamp_off(series)
    partners = _crossed_partners(series)
    listed = choosing.listed_directions(series, given, request.lamps, request.ball, request.focal(framing.photo_size))
    if len(views := series.lit) < FEWEST_LAMPS:
        why = "".join(f"; {name}: {reason}" for name, reason in series.left_out.items())
        raise UserError(f"a moved lamp needs {FEWEST_LAMPS} photos with the lamp on, and there are {len(views)}{why}")

    shifts = tripod_shifts(views, estimate_directions(thumbnails(views), [None] * len(views)).towards)
    placed = {view: translation(shift) for view, shift in zip(views, shifts, strict=True)}
    photos = framing.apply_all(placed, request.photo_encoding)
    crossed = (
        framing.apply_all({partners[view]: placed[view] for view in views}, request.photo_encoding)
        if partners
        else None
    )
    stacks = [photos] if crossed is None else [photos, crossed]
    colors = sum(partners.get(view, view).small.float() for view in views) / torch.tensor(len(views))
    for off in series.having("off"):
        room, colors = _framed([off], framing, request), (colors - off.small).clamp_min(0)
        for photo in (photo for stack in stacks for photo in stack):
            # A clipped value stays as it is: dimmed, it would pass for a measurement.
            photo.copy_(photo.where(photo >= CLIPPED, (photo - room).clamp_min(0)))

    calibration = calibrate(series, colors, views[0].to_texture, request.grey)
    opacity, translucent = _opacity(series, framing, request)
    shadows = None if opacity is None else shadow_sides(_small(photos), opacity)
    # The fit takes what is black for a flat backdrop.
    kept = (1 - ball_mask(listed.balls, framing)) * (1 if opacity is None else wholly_solid(opacity))
    for stack in stacks:
        if calibration is not None:
            calibration.recolor(stack)
        stack *= kept
    lamps = choosing.choose(
        series, _small(stacks[-1]), listed, framing, request.light_from, request.lamp_elevation, shadows
    )
    shots = lamp_shots(
        photos, lamps.towards, framing.camera.tolist() if request.fov or views[0].focal else _USUAL_CAMERA
    )
    shots = replace(shots, positions_known=lamps.known, crossed=crossed, translucent=translucent)
    return Arrangement(
        "lamp",
        series,
        shots,
        framing,
        lamps.source,
        lamps.doubts,
        lamps.failure,
        calibration,
        None,
        listed.balls,
        opacity,
    )


def arrange_scans(request: Request, series: Series, scans: Placement) -> Arrangement:
    """In the first scan's frame, as far as all the others cover it."""
    first, inner = series.lit[0], np.array(scans.size[::-1]) * (0.5 + 0.49 * SQUARE)
    if request.corners is None and not all(
        is_inside(transform(to, inner), view.size).all() for view, to in scans.homographies.items()
    ):
        corners = covered_corners(scans, np.linalg.inv(to_surface(scans.size)), len(series.lit))
        request = replace(request, corners=corners)
    framing = request.framing([first])
    photos = without_gaps(framing.apply_all(scans.homographies, request.photo_encoding, gaps=True))
    calibration = calibrate(series, first.small.float(), first.to_texture, request.grey)
    if calibration is not None:
        calibration.recolor(photos)
    turns = [turn_of(to) for to in scans.homographies.values()]
    lamps = choosing.for_scans(_small(photos), turns, framing, request.light_from, request.lamp_elevation)
    shots, opacity = lamp_shots(photos, lamps.towards, (0, 0, FAR)), _opacity(series, framing, request)[0]
    return Arrangement(
        "flatbed", series, shots, framing, lamps.source, lamps.doubts, None, calibration, opacity=opacity
    )


def lamp_shots(
    photos: Float[Tensor, "n 3 h w"], towards: Float[Tensor, "n 3"], camera: Sequence[float] = _USUAL_CAMERA
) -> Shots:
    """With far lamps. The fit finds how near they and the camera are."""
    return Shots(photos, towards * FAR, torch.tensor(camera).float().expand(len(photos), 3), lamp=True)


def _small(photos: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "n 3 h2 w2"]:
    return torch.stack([resize(photo.float(), size_within(photos.shape[-2:], _SIDE)) for photo in photos])


def _leave_out_strays(series: Series) -> None:
    """Photos that have texture enough to match the others, and do not."""
    views = series.lit
    still, contrasts = still_photos(views), np.array([view.texture.contrast for view in views])
    if still.sum() >= max(FEWEST_LAMPS, 0.6 * len(views)):
        for index in np.flatnonzero(~still & (contrasts > 0.5 * np.median(contrasts))):
            if views[index] not in series.roles:
                series.leave_out(views[index], "it is not in line with the others")
    elif not still.any() and not is_blank(views):
        logger.warning("the photos do not seem to be in line; with a moved lamp, the camera must stand still")


def _crossed_partners(series: Series) -> dict[View, View]:
    """By their order, each parallel photo's crossed one."""
    crossed = series.having("crossed")
    if len(crossed) == len(series.lit):
        return dict(zip(series.lit, crossed, strict=True))
    for view in crossed:
        series.leave_out(view, f"{len(crossed)} crossed photos do not pair with {len(series.lit)} parallel ones")
    return {}


def _framed(views: list[View], framing: Framing, request: Request) -> Float[Tensor, "3 h w"]:
    """The mean of photos that are in line with the first."""
    photos = (framing.apply_all({view: np.eye(3)}, request.photo_encoding)[0].float() for view in views)
    return sum(photos, torch.zeros(3, *framing.size)) / len(views)


def _opacity(series: Series, framing: Framing, request: Request) -> tuple[Mask | None, Mask | None]:
    """And where light shines through the sample."""
    if views := series.having("mask"):
        opacity, translucent = framing.apply_to_mask(shown(next(read_again(views[:1], None))[:1])), None
    elif views := series.having("backlit"):
        opacity, translucent = opacity_from(_framed(views, framing, request))
    if views and 0.001 < opacity.mean() < 0.9999:
        return opacity, translucent
    for view in views:
        series.leave_out(view, f"it was taken for {series.roles[view]}, but shows no outline")
    return None, None
