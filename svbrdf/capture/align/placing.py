"""Placing hand-held photos on the first one: by the printed frame where it shows, and else by their texture."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from svbrdf.capture.align.markers import find_frame
from svbrdf.capture.align.matching import Match, confirm, match_by_keypoints, match_by_search
from svbrdf.capture.geometry import Array, Sighting, rescaling, transform
from svbrdf.capture.read.texture import Texture
from svbrdf.capture.read.views import View
from svbrdf.errors import UserError
from svbrdf.material.resampling import Size
from svbrdf.progress import progress_bar
from svbrdf.threads import in_threads

_SEARCHES = 4
"""How many placed photos one photo is searched for in, before it is given up."""


@dataclass(frozen=True)
class Placement:
    size: Size
    """Of the reference: the first photo, or a video's first frame."""
    homographies: dict[View, Array]
    """From the reference's pixels to those of each view that was placed."""
    marker_frame: Array | None = None
    """From the units of the printed frame to the reference's pixels, where it was seen."""
    window: int | None = None
    """The side of its window, in millimetres."""


def place_photos(views: list[View]) -> Placement:
    """A photo that overlaps the first too little is placed through one that is placed already."""
    reference = views[0]
    frames = _marker_frames(views)
    list(in_threads(Texture.keypoints, [view.texture for view in views if view not in frames]))
    placed: dict[View, Array] = {reference: np.eye(3)}

    def link(view: View, to: View, method: Callable[[Texture, Texture], Match | None]) -> bool:
        if view in frames and to in frames:
            placed[view] = frames[view].homography @ np.linalg.solve(frames[to].homography, placed[to])
        elif match := method(to.texture, view.texture):
            chained = match.homography @ to.to_texture @ placed[to] @ np.linalg.inv(reference.to_texture)
            direct = None if to is reference else confirm(reference.texture, view.texture, chained)
            homography = chained if direct is None else direct.homography
            placed[view] = np.linalg.solve(view.to_texture, homography @ reference.to_texture)
        return view in placed

    untried: dict[View, list[View]] = {view: [reference] for view in views[1:]}
    searches = dict.fromkeys(views, 0)
    with progress_bar(desc="Aligning", total=len(views) - 1, unit="photo", leave=False, delay=1) as bar:
        while view := next((view for view in untried if untried[view]), None):
            # Photos that were taken one after the other are the most alike.
            to = min(untried[view], key=lambda other: abs(views.index(other) - views.index(view)))
            untried[view].remove(to)
            searches[view] += 1
            if link(view, to, match_by_keypoints) or (searches[view] <= _SEARCHES and link(view, to, match_by_search)):
                del untried[view]
                for others in untried.values():
                    others.append(view)
                bar.update()
            else:
                untried[view] = untried.pop(view)
    seen = next((view for view in placed if view in frames), None)
    frame = None if seen is None else np.linalg.solve(placed[seen], frames[seen].homography)
    window = next((sighting.window for sighting in frames.values() if sighting.window), None)
    return Placement(reference.size, {view: placed[view] for view in views if view in placed}, frame, window)


def place_by_frames(sightings: dict[View, Sighting]) -> Placement:
    reference, first = next(iter(sightings.items()))
    placed = {view: each.homography @ np.linalg.inv(first.homography) for view, each in sightings.items()}
    return Placement(reference.size, placed, first.homography)


def sight_frame(view: View) -> Sighting:
    """The printed frame, in the pixels of the whole photo. A UserError says why it was not found."""
    seen, enlarge = find_frame(view.grey), rescaling(view.grey.shape, view.size)
    return replace(seen, pixels=transform(enlarge, seen.pixels), homography=enlarge @ seen.homography, size=view.size)


def find_marker_frame(view: View) -> Sighting | None:
    with suppress(UserError):
        return sight_frame(view)
    return None


def _marker_frames(views: list[View]) -> dict[View, Sighting]:
    """The rest are searched only if one of the first two shows it."""
    found = list(in_threads(find_marker_frame, views[:2]))
    found += in_threads(find_marker_frame, views[2:]) if any(found) else []
    return {view: frame for view, frame in zip(views, found, strict=False) if frame}
