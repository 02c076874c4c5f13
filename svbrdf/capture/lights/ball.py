"""A mirror ball: finding it, and the direction of each lamp from its glint."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

from svbrdf.capture.frame.framing import Framing
from svbrdf.capture.geometry import Array, camera_matrix, transform
from svbrdf.capture.read.views import View
from svbrdf.errors import Advice, Message, Option, UserError
from svbrdf.io.photos import common_size
from svbrdf.io.roles import named_roles
from svbrdf.render import surface_points

logger = logging.getLogger(__name__)

_SMALLEST, _MOST_TRIED = 6, 12
_RAYS = np.array([(math.cos(angle), math.sin(angle)) for angle in np.radians(np.arange(0, 360, 4))])
_WITH_STAND = 1.3
"""Radii. So far around its middle, a ball's rim and its contact shadow spoil the surface."""


class Circle(NamedTuple):
    """In the photo's pixels, from its top left corner."""

    x: float
    y: float
    radius: float


def find_balls(views: list[View], marked: Sequence[float] | None) -> list[Circle]:
    """Each dark disc on which a small glint wanders. Or only the `marked` ball, with its outline where that shows."""
    greys, scale = _greys(views), views[0].to_texture[0, 0]
    (usual, unshadowed), circles = np.quantile(greys, [0.5, 0.85], axis=0).astype(np.float32), list[Array]()
    for disc in _dark_discs(usual):
        is_new = all(math.dist(disc[:2], other[:2]) > other[2] for other in circles)
        if is_new and (fitted := _fitted(usual, disc)) is not None and _is_ball(greys, usual, fitted):
            circles.append(_with_bright_rim(unshadowed, fitted))
    if marked is not None:
        rough = np.array(marked) * scale - (0.5, 0.5, 0)
        outlines = [each for each in (*circles, _fitted(usual, rough), rough) if each is not None]
        circles = [next(each for each in outlines if np.abs(each - rough).max() < 0.2 * rough[2])]
        if not _inside(usual.shape, circles[0], 0.7).any() or np.isnan(_glints(greys, circles[0])).mean() > 0.5:
            raise UserError(Option("ball"), f": no lamp glints within that circle of {views[0].name}")
    return [Circle(*((circle + np.array([0.5, 0.5, 0])) / scale).tolist()) for circle in circles]


def clear_balls(views: list[View], found: list[Circle]) -> list[Circle]:
    """A glossy black button looks like a ball. But it lies amid the sample, or its glints put lamps under the table."""
    clear, middle = [], np.array(views[0].size[::-1]) / 2
    # One that spans half the photo, as a coin does, is the sample.
    for ball in (ball for ball in found if ball.radius < middle.min() / 2):
        is_amid = (np.abs(ball[:2] - middle) < 0.4 * middle).all()
        if is_amid or (ball_directions(views, ball, None)[:, 2] < 0).float().mean() > 0.25:
            place = f"{ball.x:.0f},{ball.y:.0f}"
            advice = Advice("; if it is a mirror ball, use ", Option("ball"), f" {place},RADIUS")
            logger.warning(Message(f"the glossy disc at {place} is taken for a part of the sample", advice))
        else:
            clear.append(ball)
    return clear


def _dark_discs(grey: Array) -> Iterator[Array]:
    """The largest circle within each roundish part that is darker than the rest, by one of a few shares."""
    for share in (0.5, 0.2, 0.05):
        dark = (grey < share * np.quantile(grey, 0.75)).astype(np.uint8)
        outlines = cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:_MOST_TRIED]:
            filled = cv2.drawContours(np.zeros_like(dark), [outline], 0, (1,), cv2.FILLED)
            _, radius, _, centre = cv2.minMaxLoc(cv2.distanceTransform(filled, cv2.DIST_L2, 5))
            if _SMALLEST <= radius < len(grey) and cv2.contourArea(outline) < 2 * math.pi * radius**2:
                yield np.array([*centre, radius])


def own_shots_directions(
    views: list[View], marked: Sequence[float] | None, focal: float | None
) -> Float[Tensor, "n 3"]:
    """From photos of the ball alone. A mask among them gives its outline."""
    masks = [
        view for view, role in zip(views, named_roles([view.path for view in views]), strict=True) if role == "mask"
    ]
    views = [view for view in views if view not in masks]
    common_size([view.path for view in (*views, *masks)])
    if masks and marked is None:
        white, scale = np.argwhere(masks[0].grey > 127), views[0].size[0] / len(masks[0].grey)
        y, x = (white.mean(0) + 0.5) * scale
        return ball_directions(views, Circle(x, y, math.sqrt(len(white) / math.pi) * scale), focal)
    if not (balls := find_balls(views, marked)):
        raise UserError(f"no mirror ball was found in {views[0].path}: put a mask of it beside it, named `mask`")
    return ball_directions(views, balls[0], focal)


def ball_directions(views: list[View], ball: Circle, focal: float | None) -> Float[Tensor, "n 3"]:
    """The view mirrored at each glint; NaN without one. Without a focal length, the camera is taken to be far."""
    circle = np.array(ball) * views[0].to_texture[0, 0] - (0.5, 0.5, 0)
    sideways = _glints(_greys(views), circle) * (1, -1)
    to_camera = np.array([0, 0, 1.0])
    if focal := focal or views[0].focal:
        to_camera = np.linalg.solve(camera_matrix(focal, views[0].size), [ball.x, ball.y, 1]) * (-1, 1, 1)
        to_camera /= np.linalg.norm(to_camera)
    # The outline lies at right angles to the view, and the photo shows its x and y.
    across = np.column_stack([sideways, -sideways @ to_camera[:2] / to_camera[2]])
    facing = np.sqrt((1 - np.square(across).sum(1, keepdims=True)).clip(0))
    return torch.from_numpy(2 * facing * (across + facing * to_camera) - to_camera).float()


def ball_mask(balls: Sequence[Circle], framing: Framing) -> Float[Tensor, "1 h w"]:
    """1 where the maps show a ball."""
    mask = torch.zeros(1, *framing.size)
    for x, y, radius in balls:
        middle, rim = transform(np.linalg.inv(framing.homography), np.array([[x, y], [x + radius, y]]) - 0.5)
        distance = (surface_points(framing.size)[:2] - torch.tensor(middle).float()[:, None, None]).norm(dim=0)
        mask[0, distance < _WITH_STAND * np.linalg.norm(rim - middle)] = 1
    return mask


def _greys(views: list[View]) -> Array:
    return np.stack([view.small.float().mean(0).numpy() for view in views])


def _inside(shape: tuple[int, ...], circle: Array, share: float) -> NDArray[np.bool_]:
    rows, columns = np.ogrid[: shape[-2], : shape[-1]]
    return np.hypot(columns - circle[0], rows - circle[1]) < share * circle[2]


def _glints(greys: Array, circle: Array) -> Array:
    """[n, 2]: the middle of each photo's brightest spot on the ball, in radii from its centre; NaN without one."""
    inside, found = _inside(greys.shape, circle, 0.92), np.full((len(greys), 2), np.nan)
    # What the ball shows under every lamp, such as a window, is no glint.
    for glint, grey in zip(found, (greys - greys.min(0)) * inside, strict=True):
        count, parts = cv2.connectedComponents((grey > 0.5 * grey.max()).astype(np.uint8))
        if count > 1 and grey.max() > max(0.05, 3 * np.median(grey[inside])):
            spot = parts == 1 + np.bincount(parts.ravel(), (grey**4).ravel())[1:].argmax()
            moments = cv2.moments(grey * cv2.dilate(spot.astype(np.uint8), np.ones((3, 3), np.uint8)))
            glint[:] = (np.array([moments["m10"], moments["m01"]]) / moments["m00"] - circle[:2]) / circle[2]
    return found


def _is_ball(greys: Array, usual: Array, circle: Array) -> bool:
    """A glossy boss has a wandering glint too, but a broader one, on a body that is lit."""
    glints, inner = _glints(greys, circle), greys[:, _inside(greys.shape, circle, 0.7)]
    if np.isnan(glints).mean() > 0.25 or np.nanstd(glints, axis=0).min() < 0.05:
        return False
    peak = np.median(greys[:, _inside(greys.shape, circle, 0.92)].max(1))
    return bool(np.quantile(inner, 0.8) < 0.06 * peak and peak > 2 * np.quantile(usual, 0.75))


def _fitted(grey: Array, circle: Array) -> Array | None:
    """The circle through the steepest edge near each part of the given one. None where they form none."""
    radii = np.linspace(0.8, 1.2, 81) * circle[2]
    profiles = _along_rays(grey, circle, radii)
    edges = (radii[1:] + radii[:-1])[np.abs(np.diff(cv2.blur(profiles, (5, 1)))).argmax(1)] / 2
    terms, near = np.column_stack([_RAYS, np.ones(len(_RAYS))]), np.ones(len(_RAYS), bool)
    for _ in range(4):
        change = np.linalg.lstsq(terms[near], edges[near] - circle[2], rcond=None)[0]
        misses = np.abs(terms @ change + circle[2] - edges)
        near = misses <= np.quantile(misses, 0.7)
    is_clear = misses[near].max() < max(0.4, 0.015 * circle[2]) and np.median(np.ptp(profiles, axis=1)) > 0.002
    return circle + change if is_clear else None


def _with_bright_rim(grey: Array, disc: Array) -> Array:
    """Chrome is dark only where it mirrors the room. Up to √2 times as far out it mirrors the table, dimmed."""
    radii = np.arange(disc[2] + 2, 2 * disc[2] + 5, 0.25)
    levels = np.log(np.median(_along_rays(grey, disc, radii), axis=0).clip(1e-4))
    steps, places = np.abs(levels[6:] - levels[:-6]), radii[3:-3]
    rim = steps[places < 1.45 * disc[2] + 3].argmax()
    # A contact shadow only fades, so it is steepest at the start.
    return np.array([*disc[:2], places[rim]]) if rim and steps[rim] > max(0.08, 2.5 * np.median(steps)) else disc


def _along_rays(grey: Array, circle: Array, radii: Array) -> Array:
    places = (circle[:2] + _RAYS[:, None] * radii[:, None]).astype(np.float32)
    smooth = cv2.GaussianBlur(grey, (0, 0), 0.8)
    return cv2.remap(smooth, places, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE).astype(np.float32)
