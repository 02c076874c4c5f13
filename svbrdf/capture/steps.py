"""From the files of one surface to shots: read them, tell the roles and the set-up, and go on by that set-up."""

import logging
from collections import Counter
from pathlib import Path

from svbrdf.capture.align.flatbed import place_scans, turned_back
from svbrdf.capture.align.placing import Placement, place_photos
from svbrdf.capture.align.setups import Setup, Verdict, camera_is_still, is_move, tell_setup
from svbrdf.capture.align.tracking import even_frames, place_frames, read_clip
from svbrdf.capture.align.tripod import shading_reverses
from svbrdf.capture.flash_shots import WHAT_HELPS, arrange_aligned, arrange_hand_held
from svbrdf.capture.lamp_shots import arrange_lamps
from svbrdf.capture.lights.directions import light_moves
from svbrdf.capture.read import looks
from svbrdf.capture.read.series import ON_REQUEST, Decoded, Series, read_series
from svbrdf.capture.read.views import View, thumbnails
from svbrdf.capture.request import Arrangement, Request
from svbrdf.color import Encoding
from svbrdf.errors import Advice, Message, Option, UserError
from svbrdf.io.files import File
from svbrdf.io.images.decoding import read_header
from svbrdf.io.photo_sets import PhotoFiles
from svbrdf.io.roles import Role, given_role, named_roles
from svbrdf.metrics import shown

logger = logging.getLogger(__name__)

PHOTOS = {"phone": (2, 30), "lamp": (3, 100), "flatbed": (3, 8)}
"""The fewest and the most of each set-up, of one role."""
_ROLES_OF_RIGS: tuple[Role, ...] = "lamp", "backlit", "crossed", "ball"


def arrange(given: PhotoFiles, request: Request) -> Arrangement:
    arranged = (_arrange_video if given.is_video else _arrange_photos)(given, request)
    for view in arranged.series.views:
        del view.read
    return arranged


def _arrange_photos(given: PhotoFiles, request: Request) -> Arrangement:
    decoded: Decoded = {}
    encoding = request.photo_encoding or (given.capture.encoding if given.capture else None)
    series = _read(given, request, decoded, encoding)
    if len({view.orientation for view in series.lit}) > 1:
        # A camera that faces down guesses which way is up, anew for each photo.
        as_stored = _read(given, request, decoded, encoding, series.lit[0].orientation)
        series = as_stored if camera_is_still(as_stored.lit) else series
    scans = _scans(given, request, series.lit)
    verdict = _tell(given, request, series, scans is not None)
    _check_count(len(series.lit), verdict.setup, verdict.reason, series)
    _announce(verdict)
    if verdict.setup == "phone":
        if given.capture is not None or camera_is_still(series.lit):
            return arrange_aligned(given, request, series)
        return arrange_hand_held(request, series, _place(series.lit, request))
    if encoding is None and scans is None and _are_linear(series.lit):
        series = _read(given, request, decoded, "linear", series.lit[0].orientation)
    return arrange_lamps(given, request, series, scans)


def _read(
    given: PhotoFiles, request: Request, decoded: Decoded, encoding: Encoding | None, orientation: int | None = None
) -> Series:
    """With the roles that options and names give. A photo that a file lists is an ordinary one, whatever its name."""
    for pattern, told in request.role.items():
        if not any(given_role(file, {pattern: told}) for file in given.files):
            raise UserError(
                f"no photo is named like {pattern!r}, which was to be {told}; the first is {given.files[0]}"
            )
    files = [file for file in given.files if file not in given.ball_files]
    roles: dict[Path, Role | None] = dict(zip(files, named_roles(files, request.role), strict=True))
    for file in given.files if given.capture else given.directions or ():
        roles[file] = given_role(file, request.role)
    for file in given.ball_files:
        roles[file] = "ball"
    _check_count(max(Counter(roles.values()).values()), None)
    series = read_series(given.files, encoding, orientation, decoded)
    if given.files[0] in series.unreadable:
        raise UserError(series.unreadable[given.files[0]])
    series.left_out |= given.unused
    series.roles = {view: role for view in series.views if (role := roles[view.path])}
    for view in series.having("left out"):
        series.leave_out(view, ON_REQUEST)
    if given.description is None:
        looks.leave_out_copies(series)
        looks.leave_out_other_sizes(series)
    _check_count(len(series.lit), request.setup, series=series)
    return series


def _check_count(count: int, setup: Setup | None, reason: str = "", series: Series | None = None) -> None:
    fewest, most = PHOTOS[setup] if setup else (PHOTOS["phone"][0] if series else 1, PHOTOS["lamp"][1])
    if not fewest <= count <= most:
        what = f"the {setup} set-up{f' (chosen since {reason})' * bool(reason)}" if setup else "scan"
        advice = Advice("; for one photo, use `svbrdf predict`") if count == 1 else "; give fewer" * (count > most)
        lost = series.losses.values() if series else []
        raise UserError(
            f"{what} takes {max(fewest, 2)} to {most} photos, and has {count}",
            advice,
            *(f"\n  {each}" for each in lost),
        )


def _scans(given: PhotoFiles, request: Request, views: list[View]) -> Placement | None:
    """Where the photos are a flatbed's. That has no lens to state."""
    fewest, most = PHOTOS["flatbed"]
    asked, told = request.setup == "flatbed", request.setup or request.lamps or request.ball or given.description
    if not fewest <= len(views) <= most or (not asked and (told or views[0].focal or shading_reverses(views))):
        return None
    if (scans := place_scans(views)) is None:
        if asked:
            raise UserError("the scans could not be placed on each other: turn the sample by about a quarter each time")
        return None
    # A round boss under a moved lamp also seems to turn. But turned back, its photos are all the same.
    return scans if asked or light_moves(turned_back(scans)) or tell_setup(views).setup == "phone" else None


def _tell(given: PhotoFiles, request: Request, series: Series, are_scans: bool) -> Verdict:
    if request.setup == "phone" and given.directions is not None:
        raise UserError(Option("setup", "phone"), f": {given.description} gives the directions of lamps")
    if request.setup:
        return Verdict(request.setup, "it was asked for")
    if are_scans:
        return Verdict("flatbed", "the sample turns, and its perspective stays")
    if given.directions is not None or request.lamp_option:
        return Verdict("lamp", "the lamps' directions are given")
    if given.capture is not None:
        return Verdict("phone", "a capture file lists the photos")
    if series.having("flash"):
        return Verdict("phone", "a photo has the role flash")
    # A word in a name may mean something else, as in `front.jpg` and `back.jpg` of a hand-held set.
    role = next(filter(series.having, _ROLES_OF_RIGS), None)
    if role and (role in request.role.values() or camera_is_still(series.lit)):
        return Verdict("lamp", f"a photo has the role {role}")
    return tell_setup(series.lit)


def _are_linear(views: list[View]) -> bool:
    """Rigs and RAW converters write linear light into 16-bit TIFF files, often without saying so."""
    if views[0].path.suffix.lower() not in (".tif", ".tiff") or len({view.size for view in views}) > 1:
        return False
    if (header := read_header(File(views[0].path))).bits != 16 or header.color_name:
        return False
    linear = looks.look_linear(shown(thumbnails(views)).mean(1))
    taken, other = ("linear, as their shading shows", "srgb") if linear else ("sRGB", "linear")
    advice = Advice("; if that is wrong, use ", Option("photo_encoding", other))
    logger.warning(Message(f"{views[0].name} and the others state no encoding, and are taken as {taken}", advice))
    return linear


def _place(views: list[View], request: Request) -> Placement:
    """Where the first photo matches no other and nothing is marked in it, the next is tried as the reference."""
    for first in range(min(len(views) - 1, 2 if request.corners is None and request.grey is None else 1)):
        if len((placement := place_photos(views[first:])).homographies) > 1:
            return placement
    names = ", ".join(view.name for view in views[1:])
    raise UserError(f"none of {names} could be placed on {views[0].name}. ", WHAT_HELPS)


def _arrange_video(given: PhotoFiles, request: Request) -> Arrangement:
    path = given.files[0]
    if request.role or request.setup == "flatbed":
        raise UserError(f"{path} is a video: roles and a flatbed are for photos")
    may_move = request.setup in (None, "phone") and not request.lamp_option
    clip = read_clip(path, request.photo_encoding, track=may_move)
    if may_move:
        placement = place_frames(clip)
        views = list(placement.homographies)
        if len(views) < 2:
            raise UserError(f"no frame of {path} could be placed on its first: move slowly, in focus. ", WHAT_HELPS)
        moves = sum(is_move(homography, placement.size) for homography in placement.homographies.values())
        if request.setup or moves > len(views) / 2 or not camera_is_still(views):
            _announce(Verdict("phone", "it was asked for" if request.setup else "the camera moves"))
            del clip  # With the frames that were not chosen.
            return arrange_hand_held(request, Series(views), placement)
    series = Series(even_frames(clip))
    _check_count(len(series.views), "lamp")
    _announce(Verdict("lamp", "the camera stands still"))
    return arrange_lamps(given, request, series)


def _announce(verdict: Verdict) -> None:
    logger.info(
        Message(f"Set-up: {verdict.setup}, since {verdict.reason}", Advice(" (", Option("setup"), " overrides this)"))
    )
