"""From the files of one surface to shots: tell the set-up, place the photos, frame the surface, and find the lights."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.framing import Framing, frame_photo
from svbrdf.capture.lamp_shots import Lamps, light_shots
from svbrdf.capture.markers import SQUARE, Array, transform
from svbrdf.capture.matching import translation
from svbrdf.capture.placing import Placement, place_photos
from svbrdf.capture.plane import covered_corners, find_plane, poses_over
from svbrdf.capture.pose import focal_from_fov
from svbrdf.capture.rectify import rectify_photo, shown_part
from svbrdf.capture.setups import Setup, Verdict, camera_is_still, tell_setup
from svbrdf.capture.shots import Shots
from svbrdf.capture.tracking import even_frames, place_video
from svbrdf.capture.tripod import still_photos, tripod_shifts
from svbrdf.capture.views import View
from svbrdf.color import Encoding
from svbrdf.devices import check_memory
from svbrdf.errors import UserError
from svbrdf.io.photo_sets import PhotoFiles
from svbrdf.io.photos import Photo, common_size, read_photo
from svbrdf.io.videos import read_frames
from svbrdf.progress import progress_bar

logger = logging.getLogger(__name__)

PHOTOS = {"phone": (2, 30), "lamp": (3, 100)}
"""The fewest and the most of each set-up."""
_SMALLEST_SIDE = 16
_WHAT_HELPS = (
    "What helps: a video, smaller steps between photos, or a coin or a newspaper in view."
    " For a fixed camera and a moved lamp, give --setup lamp"
)


@dataclass(frozen=True, kw_only=True)
class Request:
    """Each field is the option of `scan` of the same name."""

    setup: Setup | None = None
    light_from: Sequence[float] = ()
    corners: Sequence[float] | None = None
    square: bool = False
    size: int | None = None
    fov: float | None = None
    photo_encoding: Encoding | None = None

    def __post_init__(self) -> None:
        if self.setup not in (None, *PHOTOS):
            raise UserError(f"--setup {self.setup}: use auto, phone or lamp")
        if not all(map(math.isfinite, self.light_from)):
            raise UserError("--light-from: give degrees; 0 is from the right, and 90 from the top")
        if self.light_from and self.setup == "phone":
            raise UserError("--light-from is for a moved lamp: drop it, or --setup phone")
        if self.corners is not None and len(self.corners) != 8:
            raise UserError(f"--corners takes 8 numbers, x and y of four corners, not {len(self.corners)}")
        if self.fov is not None and not 1 <= self.fov <= 150:
            raise UserError(f"--fov must be from 1 to 150 degrees, not {self.fov:g}")


@dataclass(frozen=True)
class Arrangement:
    verdict: Verdict
    shots: Shots
    names: list[str]
    """One for each shot."""
    framing: Framing
    """Of the reference."""
    positions: str
    """Where the lights' places came from: "capture", "perspective", "lamp" or, while they are unknown, "unknown"."""
    left_out: dict[str, str] = field(default_factory=dict)
    """By name, why a photo is no shot."""
    unreadable: list[str] = field(default_factory=list)
    lamps: Lamps | None = None
    width_metres: float | None = None
    """Of the maps, where the printed frame tells it."""


def arrange(given: PhotoFiles, request: Request) -> Arrangement:
    if given.capture is not None:
        request = replace(request, photo_encoding=request.photo_encoding or given.capture.encoding)
    if given.is_video:
        return _arrange_video(given, request)
    _check_count(len(given.files), request.setup)
    views, unreadable = _look_at(given, request.photo_encoding)
    verdict = _tell(given, request, views)
    _check_count(len(views), verdict.setup, verdict.reason, unreadable)
    if _announced(verdict).setup == "lamp":
        arranged = _arrange_lamp(given, request, verdict, views)
    elif given.capture is not None or camera_is_still(views):
        arranged = _arrange_aligned(given, request, verdict, views)
    else:
        arranged = _arrange_phone(request, verdict, views, _place(views, request))
    return replace(arranged, unreadable=unreadable)


def _check_count(count: int, setup: Setup | None, reason: str = "", unreadable: Sequence[str] = ()) -> None:
    fewest, most = PHOTOS[setup] if setup else (PHOTOS["phone"][0], PHOTOS["lamp"][1])
    if not fewest <= count <= most:
        what = f"the {setup} set-up{f' (chosen since {reason})' * bool(reason)}" if setup else "scan"
        advice = "; for one photo, use `svbrdf predict`" if count == 1 else "; give fewer" * (count > most)
        raise UserError("\n  ".join([f"{what} takes {fewest} to {most} photos, and has {count}{advice}", *unreadable]))


def _look_at(given: PhotoFiles, encoding: Encoding | None) -> tuple[list[View], list[str]]:
    """The photos that can be read, and why the others cannot. The first is the reference, so its fault is raised."""
    views, unreadable = [], []
    for file in progress_bar(given.files, "Reading", unit="photo", leave=False, delay=1):
        try:
            photo = read_photo(file, encoding)
            if min(photo.pixels.shape[1:]) < _SMALLEST_SIDE:
                raise UserError(f"{file} is too small: a photo needs {_SMALLEST_SIDE} pixels a side")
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
    raise UserError(f"none of {names} could be placed on {views[0].name}. {_WHAT_HELPS}")


def _arrange_video(given: PhotoFiles, request: Request) -> Arrangement:
    path = given.files[0]
    if request.setup == "lamp" or request.light_from:
        verdict = Verdict("lamp", "the options say so")
    else:
        placement = place_video(path, request.fov)
        views = list(placement.homographies)
        if len(views) < 2:
            raise UserError(f"no frame of {path} could be placed on its first: move slowly, in focus. {_WHAT_HELPS}")
        if request.setup == "phone" or not camera_is_still(views):
            verdict = _announced(Verdict("phone", "--setup says so" if request.setup else "the camera moves"))
            return _arrange_phone(request, verdict, views, placement)
        verdict = Verdict("lamp", "the camera stands still")
    views = even_frames(path)
    _check_count(len(views), "lamp")
    return _arrange_lamp(given, request, _announced(verdict), views)


def _announced(verdict: Verdict) -> Verdict:
    logger.info("Set-up: %s, since %s (--setup overrides this)", verdict.setup, verdict.reason)
    return verdict


def _arrange_phone(request: Request, verdict: Verdict, views: list[View], placement: Placement) -> Arrangement:
    plane = find_plane(placement, focal_from_fov(request.fov, placement.size) if request.fov else None)
    corners = request.corners
    if corners is None:
        frame = placement.marker_frame
        found = covered_corners(placement, plane) if frame is None else transform(frame, SQUARE)
        if found is None:
            raise UserError("the photos overlap too little: aim each at the same spot, or give --corners")
        corners = (found + 0.5).clip(0, placement.size[::-1]).ravel().tolist()
    square = request.square or (request.corners is None and placement.marker_frame is not None)
    framing = frame_photo(placement.size, plane.focal, corners=corners, square=square, size=request.size)
    positions, axes = poses_over(plane, framing.homography)

    left_out = {
        view.name: "it could not be placed on the others" for view in views if view not in placement.homographies
    }
    used: list[int] = []
    homographies: dict[View, Array] = {}
    for index, (view, to) in enumerate(placement.homographies.items()):
        if shown_part(to @ framing.homography, view.size, framing.size).mean() < 0.15:
            left_out[view.name] = "it shows too little of the surface"
        elif positions[index, 2] <= 0 or axes[index, 2, 2] > -0.2:
            left_out[view.name] = "no camera above the surface gives its perspective"
        else:
            used.append(index)
            homographies[view] = to @ framing.homography
    if len(used) < 2:
        raise UserError(f"fewer than two photos show that part of the surface. {_WHAT_HELPS}")
    photos = _rectified(homographies, framing, request, gaps=True)
    places = torch.tensor(positions[used]).float()
    shots = Shots(photos, places, places, torch.tensor(axes[used]).float())
    names = [view.name for view in homographies]
    return Arrangement(verdict, shots, names, framing, "perspective", left_out, width_metres=_width(placement, framing))


def _arrange_aligned(given: PhotoFiles, request: Request, verdict: Verdict, views: list[View]) -> Arrangement:
    """Flash photos that are in line already."""
    common_size([view.path for view in views])
    framing = _frame(views, request)
    photos = _rectified(dict.fromkeys(views, framing.homography), framing, request)
    places = torch.tensor(framing.camera).float().expand(len(views), 3)
    shots, placed = Shots(photos, places, places), given.capture is not None and given.capture.placed
    if given.capture is not None and placed:
        order = [given.files.index(view.path) for view in views]
        lights, cameras = (
            torch.tensor(np.array([framing.from_whole(place) for place in each[order].tolist()])).float()
            for each in (given.capture.lights, given.capture.cameras)
        )
        shots = Shots(photos, lights, cameras)
    return Arrangement(verdict, shots, [view.name for view in views], framing, "capture" if placed else "unknown")


def _arrange_lamp(given: PhotoFiles, request: Request, verdict: Verdict, views: list[View]) -> Arrangement:
    if len(request.light_from) > len(views):
        raise UserError(f"--light-from has {len(request.light_from)} directions, for {len(views)} photos")
    if not given.is_video:
        common_size([view.path for view in views])
    framing = _frame(views, request)
    shifts = (translation(shift) @ framing.homography for shift in tripod_shifts(views))
    photos = _rectified(dict(zip(views, shifts, strict=True)), framing, request)
    order = [0 if given.is_video else given.files.index(view.path) for view in views]
    still = still_photos(views)
    lamps, shots = light_shots(
        photos,
        [view.path for view in views],
        framing,
        directions=None if given.directions is None else given.directions[order],
        light_from=[
            request.light_from[at] if at < len(request.light_from) else None
            for at in (range(len(views)) if given.is_video else order)
        ],
        strays=np.flatnonzero(~still).tolist() if still.mean() > 0.6 and given.directions is None else [],
        camera_known=bool(request.fov or views[0].focal),
    )
    left_out = {views[index].name: why for index, why in lamps.left_out.items()}
    return Arrangement(
        verdict, shots, [views[index].name for index in lamps.used], framing, "lamp", left_out, lamps=lamps
    )


def _width(placement: Placement, framing: Framing) -> float | None:
    if placement.marker_frame is None or placement.window is None:
        return None
    ends = np.array([[-1, 0], [1, 0]]) * framing.size[1] / max(framing.size)
    left, right = transform(np.linalg.solve(placement.marker_frame, framing.homography), ends)
    width = round(float(np.linalg.norm(right - left)) / 2 * placement.window / 1000, 4)
    logger.info(
        "The printed frame's window is %g mm wide, so the maps are %g m (--width overrides this)",
        placement.window,
        width,
    )
    return width


def _frame(views: list[View], request: Request) -> Framing:
    size = views[0].size
    focal = focal_from_fov(request.fov, size) if request.fov else views[0].focal
    return frame_photo(size, focal, corners=request.corners, square=request.square, size=request.size)


def _rectified(
    homographies: dict[View, Array], framing: Framing, request: Request, *, gaps: bool = False
) -> Float[Tensor, "n 3 h w"]:
    """The photos on the surface's grid. With `gaps`, NaN where one does not reach; without, its edge goes on."""
    rows, columns = framing.size
    # Half-precision photos, and the ten channels of the material before and after.
    check_memory(rows * columns * (6 * len(homographies) + 80), f"{len(homographies)} photos at {columns} × {rows}")
    photos = torch.empty(len(homographies), 3, rows, columns, dtype=torch.float16)
    read = progress_bar(_read(list(homographies), request), "Straightening", total=len(photos), leave=False, delay=1)
    for target, photo, (view, homography) in zip(photos, read, homographies.items(), strict=True):
        target.copy_(rectify_photo(photo.pixels.clamp_(0, 1), homography, framing.size, sharp=True).clamp_(0, 1))
        if gaps:
            target.masked_fill_(torch.from_numpy(~shown_part(homography, view.size, framing.size)), math.nan)
    return photos


def _read(views: list[View], request: Request) -> Iterator[Photo]:
    if views[0].frame is None:
        return (read_photo(view.path, request.photo_encoding) for view in views)
    wanted = {view.frame for view in views}
    return (frame.photo() for frame in read_frames(views[0].path) if frame.index in wanted)
