"""Flash photos to shots: which photos serve, the part of the surface that they show, and where each phone was."""

import logging
import math
from dataclasses import replace

import numpy as np
import torch

from svbrdf.capture.align.placing import Placement
from svbrdf.capture.align.plane import covered_corners, find_plane, poses_over
from svbrdf.capture.frame.framing import Framing, frame_photo
from svbrdf.capture.frame.straightening import shown_part
from svbrdf.capture.geometry import SQUARE, Array, rescaling, transform
from svbrdf.capture.lights.color import calibrate
from svbrdf.capture.read.series import Series
from svbrdf.capture.read.texture import SIDE
from svbrdf.capture.request import Arrangement, Request
from svbrdf.capture.shots import Shots
from svbrdf.errors import Advice, Message, Option, UserError
from svbrdf.io.photo_sets import PhotoFiles
from svbrdf.material import size_within

logger = logging.getLogger(__name__)

WHAT_HELPS = Message(
    "What helps: a video, smaller steps between photos, or a coin or a newspaper in view.",
    Advice(" For a fixed camera and a moved lamp, use ", Option("setup", "lamp")),
)
_BRIGHTEST = torch.finfo(torch.float16).max


def arrange_hand_held(request: Request, series: Series, placement: Placement) -> Arrangement:
    """Those photos that `placement` lacks are left out by name."""
    plane, frame, corners = (
        find_plane(placement, request.focal(placement.size)),
        placement.marker_frame,
        request.corners,
    )
    if corners is None and frame is not None:
        corners = (transform(frame, SQUARE) + 0.5).clip(0, placement.size[::-1]).ravel().tolist()
        framing = frame_photo(placement.size, plane.focal, corners=corners, square=True, size=request.size)
        framing = replace(framing, homography=frame)
    else:
        enough = max(min(3, len(plane.poses)), math.ceil(len(plane.poses) / 2))
        corners = covered_corners(placement, plane.homography, enough) if corners is None else corners
        framing = frame_photo(placement.size, plane.focal, corners=corners, square=request.square, size=request.size)
    positions, axes = (torch.tensor(each).float() for each in poses_over(plane, framing.homography))

    for view in [view for view in series.lit if view not in placement.homographies]:
        series.leave_out(view, "it could not be placed on the others")
    for index, (view, to) in enumerate(placement.homographies.items()):
        if shown_part(to @ framing.homography, view.size, size_within(framing.size, 128)).mean() < 0.15:
            series.leave_out(view, "it shows too little of the surface")
        elif positions[index, 2] <= 0 or axes[index, 2, 2] > -0.2:
            series.leave_out(view, "no camera above the surface gives its perspective")
    placed = {view: placement.homographies[view] for view in series.lit}
    if len(placed) < min(2, len(placement.homographies)):
        raise UserError("fewer than two photos show that part of the surface. ", WHAT_HELPS)

    used = [index for index, view in enumerate(placement.homographies) if view in placed]
    photos = framing.apply_all(placed, gaps=True)
    shots = Shots(photos, positions[used], positions[used], axes[used], positions_known=False)
    arranged = Arrangement("phone", series, shots, framing, "the perspective", width_metres=_width(placement, framing))
    return _calibrated(arranged, request, placed[series.lit[0]])


def arrange_aligned(given: PhotoFiles, request: Request, series: Series) -> Arrangement:
    """Flash photos that are in line already. Those of float files keep their light above white."""
    views, capture = series.lit, given.capture
    framing = request.framing(views)
    photos = framing.apply_all(dict.fromkeys(views, np.eye(3)), brightest=_BRIGHTEST)
    if capture is not None and capture.placed:
        order = [given.files.index(view.path) for view in views]
        lights, cameras = (
            torch.tensor(np.array([framing.from_whole(place) for place in each[order].tolist()])).float()
            for each in (capture.lights, capture.cameras)
        )
        arranged = Arrangement("phone", series, Shots(photos, lights, cameras), framing, "the capture file")
    else:
        places = torch.tensor(framing.camera).float().expand(len(views), 3)
        doubt = "The flash's distance is a guess, and an error in it scales the roughness and the slopes."
        shots = Shots(photos, places, places, positions_known=False)
        arranged = Arrangement("phone", series, shots, framing, None, [doubt])
    return _calibrated(arranged, request, np.eye(3))


def _calibrated(arranged: Arrangement, request: Request, to_first: Array) -> Arrangement:
    """By the first photo, since a phone exposes each anew."""
    series, first = arranged.series, arranged.series.lit[0]
    series.leave_out_all("off", "backlit", "crossed", "ball", "mask", reason="that needs a moved lamp")
    if not request.true_color:
        return arranged
    image = first.small.float() if len(first.small) else first.within(SIDE)
    calibration = calibrate(series, image, rescaling(first.size, image.shape[1:]) @ to_first, request.grey)
    if calibration is not None:
        calibration.recolor(arranged.shots.photos)
    return replace(arranged, calibration=calibration)


def _width(placement: Placement, framing: Framing) -> float | None:
    if placement.marker_frame is None or placement.window is None:
        return None
    ends = np.array([[-1, 0], [1, 0]]) * framing.size[1] / max(framing.size)
    left, right = transform(np.linalg.solve(placement.marker_frame, framing.homography), ends)
    width = round(float(np.linalg.norm(right - left)) / 2 * placement.window / 1000, 4)
    logger.info("The printed frame's window is %g mm wide, so the maps are %g m", placement.window, width)
    return width
