"""Following the surface through a video, and choosing its sharp frames from well-spread places."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from svbrdf.capture.align.matching import SURE, follow, match_by_keypoints
from svbrdf.capture.align.placing import Placement, find_marker_frame
from svbrdf.capture.align.plane import find_plane
from svbrdf.capture.geometry import Array, focal_from_fov, overlap
from svbrdf.capture.read.texture import SIDE, Texture
from svbrdf.capture.read.views import GREY_SIDE, View
from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.io.videos import Frame, read_frames

MOST_FRAMES = 16
_LOOKS_A_SECOND = 8
_LEAST_SHARPNESS = 0.88
"""As a share of what the sharper frames have."""


@dataclass(frozen=True)
class _Look:
    view: View
    sharpness: float


def place_video(path: Path, fov: float | None) -> Placement:
    """Up to `MOST_FRAMES` frames, placed on the video's first."""
    looks = _looks(path)
    if (first := next(looks, None)) is None:
        raise UserError(f"{path} holds no pictures")
    reference, tracked = _track(first, looks)

    def placement(chosen: list[tuple[_Look, Array]]) -> Placement:
        scale = reference.to_texture
        return Placement(reference.size, {look.view: np.linalg.solve(scale, to @ scale) for look, to in chosen})

    chosen = _sharp(tracked, reference.texture.size) or [(first, np.eye(3))]
    if len(chosen) > MOST_FRAMES:
        places = find_plane(placement(chosen), focal_from_fov(fov, reference.size) if fov else None).positions
        chosen = [chosen[index] for index in _spread(places[:, :2], MOST_FRAMES)]
    for index, (look, homography) in enumerate(chosen):
        if match := follow(reference.texture, look.view.texture, homography):
            chosen[index] = look, match.homography
    if (sighting := find_marker_frame(reference)) is None:
        return placement(chosen)
    return replace(placement(chosen), marker_frame=sighting.homography, window=sighting.window)


def _track(first: _Look, looks: Iterator[_Look]) -> tuple[View, list[tuple[_Look, Array]]]:
    """The reference, and each look that could be followed, with the homography to it from the reference's texture."""
    reference, key, to_key, last = first.view, first.view.texture, np.eye(3), np.eye(3)
    tracked: list[tuple[_Look, Array]] = []
    step, lost, fresh = np.eye(3), 0, 0.0
    for count, look in enumerate(looks):
        texture, from_key = Texture(look.view.grey), last @ np.linalg.inv(to_key)
        match = follow(key, texture, step @ from_key) or follow(key, texture, from_key)
        # Keypoints find the surface again anywhere, but also on the wrong repeat of a pattern: they come last.
        if match is None and (lost >= 2 or len(tracked) <= 1):
            match = match_by_keypoints(key, texture)
        if match is None:
            lost += 1
            # A video often starts dark or out of focus.
            if len(tracked) <= 1 and count < 2 * _LOOKS_A_SECOND:
                reference, key, to_key, last, tracked = look.view, texture, np.eye(3), np.eye(3), [(look, np.eye(3))]
            continue
        step = np.eye(3) if lost else match.homography @ np.linalg.inv(from_key)
        last, lost, fresh = match.homography @ to_key, 0, max(fresh, match.height)
        tracked.append((look, last))
        # Each new key frame adds a little drift, so one serves until the light has changed it too much.
        if match.height < max(3 * SURE, 0.4 * fresh) or overlap(match.homography, key.size, texture.size) < 0.7:
            key, to_key, fresh = texture, last, 0.0
    return reference, tracked


def even_frames(path: Path, encoding: Encoding | None) -> list[View]:
    """`MOST_FRAMES` frames at even times, for a camera that stands still."""
    count = sum(1 for _ in read_frames(path))
    chosen = set(np.linspace(0, count - 1, MOST_FRAMES).round().astype(int).tolist())
    frames = (frame for frame in read_frames(path) if frame.index in chosen)
    return [replace(View.of(frame.photo(encoding), f"frame {frame.index}"), frame=frame.index) for frame in frames]


def _looks(path: Path) -> Iterator[_Look]:
    """The first frame, and then the sharpest of each eighth of a second."""

    def look(frame: Frame, side: int = SIDE) -> _Look:
        grey = frame.grey(side)
        fine = grey.astype(np.float32)
        broad = cv2.GaussianBlur(fine, (0, 0), 2)
        # Motion blurs along one direction only. In a product, that counts whichever it is.
        sharpness = np.prod([np.diff(fine, 2, axis).std() / (np.diff(broad, 2, axis).std() + 1e-3) for axis in (0, 1)])
        return _Look(View(path, f"frame {frame.index}", frame.size, grey, frame=frame.index), float(sharpness))

    every = read_frames(path, "Tracking")
    for _, frames in itertools.groupby(every, lambda frame: int(frame.seconds * _LOOKS_A_SECOND + 1e-3)):
        best = None
        for frame in frames:
            if frame.index == 0:
                yield look(frame, GREY_SIDE)
            best = max(filter(None, (best, look(frame))), key=lambda each: each.sharpness)
        assert best is not None
        yield best


def _sharp(tracked: list[tuple[_Look, Array]], size: tuple[int, int]) -> list[tuple[_Look, Array]]:
    """The frames that are sharp, and show much of the first."""
    tracked = [(look, homography) for look, homography in tracked if overlap(homography, size, size) > 0.35]
    sharpness = np.array([look.sharpness for look, _ in tracked])
    # Against its neighbours too, since the light changes how much fine detail there is to see.
    usual = [max(*sharpness[max(0, at - 2) : at + 3], 0.7 * np.median(sharpness)) for at in range(len(tracked))]
    return list(itertools.compress(tracked, sharpness >= _LEAST_SHARPNESS * np.array(usual)))


def _spread(places: Array, count: int) -> list[int]:
    """From the first, each time the place that is farthest from those chosen. Time parts places that are alike."""
    places = np.column_stack([places, np.linspace(0, 0.05, len(places))])
    chosen = [0]
    while len(chosen) < count:
        chosen.append(int(np.linalg.norm(places[:, None] - places[chosen], axis=-1).min(1).argmax()))
    return sorted(chosen)
