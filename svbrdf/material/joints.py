"""Finding the joints of bricks, planks and tiles that lie in courses: long joints, and cross joints between them."""

from itertools import pairwise

import cv2
import numpy as np
import torch
from jaxtyping import Float

from svbrdf.material.bond import Bond, Cell
from svbrdf.material.maps import Material, size_within
from svbrdf.material.pattern import appearance
from svbrdf.material.resampling import blur, resize
from svbrdf.material.turning import turn
from svbrdf.material.warping import Quad, rectangle, sides, warped
from svbrdf.threads import in_threads

Fields = Float[np.ndarray, "5 h w"]
Profile = Float[np.ndarray, " n"]

_SIZE, _SMALLEST = 512, 48
"""The longer side at which joints are sought, and the least that the shorter side then needs."""
_FAINT = 0.001
"""A change from pixel to pixel that is no more than rounding."""
_BINS = 16
"""The stretches in which a long joint is followed."""
_LEAN, _SKEW = 0.16, 0.05
"""As tangents: the most that a long joint may lean, 9°, and that a cross joint may be off square with it."""
_THINNEST = 7
"""Of a course, in pixels. Finer lines are a grain or a weave."""
_CLEAR = 0.45
"""How far a joint stands out from the faces, in the log of the changes across it."""
_JOINTED = 0.7
"""The same of a long joint in its faintest stretches. The grain of wood and the zigzags of hexagons stay below."""


def find_bond(material: Material, *, whole: bool = False) -> tuple[Bond | None, int, bool]:
    """The courses if they hold a cell, the quarter turns after which they run across, and whether it has long joints.

    With `whole`, the material's edges along the courses are joints too.
    """
    small = material.resized(size_within(material.size, _SIZE))
    if min(small.size) < _SMALLEST:
        return None, 0, False
    scale = max(material.size) / max(small.size)
    found = in_threads(lambda turns: (*_courses(turn(small, 90 * turns, wraps=False), scale, whole), turns), (0, 1))
    bond, clarity, quarters = max(found, key=lambda each: (each[0] is not None, each[1]))
    return bond, quarters, clarity > 0


def _courses(material: Material, scale: float, whole: bool) -> tuple[Bond | None, float]:
    """Those that run across a copy that is `scale` times smaller, and how clear its long joints are: 0 without any."""
    frame = rectangle(0, 0, *material.size[::-1]) if whole else _level_frame(appearance(material, _SIZE).numpy())
    columns, rows = np.linalg.norm(sides(frame), axis=1).round().astype(int).tolist()
    fields = appearance(warped(material, frame, (rows, columns)), _SIZE).numpy()
    changes = _changes(fields, columns // _BINS)
    if np.ptp(profile := np.log(changes.mean(1))) <= _CLEAR:
        return None, 0  # No row stands out, and this spares the slow import of scipy.signal.
    lines = _peaks(profile, _CLEAR)[0]
    if (clarity := _clarity(changes, lines)) < _JOINTED:
        return None, 0
    # A lone joint near one edge has a board beside it that all but fills the frame.
    height = np.median(np.diff(lines)) if len(lines) > 1 else max(lines[0], rows - lines[0], 0.8 * rows)
    lines = _with_edges(lines, rows, height, whole)
    if len(lines) < 2:
        return None, clarity
    courses = []
    for (top, bottom), joints in zip(pairwise(lines), _cross_joints(fields, lines, clarity), strict=True):
        margin = min((bottom - top) / 5, columns / 30)  # It may hold a part of a joint.
        spans = pairwise(sorted({min([margin, *joints]), *joints, max([columns - margin, *joints])}))
        courses.append([Cell(x0, top, x1, bottom, (x0 not in joints, x1 not in joints)) for x0, x1 in spans])
    bond = Bond(courses, fields, frame * scale)
    return bond if any(bond.usable) else None, clarity


def _changes(fields: Fields, reach: int) -> Float[np.ndarray, "h w"]:
    """How much the fields change down the rows, alike for `reach` pixels along them: about 1 on a face."""
    change = np.gradient(blur(torch.from_numpy(fields), 0.6).numpy(), axis=1)
    change = np.stack([cv2.blur(plane, (reach | 1, 1)) for plane in change])
    usual = np.median(np.abs(change[:, ::2, ::4]), (1, 2), keepdims=True) + _FAINT
    return np.sqrt(0.5 + np.square(change / usual).mean(0))


def _level_frame(fields: Fields) -> Quad:
    """The largest view in which the joints run level and upright, which they do not in a photo taken by hand."""
    rows, columns = fields.shape[1:]
    top, bottom = _leans(fields, 0, _LEAN, 0.0)
    left, right = _leans(fields.swapaxes(1, 2), -(top + bottom) / 2, _SKEW, 0.3)
    inset_y, inset_x = np.abs([top, bottom]) * columns / 2, np.abs([left, right]) * rows / 2
    across = [
        np.array([lean, -1, y - lean * columns / 2]) for lean, y in ((top, inset_y[0]), (bottom, rows - inset_y[1]))
    ]
    down = [
        np.array([-1, lean, x - lean * rows / 2]) for lean, x in ((left, inset_x[0]), (right, columns - inset_x[1]))
    ]
    corners = np.array([np.cross(across[i], down[j]) for i, j in ((0, 0), (0, 1), (1, 1), (1, 0))])
    return corners[:, :2] / corners[:, 2:]


def _leans(fields: Fields, expected: float, reach: float, share: float) -> tuple[float, float]:
    """The slopes of the lines at the top and at the bottom, within `reach` of those `expected`.

    Others are taken only if they line up this `share` of the changes, since a few joints line up by chance.
    """
    rows, columns = fields.shape[1:]
    changes = torch.from_numpy(np.sqrt(_changes(fields, columns // (2 * _BINS))))[None]
    bins = resize(changes - blur(changes, 6), (rows, _BINS))[0].numpy()
    y, x = np.mgrid[:rows, :_BINS].astype(np.float32)

    def sharpness(leans: tuple[float, float]) -> float:
        shift = (leans[0] + (leans[1] - leans[0]) * y / rows) * ((x + 0.5) / _BINS - 0.5) * columns
        return float(cv2.remap(bins, x, (y + shift).astype(np.float32), cv2.INTER_CUBIC).mean(1).var())

    best = max(((lean, lean) for lean in expected + np.arange(-reach, reach, 2 / columns)), key=sharpness)
    for step in np.array([8, 4, 4, 2, 2, 1, 0.5, 0.25]) / columns:
        best = max(((best[0] + i * step, best[1] + j * step) for i in (0, -1, 1) for j in (0, -1, 1)), key=sharpness)
    needed = max((1.02 + share / 3) * sharpness((expected, expected)), share * float(bins.var()))
    return best if sharpness(best) > needed else (expected, expected)


def _peaks(profile: Profile, least: float, spacing: float | None = None) -> tuple[Profile, Profile]:
    """The middles of the joints and of fainter lines, from the log of the changes. A wide joint has two edges."""
    from scipy import ndimage, signal

    def find(sigma: float, distance: float) -> tuple[np.ndarray, np.ndarray]:
        # The margin lets a joint near the edge stand out.
        smooth = np.log(np.pad(ndimage.gaussian_filter1d(np.exp(profile), sigma), 1, "median"))
        places, found = signal.find_peaks(smooth, distance=max(1, distance), prominence=least / 4)
        heights = smooth[places] - np.quantile(smooth, 0.3)
        return places - 1, np.minimum(heights, 2 * found["prominences"]) > max(least, 0.4 * heights.max(initial=0))

    if spacing is None:
        gaps = np.sort(np.diff(np.compress(*find(0.7, 1)[::-1])))
        # The gap in which most of the pixels lie.
        spacing = gaps[np.searchsorted(gaps.cumsum(), gaps.sum() / 2)] if len(gaps) else len(profile) / 4
    reach = max(2, min(0.3 * spacing, len(profile) / 12))
    weight, at = np.exp(profile) - np.exp(np.median(profile)), np.arange(len(profile))
    places, clear = find(min(max(0.7, spacing / 16), 3), 0.5 * min(spacing, len(profile) / 4))
    middles = places.astype(float)
    for _ in range(3):  # Towards the middle between both edges, though one be the stronger.
        near = weight * (np.abs(at - middles[:, None]) <= reach)
        near = (near / (near.max(1, keepdims=True) + 1e-9)).clip(0.15, 0.5) - 0.15 + 1e-9 * (at == places[:, None])
        middles = near @ at / near.sum(1)
    # The middle of one that the edge cuts is not known.
    inside = np.minimum(middles, at[-1] - middles) > min(reach / 3, len(profile) / 50)
    return middles[clear & inside] + 0.5, middles[~clear & inside] + 0.5


def _clarity(changes: Float[np.ndarray, "h w"], lines: Profile) -> float:
    """How far the joints stand out in their faintest stretches, where those of a herringbone end."""
    height = np.median(np.diff(lines)) if len(lines) > 1 else len(changes)
    if not len(lines) or height < _THINNEST:
        return 0
    reach = round(max(1, min(height / 10, 5)))
    along = cv2.dilate(changes, np.ones((2 * reach + 1, 1), np.uint8))
    faces = along[((lines[1:] + lines[:-1]) / 2).astype(int)] if len(lines) > 1 else along
    # The middle of a wide joint is as calm as a face.
    near = changes.mean(1) * (np.abs(np.arange(len(changes)) - lines[:, None]) < min(height / 6, len(changes) / 25))
    clarity = float(np.log(np.quantile(along[near.argmax(1)], 0.15) / np.median(faces)))
    return clarity if len(lines) > 1 else clarity / 2  # A lone line may be a scratch, or the edge of a ruler.


def _with_edges(joints: Profile, length: int, spacing: float, always: bool) -> Profile:
    """An edge of the frame is a joint too, if one is due there."""
    for edge in (0, length):
        gap = np.abs(joints - edge).min(initial=length)
        if always or abs(gap - spacing) < 0.045 * spacing:
            joints = np.sort([edge, *joints[np.abs(joints - edge) > 0.2 * spacing]])
    return joints


def _cross_joints(fields: Fields, lines: Profile, clarity: float) -> list[Profile]:
    """Of each course. A cross joint runs through all its height, which a knot or a crack seldom does."""
    height = float(np.median(np.diff(lines)))
    changes = _changes(fields.swapaxes(1, 2).copy(), round(height / 4)).T
    changes = cv2.blur(changes, (round(height / 20) | 1, 1))
    inner = [
        changes[int(0.8 * top + 0.2 * bottom) : int(0.2 * top + 0.8 * bottom) + 1] for top, bottom in pairwise(lines)
    ]
    profiles = [np.log(np.quantile(rows, 0.3, axis=0)) for rows in inner]
    least = max(
        _CLEAR, min(0.4 * clarity, 1), 0.45 * float(np.median([each.max() - np.median(each) for each in profiles]))
    )
    found = [_peaks(profile, least, height) for profile in profiles]
    gaps = np.concatenate([np.diff(clear) for clear, _ in found])
    length = float(np.quantile(gaps, 0.4)) if len(gaps) else 0.0
    if not len(gaps) or np.mean(np.abs(gaps / length - np.rint(gaps / length)) < 0.12) < 0.7:
        return [clear for clear, _ in found]
    # Among cells of one length, a faint line is a joint where one is due.
    courses = []
    for clear, faint in found:
        steps = (faint[:, None] - clear) / length
        due = (np.abs(steps - np.rint(steps)) < 0.08).sum(1) > len(clear) / 2
        courses.append(_with_edges(np.sort([*clear, *faint[due]]), fields.shape[2], length, False))
    return courses
