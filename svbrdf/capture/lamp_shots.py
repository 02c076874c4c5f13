"""Photos under a moved lamp, or a flatbed's scans, to shots."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.align.flatbed import covered_by_all, turn_of
from svbrdf.capture.align.placing import Placement
from svbrdf.capture.align.setups import is_blank
from svbrdf.capture.align.tripod import still_photos, tripod_shifts
from svbrdf.capture.frame.framing import Framing
from svbrdf.capture.geometry import Array, translation
from svbrdf.capture.lights import choosing
from svbrdf.capture.lights.backlight import Mask, black_out_backdrop, opacity_from, shadow_sides
from svbrdf.capture.lights.ball import ball_mask
from svbrdf.capture.lights.color import Calibration, calibrate, tell_chart
from svbrdf.capture.lights.directions import estimate_directions
from svbrdf.capture.read import looks
from svbrdf.capture.read.looks import FEWEST_LAMPS
from svbrdf.capture.read.series import Series
from svbrdf.capture.read.views import View, thumbnails
from svbrdf.capture.request import Arrangement, Request
from svbrdf.capture.shots import CLIPPED, FAR, Shots, resized, without_gaps
from svbrdf.errors import UserError
from svbrdf.io.photo_sets import PhotoFiles
from svbrdf.material import size_within

logger = logging.getLogger(__name__)

_SIDE = 320
_USUAL_CAMERA = 0.0, 0.0, 6.0
"""Where nothing tells it."""


def arrange_lamps(given: PhotoFiles, request: Request, series: Series, scans: Placement | None = None) -> Arrangement:
    """With `scans`, the sample turned on a flatbed. Otherwise it lay still."""
    if scans is None:
        framing = request.framing(
            series.lit + series.having("off") + series.having("backlit") + series.having("crossed")
        )
        _tell_roles(series, by_look=given.directions is None)
        partners, listed = _crossed_partners(series), choosing.listed_directions(series, given, request)
        placed = _on_a_tripod(series)
    else:
        series.leave_out_all("off", "crossed", "ball", reason="that needs a moved lamp")
        framing = replace(request, corners=request.corners or covered_by_all(scans)).framing(series.lit[:1])
        partners, listed, placed = {}, choosing.Listed({}, "", []), scans.homographies

    groups = [placed, {partners[view]: to for view, to in placed.items()}] if partners else [placed]
    stacks = [framing.apply_all(group, gaps=scans is not None) for group in groups]
    stacks = stacks if scans is None else [without_gaps(stacks[0])]
    calibration = _correct_light(stacks, [*groups[-1]][: 1 if scans else None], series, framing, request)
    opacity, translucent = _opacity(series, framing)
    shadows = None if opacity is None else shadow_sides(_small(stacks[0]), opacity)
    for stack in stacks:
        # The fit takes what is black for a flat backdrop.
        if opacity is not None:
            black_out_backdrop(stack, opacity)
        if listed.balls:
            stack *= 1 - ball_mask(listed.balls, framing)

    if scans is None:
        # Crossed photos have the plainer shading, unless a metal leaves them dark.
        small = [_small(stack) for stack in stacks]
        lamps = choosing.choose(
            series, small[-1] if 2 * small[-1].mean() > small[0].mean() else small[0], listed, framing, request, shadows
        )
        camera = framing.camera.tolist() if request.fov or series.lit[0].focal else _USUAL_CAMERA
    else:
        lamps = choosing.for_scans(_small(stacks[0]), [*map(turn_of, placed.values())], framing, request)
        camera = 0, 0, FAR
    shots = lamp_shots(stacks[0], lamps.towards, camera)
    shots = replace(
        shots, positions_known=lamps.known, crossed=stacks[1] if partners else None, translucent=translucent
    )
    arranged = Arrangement("flatbed" if scans else "lamp", series, shots, framing, lamps.source, lamps.doubts)
    return replace(arranged, failure=lamps.failure, calibration=calibration, balls=listed.balls, opacity=opacity)


def _tell_roles(series: Series, by_look: bool) -> None:
    if thumbnails(series.lit).mean() < 1e-4:
        raise UserError(f"{series.lit[0].path} and the other photos are too dark to show anything; expose them longer")
    for tell in (tell_chart, looks.tell_backlit, looks.tell_crossed, _leave_out_strays) if by_look else ():
        tell(series)
    if by_look or series.having("off"):
        looks.tell_lamp_off(series)


def _on_a_tripod(series: Series) -> dict[View, Array]:
    if len(views := series.lit) < FEWEST_LAMPS:
        why = "".join(f"; {name}: {reason}" for name, reason in series.left_out.items())
        raise UserError(f"a moved lamp needs {FEWEST_LAMPS} photos with the lamp on, and there are {len(views)}{why}")
    shifts = tripod_shifts(views, estimate_directions(thumbnails(views), [None] * len(views)).towards)
    return dict(zip(views, map(translation, shifts), strict=True))


def _correct_light(
    stacks: list[Tensor], guides: list[View], series: Series, framing: Framing, request: Request
) -> Calibration | None:
    """Take out the room's light and the lamps' colour, in place. A grey patch or a chart is read in the `guides`."""
    colors = sum((view.small.float() for view in guides), torch.zeros(())) / len(guides)
    for off in series.having("off"):
        room, colors = _framed([off], framing), (colors - off.small).clamp_min(0)
        for photo in itertools.chain(*stacks):
            # A clipped value stays as it is: dimmed, it would pass for a measurement.
            photo.copy_(photo.where(photo >= CLIPPED, (photo - room).clamp_min(0)))
    if calibration := calibrate(series, colors, guides[0].to_texture, request.grey):
        for stack in stacks:
            calibration.recolor(stack)
    return calibration


def lamp_shots(
    photos: Float[Tensor, "n 3 h w"], towards: Float[Tensor, "n 3"], camera: Sequence[float] = _USUAL_CAMERA
) -> Shots:
    """With far lamps. The fit finds how near they and the camera are."""
    return Shots(photos, towards * FAR, torch.tensor(camera).float().expand(len(photos), 3), lamp=True)


def _small(photos: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "n 3 h2 w2"]:
    return resized(photos, size_within(photos.shape[-2:], _SIDE))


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
    series.leave_out_all(
        "crossed", reason=f"{len(crossed)} such photos do not pair with {len(series.lit)} parallel ones"
    )
    return {}


def _framed(views: list[View], framing: Framing) -> Float[Tensor, "3 h w"]:
    """The mean of photos that are in line with the first."""
    photos = (framing.apply_all({view: np.eye(3)})[0].float() for view in views)
    return sum(photos, torch.zeros(3, *framing.size)) / len(views)


def _opacity(series: Series, framing: Framing) -> tuple[Mask | None, Mask | None]:
    """And where light shines through the sample."""
    if views := series.having("mask"):
        series.leave_out_all("backlit", reason="the mask gives the outline")
        opacity, translucent = framing.apply_to_mask(views[0].read().data()[:1]), None
    elif views := series.having("backlit"):
        opacity, translucent = opacity_from(_framed(views, framing))
    if views and 0.001 < opacity.mean() < 0.9999:
        return opacity, translucent
    series.leave_out_all("mask", "backlit", reason="shows no outline")
    return None, None
