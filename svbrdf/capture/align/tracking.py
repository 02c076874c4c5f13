"""Going through a video once: following the surface, and keeping some sharp frames from well-spread times."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from svbrdf.capture.align.matching import SURE, follow, match_by_keypoints
from svbrdf.capture.align.placing import Placement, find_marker_frame
from svbrdf.capture.align.plane import find_plane
from svbrdf.capture.align.setups import is_move
from svbrdf.capture.geometry import Array, overlap
from svbrdf.capture.read.texture import SIDE, Texture
from svbrdf.capture.read.views import View
from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.io.videos import Frame, read_frames
from svbrdf.threads import in_threads

MOST_FRAMES = 16
_HELD, _PIXELS_HELD = (28, 80), 2**27
"""How many frames stay in memory, at least and at most; and between these, how many pixels."""
_LOOKS_A_SECOND = 8
_LEAST_SHARPNESS = 0.88
"""As a share of what the sharper frames have."""
_LEAST_OVERLAP = 0.35


@dataclass(eq=False)
class Look:
    seconds: float
    sharpness: float
    view: View | None
    """None once its pixels have been let go."""
    homography: Array | None = None
    """From the reference's texture, where it was followed and shows much of that."""


@dataclass
class Clip:
    reference: View
    """The first frame, or the first that the next could be followed from."""
    looks: list[Look] = field(default_factory=list)

    def add(self, look: Look) -> None:
        """Of too many, let the frame go that leaves the shortest gap, unless it is sharp or shows a move."""
        self.looks.append(look)
        held = [each for each in self.looks if each.view]
        if len(held) > np.clip(_PIXELS_HELD / np.prod(self.reference.size), *_HELD):

            def loss(index: int) -> float:
                before, own, after = held[index - 1 : index + 2]
                moves = own.homography is not None and is_move(own.homography, self.reference.texture.size)
                return (after.seconds - before.seconds) * own.sharpness * (4 if moves else 1)

            held[min(range(1, len(held) - 1), key=loss)].view = None


def read_clip(path: Path, encoding: Encoding | None, track: bool) -> Clip:
    looks = _looks(path, encoding)
    if (first := next(looks, None)) is None or first.view is None:
        raise UserError(f"{path} holds no pictures")
    clip, key, to_key, last = Clip(first.view), first.view.texture, np.eye(3), np.eye(3)
    step, lost, followed, fresh = np.eye(3), 0, 0, 0.0
    for look in looks:
        assert look.view is not None
        texture, from_key = look.view.texture, last @ np.linalg.inv(to_key)
        match = track and (follow(key, texture, step @ from_key) or follow(key, texture, from_key))
        # Keypoints find the surface again anywhere, but also on the wrong repeat of a pattern: they come last.
        if match is None and (lost >= 2 or followed <= 1):
            match = match_by_keypoints(key, texture)
        if match:
            step = np.eye(3) if lost else match.homography @ np.linalg.inv(from_key)
            last, lost, followed, fresh = match.homography @ to_key, 0, followed + 1, max(fresh, match.height)
            look.homography = last if overlap(last, texture.size, texture.size) > _LEAST_OVERLAP else None
            # Each new key frame adds a little drift, so one serves until the light has changed it too much.
            if match.height < max(3 * SURE, 0.4 * fresh) or overlap(match.homography, key.size, texture.size) < 0.7:
                key, to_key, fresh = texture, last, 0.0
        else:
            lost += 1
            # A video often starts dark or out of focus.
            if followed <= 1 and look.seconds < 2:
                for each in clip.looks:
                    each.homography = None
                clip.reference, key, to_key, last, followed = look.view, texture, np.eye(3), np.eye(3), 1
                look.homography = np.eye(3)
        clip.add(look)
    return clip


def place_frames(clip: Clip) -> Placement:
    """Up to `MOST_FRAMES` sharp frames from well-spread places, on the reference."""
    reference = clip.reference

    def placement(chosen: dict[View, Array]) -> Placement:
        scale = reference.to_texture
        return Placement(reference.size, {view: np.linalg.solve(scale, to @ scale) for view, to in chosen.items()})

    def without_drift(view: View) -> Array:
        match = follow(reference.texture, view.texture, sharp[view])
        return match.homography if match else sharp[view]

    sharp = _sharp(clip.looks) or {reference: np.eye(3)}
    if len(views := [*sharp]) > MOST_FRAMES:
        places = find_plane(placement(sharp), None, rough=True).positions
        views = [views[index] for index in _spread(places[:, :2], MOST_FRAMES)]
    placed = placement(dict(zip(views, in_threads(without_drift, views), strict=True)))
    sighting = find_marker_frame(reference)
    return placed if sighting is None else replace(placed, marker_frame=sighting.homography, window=sighting.window)


def even_frames(clip: Clip) -> list[View]:
    """Up to `MOST_FRAMES` at even times, for a camera that stands still."""
    held = {look.seconds: look.view for look in clip.looks if look.view}
    times = np.linspace(0, max(held), MOST_FRAMES)
    views = dict.fromkeys(held[min(held, key=lambda seconds: abs(seconds - time))] for time in times)
    return list(in_threads(lambda view: View.of(view.path, view.name, view.read(), view.read, view.encoding), views))


def _looks(path: Path, encoding: Encoding | None) -> Iterator[Look]:
    """The first frame, and then the sharper of two in each eighth of a second; more often in a short video."""

    def moment(frame: Frame) -> int:
        return int(2 * frame.seconds * max(_LOOKS_A_SECOND, _HELD[0] / (frame.display.seconds or np.inf)) + 1e-3)

    def look(frames: list[Frame]) -> Look:
        greys = {frame: frame.grey(SIDE) for frame in frames}
        sharpness, frame = max(((_sharpness(grey), frame) for frame, grey in greys.items()), key=lambda pair: pair[0])
        read = partial(frame.raster, encoding)
        view = View(path, f"frame {frame.index}", frame.size, Texture(greys[frame]), read, encoding)
        return Look(frame.seconds, sharpness, view)

    def candidates() -> Iterator[list[Frame]]:
        some = (next(frames) for _, frames in itertools.groupby(read_frames(path, "Tracking"), moment))
        for _, group in itertools.groupby(some, lambda frame: moment(frame) // 2):
            frames = list(group)
            yield from [frames[:1], frames] if frames[0].index == 0 else [frames]

    return in_threads(look, candidates())


def _sharpness(grey: np.ndarray) -> float:
    def curvature(image: np.ndarray, orders: tuple[int, int]) -> float:
        return float(cv2.meanStdDev(cv2.Sobel(image, -1, *orders, ksize=1))[1].item())

    fine = grey.astype(np.float32)
    broad = cv2.GaussianBlur(fine, (0, 0), 2)
    # Motion blurs along one direction only. In a product, that counts whichever it is.
    return math.prod(curvature(fine, orders) / (curvature(broad, orders) + 1e-3) for orders in ((2, 0), (0, 2)))


def _sharp(looks: list[Look]) -> dict[View, Array]:
    """Against their neighbours too, since the light changes how much fine detail there is to see."""
    followed = [(look, look.homography) for look in looks if look.homography is not None]
    sharpness = np.array([look.sharpness for look, _ in followed])
    usual = [max(*sharpness[max(0, at - 2) : at + 3], 0.7 * np.median(sharpness)) for at in range(len(followed))]
    sharp = itertools.compress(followed, sharpness >= _LEAST_SHARPNESS * np.array(usual))
    return {look.view: homography for look, homography in sharp if look.view}


def _spread(places: Array, count: int) -> list[int]:
    """From the first, each time the place that is farthest from those chosen. Time parts places that are alike."""
    places = np.column_stack([places, np.linspace(0, 0.05, len(places))])
    chosen = [0]
    while len(chosen) < count:
        chosen.append(int(np.linalg.norm(places[:, None] - places[chosen], axis=-1).min(1).argmax()))
    return sorted(chosen)
