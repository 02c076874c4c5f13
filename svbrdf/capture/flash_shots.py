"""Flash photos to shots: which photos serve, the part of the surface that they show, and where each phone was."""

import logging
import math

import numpy as np
import torch
from torch import Tensor

from svbrdf.capture.align.placing import Placement
from svbrdf.capture.align.plane import covered_corners, find_plane, poses_over
from svbrdf.capture.align.setups import Verdict
from svbrdf.capture.frame.framing import Framing, frame_photo
from svbrdf.capture.frame.straightening import rectify_photo, shown_part
from svbrdf.capture.geometry import SQUARE, Array, focal_from_fov, transform
from svbrdf.capture.read.views import View
from svbrdf.capture.request import Arrangement, Request, frame_fixed, read_framed
from svbrdf.capture.shots import Shots
from svbrdf.errors import UserError
from svbrdf.io.photo_sets import PhotoFiles

logger = logging.getLogger(__name__)

WHAT_HELPS = (
    "What helps: a video, smaller steps between photos, or a coin or a newspaper in view."
    " For a fixed camera and a moved lamp, give --setup lamp"
)


def arrange_hand_held(request: Request, verdict: Verdict, views: list[View], placement: Placement) -> Arrangement:
    """Those of `views` that `placement` lacks are left out by name."""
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
        raise UserError(f"fewer than two photos show that part of the surface. {WHAT_HELPS}")

    def straightened(index: int, photo: Tensor) -> Tensor:
        view, homography = list(homographies.items())[index]
        beyond = torch.from_numpy(~shown_part(homography, view.size, framing.size))
        return rectify_photo(photo, homography, framing.size, sharp=True).masked_fill_(beyond, math.nan)

    photos = read_framed(list(homographies), framing.size, request, straightened)
    places = torch.tensor(positions[used]).float()
    shots = Shots(photos, places, places, torch.tensor(axes[used]).float())
    names = [view.name for view in homographies]
    return Arrangement(
        verdict,
        shots,
        names,
        framing,
        "the perspective",
        left_out,
        hand_held=True,
        width_metres=_width(placement, framing),
    )


def arrange_aligned(given: PhotoFiles, request: Request, verdict: Verdict, views: list[View]) -> Arrangement:
    """Flash photos that are in line already."""
    framing = frame_fixed(views, request)
    photos = read_framed(views, framing.size, request, lambda _, photo: framing.apply(photo))
    places = torch.tensor(framing.camera).float().expand(len(views), 3)
    shots, placed = Shots(photos, places, places), given.capture is not None and given.capture.placed
    if given.capture is not None and placed:
        order = [given.files.index(view.path) for view in views]
        lights, cameras = (
            torch.tensor(np.array([framing.from_whole(place) for place in each[order].tolist()])).float()
            for each in (given.capture.lights, given.capture.cameras)
        )
        shots = Shots(photos, lights, cameras)
    doubts = (
        [] if placed else ["The flash's distance is a guess, and an error in it scales the roughness and the slopes."]
    )
    names = [view.name for view in views]
    return Arrangement(
        verdict, shots, names, framing, "the capture file" if placed else None, doubts=doubts, measured=placed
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
