"""The lamps' directions, from the best of what tells them: a file, a mirror ball, given sides, or the shading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.frame.framing import Framing
from svbrdf.capture.geometry import transform
from svbrdf.capture.lights.ball import Circle, ball_directions, clear_balls, find_balls, own_shots_directions
from svbrdf.capture.lights.checking import contradiction, seem_reversed
from svbrdf.capture.lights.directions import USUAL_ELEVATION, estimate_directions, lamp_distance, light_moves
from svbrdf.capture.read.looks import FEWEST_LAMPS, UNLIT
from svbrdf.capture.read.series import Series
from svbrdf.capture.read.shading import Photos
from svbrdf.capture.read.views import View
from svbrdf.capture.request import Request
from svbrdf.errors import Advice, Message, Option, UserError
from svbrdf.io.lamp_positions import read_directions
from svbrdf.io.photo_sets import PhotoFiles
from svbrdf.io.roles import azimuths_in_names

_TOLD = Message(Option("light_from"))
_LOWEST = 4.0
"""Degrees of elevation. A lamp below them leaves nearly everything in shadow."""
_SCANNER_ELEVATION = 55.0
_LP_FILE, _BALL = "the .lp file", "the mirror ball"

Value = TypeVar("Value")


@dataclass(frozen=True)
class Listed:
    directions: dict[View, Float[Tensor, "3"]]
    """On the axes of the whole photo. Empty where nothing measures them."""
    source: str
    balls: list[Circle]
    """Those in the frame."""


@dataclass(frozen=True)
class Lamps:
    towards: Float[Tensor, "n 3"]
    source: str
    known: bool
    doubts: list[str] = field(default_factory=list)
    failure: str | None = None


def listed_directions(series: Series, given: PhotoFiles, request: Request) -> Listed:
    """Photos whose lamps turn out to be too low or off are left out."""
    views, shots, focal = series.lit, series.having("ball"), request.focal(series.lit[0].size)
    marked = request.ball if isinstance(request.ball, Sequence) else None
    balls = find_balls(views, marked) if marked and not shots else clear_balls(views, find_balls(views, None))
    source = _BALL
    if file := request.lamps:
        directions, source = _in_order(read_directions(file)[1].unbind(), series, str(file)), _LP_FILE
    elif given.directions is not None and not request.ball:
        directions, source = (
            {view: given.directions[view.path] for view in views if view.path in given.directions},
            _LP_FILE,
        )
    elif shots:
        directions = _in_order(own_shots_directions(shots, marked, focal).unbind(), series, "the ball's own series")
    elif balls:
        mean = torch.stack([ball_directions(views, each, focal) for each in balls]).nanmean(0)
        directions = dict(zip(views, F.normalize(mean, dim=1), strict=True))
    else:
        return Listed({}, source, balls)

    unknown = torch.full((3,), math.nan)
    heights = torch.stack([directions.get(view, unknown)[2] for view in views])
    brightness = torch.stack([view.small.float().mean() for view in views]) / heights.clamp_min(0.05)
    for view, height, level in zip(views, heights, brightness, strict=True):
        if height.isnan():
            series.leave_out(view, f"{source} gives no direction for it")
        elif height < math.sin(math.radians(_LOWEST)):
            series.leave_out(view, f"its lamp is under {_LOWEST:g}° above the surface")
        elif level < UNLIT * brightness.nanmedian():
            series.leave_out(view, "it is dark, as if the lamp was off")
    return Listed(directions, source, balls)


def choose(
    series: Series, photos: Photos, listed: Listed, framing: Framing, request: Request, shadows: Tensor | None
) -> Lamps:
    """`photos` are small, framed copies of the series' lit ones. `shadows` are their `shadow_sides`."""
    views, names, elevation = series.lit, [view.name for view in series.lit], request.lamp_elevation
    if listed.directions and not elevation:
        towards = framing.turned(torch.stack([listed.directions[view] for view in views]))
        if listed.source == _BALL and not series.having("ball"):
            towards = _from_the_middle(towards, listed.balls, framing, photos)
        dish = f"The surface comes out as a dish. If it is none, the directions from {listed.source} are all reversed."
        failure = _failure(listed.source, contradiction(photos, towards[:, :2], names))
        return Lamps(towards, listed.source, True, [dish] * seem_reversed(photos, towards[:, :2]), failure)

    told = _in_order(request.light_from, series, Option("light_from"), may_stop=True)
    named = dict(zip(views, azimuths_in_names([view.path for view in views]), strict=True)) | told
    azimuths = [None if (side := named[view]) is None else framing.azimuth(side) for view in views]
    source = _TOLD if told else "the photos" if azimuths.count(None) == len(views) else "the photos' names"
    if source == "the photos" and not light_moves(photos):
        raise UserError(
            f"{views[0].path}: neither the camera nor the light seems to move", Advice("; use `svbrdf predict`")
        )
    if source == "the photos" and shadows is not None and shadows.norm(dim=1).median() > 0.02:
        # A cut-out's shadow on its backdrop tells a side from its opposite.
        x, y = shadows[clearest := int(shadows.norm(dim=1).argmax())].tolist()
        azimuths[clearest] = math.degrees(math.atan2(y, x))
    found = estimate_directions(photos, azimuths, elevation or USUAL_ELEVATION)
    failure = _failure(source, _against_azimuths(photos, azimuths, names))
    return Lamps(found.towards, source, False, _doubts(found.sure, None if elevation else USUAL_ELEVATION), failure)


def for_scans(photos: Photos, turns: list[float], framing: Framing, request: Request) -> Lamps:
    """A scanner's lamp lies along one edge. Where the shading does not tell at which, it is the top or the right."""
    angles, sure = torch.tensor(turns).deg2rad(), True
    light_from, elevation = request.light_from, request.lamp_elevation
    if light_from:
        first = framing.azimuth(light_from[0])
    else:
        found = estimate_directions(photos, [None] * len(turns))
        seen = (torch.complex(*found.towards.T[:2]) * torch.exp(-1j * angles)).sum().angle().rad2deg().item()
        quarters, sure = round((seen - framing.azimuth(0)) / 90), found.sure
        first = framing.azimuth(90 * (quarters % (4 if sure else 2)))
    angles, up = angles + math.radians(first), math.radians(elevation or _SCANNER_ELEVATION)
    towards = F.pad(math.cos(up) * torch.stack([angles.cos(), angles.sin()], dim=1), (0, 1), value=math.sin(up))
    source = _TOLD if light_from else "the photos"
    return Lamps(towards, source, True, _doubts(sure, None if elevation else _SCANNER_ELEVATION))


def _from_the_middle(towards: Tensor, balls: list[Circle], framing: Framing, photos: Photos) -> Float[Tensor, "n 3"]:
    """A near lamp stands in another direction from there than from the ball, if the photos' brightness agrees."""
    place = transform(np.linalg.inv(framing.homography), np.array(balls)[:, :2]).mean(0)
    beside, levels = torch.tensor([*place, 0]).float(), photos.mean((1, 2, 3))
    moved = F.normalize(towards + (beside - towards * (towards @ beside)[:, None]) / lamp_distance(photos, towards))
    return min(towards, moved, key=lambda each: (levels / each[:, 2].clamp_min(0.05)).log().std().item())


def _in_order(values: Sequence[Value], series: Series, what: object, may_stop: bool = False) -> dict[View, Value]:
    """One for each lit photo. A longer list may also have one for those that were left out, or for every photo."""
    lit = series.lit
    with_left_out = [view for view in series.views if view in lit or series.roles[view] == "left out"]
    for views in (lit, with_left_out, series.views):
        if len(values) == len(views):
            return dict(zip(views, values, strict=True))
    if len(values) > len(lit) or not may_stop:
        raise UserError(what, f" has {len(values)} directions, for {len(lit)} photos")
    return dict(zip(lit, values, strict=False))


def _against_azimuths(photos: Photos, azimuths: Sequence[float | None], names: Sequence[str]) -> str | None:
    known = {index: math.radians(azimuth) for index, azimuth in enumerate(azimuths) if azimuth is not None}
    if len(known) < FEWEST_LAMPS:
        return None
    angles, slant = torch.tensor([*known.values()]), math.cos(math.radians(USUAL_ELEVATION))
    sideways = slant * torch.stack([angles.cos(), angles.sin()], dim=1)
    if seem_reversed(photos[[*known]], sideways):
        return "each photo is darker on its lamp's side, as if the shadows' sides were given"
    return contradiction(photos[[*known]], sideways, [names[index] for index in known])


def _failure(source: str, against: str | None) -> str | None:
    return against and Message("the photos contradict the lamps' directions from ", source, ": ", against)


def _doubts(sides_are_sure: bool, assumed_elevation: float | None) -> list[str]:
    doubts: list[str] = []
    if assumed_elevation:
        advice = Advice(" A mirror ball measures it, and ", Option("lamp_elevation"), " states it.")
        doubts.append(
            Message(f"Photos cannot show the lamps' height, so it was taken as {assumed_elevation:g}°.", advice)
        )
    if not sides_are_sure:
        advice = Advice(": use ", Option("light_from"))
        doubts.append(Message("The photos hardly tell the lamps' sides, so bumps may be dents", advice, "."))
    return doubts
