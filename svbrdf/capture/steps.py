"""From the files of one surface to shots: read them, tell the set-up, and hand them to that set-up's steps."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from svbrdf.capture.align.placing import Placement, place_photos
from svbrdf.capture.align.setups import Setup, Verdict, camera_is_still, is_move, tell_setup
from svbrdf.capture.align.tracking import even_frames, place_video
from svbrdf.capture.flash_shots import WHAT_HELPS, arrange_aligned, arrange_hand_held
from svbrdf.capture.lamp_shots import arrange_lamps
from svbrdf.capture.read.views import View
from svbrdf.capture.request import Arrangement, Request
from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.io.photo_sets import PhotoFiles
from svbrdf.io.photos import read_photo
from svbrdf.io.videos import MAX_ASPECT
from svbrdf.progress import progress_bar

logger = logging.getLogger(__name__)

PHOTOS = {"phone": (2, 30), "lamp": (3, 100)}
"""The fewest and the most of each set-up."""
_SMALLEST_SIDE = 16


def arrange(given: PhotoFiles, request: Request) -> Arrangement:
    if given.capture is not None:
        request = replace(request, photo_encoding=request.photo_encoding or given.capture.encoding)
    if given.is_video:
        return _arrange_video(given, request)
    _check_count(len(given.files), request.setup)
    views, unreadable = _look_at(given, request.photo_encoding)
    if len({view.orientation for view in views}) > 1:
        # A camera that faces down guesses which way is up, anew for each photo.
        as_stored, _ = _look_at(given, request.photo_encoding, views[0].orientation)
        views = as_stored if camera_is_still(as_stored) else views
    verdict = _tell(given, request, views)
    _check_count(len(views), verdict.setup, verdict.reason, unreadable)
    if _announced(verdict).setup == "lamp":
        arranged = arrange_lamps(given, request, verdict, views)
    elif given.capture is not None or camera_is_still(views):
        arranged = arrange_aligned(given, request, verdict, views)
    else:
        arranged = arrange_hand_held(request, verdict, views, _place(views, request))
    return replace(arranged, unreadable=unreadable)


def _check_count(count: int, setup: Setup | None, reason: str = "", unreadable: Sequence[str] = ()) -> None:
    fewest, most = PHOTOS[setup] if setup else (PHOTOS["phone"][0], PHOTOS["lamp"][1])
    if not fewest <= count <= most:
        what = f"the {setup} set-up{f' (chosen since {reason})' * bool(reason)}" if setup else "scan"
        advice = "; for one photo, use `svbrdf predict`" if count == 1 else "; give fewer" * (count > most)
        raise UserError("\n  ".join([f"{what} takes {fewest} to {most} photos, and has {count}{advice}", *unreadable]))


def _look_at(
    given: PhotoFiles, encoding: Encoding | None, orientation: int | None = None
) -> tuple[list[View], list[str]]:
    """The photos that can be read, and why the others cannot. The first is the reference, so its fault is raised."""
    views, unreadable = [], []
    for file in progress_bar(given.files, "Reading", unit="photo", leave=False, delay=1):
        try:
            photo = read_photo(file, encoding, orientation)
            if min(photo.pixels.shape[1:]) < _SMALLEST_SIDE:
                raise UserError(f"{file} is too small: a photo needs {_SMALLEST_SIDE} pixels a side")
            if max(photo.pixels.shape[1:]) > MAX_ASPECT * min(photo.pixels.shape[1:]):
                raise UserError(f"{file} is too narrow: one side may be {MAX_ASPECT} times the other")
            views.append(View.of(photo))
        except UserError as error:
            if not views:
                raise
            unreadable.append(str(error))
    return views, unreadable


def _tell(given: PhotoFiles, request: Request, views: list[View]) -> Verdict:
    if request.setup == "phone" and given.directions is not None:
        raise UserError(f"--setup phone: {given.description} gives the directions of lamps; drop the option")
    if request.setup:
        return Verdict(request.setup, "--setup says so")
    if given.directions is not None:
        return Verdict("lamp", "an .lp file gives the directions")
    if request.light_from:
        return Verdict("lamp", "--light-from is given")
    if given.capture is not None:
        return Verdict("phone", "a capture file lists the photos")
    return tell_setup(views)


def _place(views: list[View], request: Request) -> Placement:
    """Where the first photo matches no other and no corners are given in it, the next is tried as the reference."""
    for first in range(min(len(views) - 1, 2 if request.corners is None else 1)):
        if len((placement := place_photos(views[first:])).homographies) > 1:
            return placement
    names = ", ".join(view.name for view in views[1:])
    raise UserError(f"none of {names} could be placed on {views[0].name}. {WHAT_HELPS}")


def _arrange_video(given: PhotoFiles, request: Request) -> Arrangement:
    path = given.files[0]
    if request.setup == "lamp" or request.light_from:
        verdict = Verdict("lamp", "the options say so")
    else:
        placement = place_video(path, request.fov)
        views = list(placement.homographies)
        if len(views) < 2:
            raise UserError(f"no frame of {path} could be placed on its first: move slowly, in focus. {WHAT_HELPS}")
        moves = sum(is_move(homography, placement.size) for homography in placement.homographies.values())
        if request.setup == "phone" or moves > len(views) / 2 or not camera_is_still(views):
            verdict = _announced(Verdict("phone", "--setup says so" if request.setup else "the camera moves"))
            return arrange_hand_held(request, verdict, views, placement)
        verdict = Verdict("lamp", "the camera stands still")
    views = even_frames(path, request.photo_encoding)
    _check_count(len(views), "lamp")
    return arrange_lamps(given, request, _announced(verdict), views)


def _announced(verdict: Verdict) -> Verdict:
    logger.info("Set-up: %s, since %s (--setup overrides this)", verdict.setup, verdict.reason)
    return verdict
