"""What the joints of a surface say about how it was laid: its cells, their length, and after how many it repeats."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import cv2
import numpy as np
from jaxtyping import Float, Int

from svbrdf.material.maps import size_within
from svbrdf.material.warping import Quad, rectangle

Flip = tuple[bool, bool]
"""Left to right, and top to bottom. Both are a half turn."""

ALIKE = 0.12
"""The log of the ratio up to which two lengths are one size of brick."""
_VISIBLE = 0.025
"""A difference in `appearance` that is seen at a glance."""


@dataclass(frozen=True)
class Cell:
    """A brick, a tile or a board, from the middle of one joint to the middle of the next."""

    left: float
    top: float
    right: float
    bottom: float
    open_ends: tuple[bool, bool] = (False, False)
    """Whether the frame cuts it off at the left, and at the right."""

    @property
    def length(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def of(self, image: Float[np.ndarray, "c h w"], inset: float = 0.0) -> Float[np.ndarray, "c n m"]:
        """Its part of an image of the frame, less a border of `inset` heights."""
        border = inset * min(self.height, self.length)
        rows = slice(int(self.top + border), math.ceil(self.bottom - border))
        return image[:, rows, int(self.left + border) : math.ceil(self.right - border)]


@dataclass(frozen=True)
class Bond:
    """Courses of cells, in a frame in which they run level."""

    courses: list[list[Cell]]
    fields: Float[np.ndarray, "5 h w"]
    """The `appearance` of the frame."""
    frame: Quad
    """Its corners in the material."""

    def in_material(self, points: Float[np.ndarray, "n 2"]) -> Float[np.ndarray, "n 2"]:
        whole = rectangle(0, 0, *self.fields.shape[:0:-1])
        to_material = cv2.getPerspectiveTransform(whole.astype(np.float32), self.frame.astype(np.float32))
        return cv2.perspectiveTransform(points[None], to_material)[0]

    def faces(self, size: tuple[int, int]) -> Int[np.ndarray, "h w"]:
        """The number of each cell, and 0 in and near the joints, over a material of `size` at the scale of `fields`."""
        faces = np.zeros((1, *self.fields.shape[1:]), np.float32)
        for number, cell in enumerate(self.cells, 1):
            if cell.length > cell.height / 2 or not any(cell.open_ends):  # A sliver is mostly joint.
                cell.of(faces, 0.2)[:] = number
        rows, columns = size_within(size, max(faces.shape))
        whole, frame = rectangle(0, 0, *faces.shape[:0:-1]), self.frame * (columns / size[1], rows / size[0])
        to_material = cv2.getPerspectiveTransform(whole.astype(np.float32) - 0.5, frame.astype(np.float32) - 0.5)
        return cv2.warpPerspective(faces[0], to_material, (columns, rows), flags=cv2.INTER_NEAREST).astype(int)

    @cached_property
    def cells(self) -> list[Cell]:
        return [cell for course in self.courses for cell in course]

    @cached_property
    def length(self) -> float | None:
        """That of the cells, if they are of one size."""
        whole = np.array([cell.length for cell in self.cells if not any(cell.open_ends)])
        if not len(whole):
            return None
        alike = np.abs(np.log(whole / np.quantile(whole, 0.5, method="lower"))) < ALIKE
        length = float(whole[alike].mean())
        longer = sum(cell.length > 1.15 * length for cell in self.cells if any(cell.open_ends))
        return length if alike.mean() >= 0.7 and longer <= 0.3 * min(len(whole), len(self.courses)) else None

    @cached_property
    def usable(self) -> list[list[Cell]]:
        """Of each course, the whole cells. Where lengths vary, as those of planks do, a long part will pass for one."""
        whole = [cell.length for cell in self.cells if not any(cell.open_ends)]

        def passes(cell: Cell) -> bool:
            least = min(np.median(whole), 3 * cell.height) if whole else self.fields.shape[2] / 4
            return not any(cell.open_ends) or (self.length is None and cell.length >= least)

        return [list(filter(passes, course)) for course in self.courses]

    @cached_property
    def tells_pattern(self) -> bool:
        """Not so with a whole cell of only one of a chequerboard's colours, nor for a plaid's rhythm."""
        across = (self.length or 0) * self.color_periods[0]
        down = float(np.median([course[0].height for course in self.courses])) * self.course_period
        rhythm = _repeats_otherwise(self.fields, across) or _repeats_otherwise(self.fields.swapaxes(1, 2), down)
        return max(map(len, self.usable)) >= self.color_periods[0] and not rhythm

    @property
    def shows_period(self) -> bool:
        """Whether the frame is wide enough for the colours to come round once."""
        return (self.length or 0) * self.color_periods[0] < 0.95 * self.fields.shape[2]

    @cached_property
    def staggered(self) -> bool:
        """Whether most cross joints end at the next course."""
        pairs = [(cell, below) for above, below in pairwise(self.courses) for cell in above[1:]]
        runs_on = [any(abs(cell.left - each.left) < cell.height / 5 for each in below[1:]) for cell, below in pairs]
        return sum(runs_on) < len(runs_on) / 2 if runs_on else self.length is None

    @cached_property
    def color_periods(self) -> tuple[int, int]:
        """The cells across and the courses down after which the colours come again: 2 and 2 on a chequerboard."""
        if self.length is None:
            return 1, 1
        colors = np.zeros((len(self.courses), self.fields.shape[2], 3))
        for row, course in zip(colors, self.courses, strict=True):
            for cell in course:
                row[0 if cell is course[0] else int(cell.left) :] = np.median(cell.of(self.fields[:3], 0.2), (1, 2))
        first, end = max(self.courses, key=len)[0].right % self.length, colors.shape[1]
        middles = np.arange(first - self.length / 2, end + self.length / 4, self.length)
        colors = colors[:, middles[middles > -self.length / 4].clip(0, end - 1).astype(int)]  # without slivers
        colors -= colors.mean((0, 1))
        return _period(colors.swapaxes(0, 1)), _period(colors)

    @cached_property
    def course_period(self) -> int:
        """The courses after which the cross joints and the colours come again: 2 in a running bond."""
        if self.length is None:
            return 1
        angles = [2 * math.pi / self.length * np.array([cell.left for cell in course[1:]]) for course in self.courses]
        phases = np.array([[np.cos(each).sum(), np.sin(each).sum()] for each in angles])
        phases /= np.linalg.norm(phases, axis=1, keepdims=True) + 1e-9
        return min(math.lcm(_period(phases), self.color_periods[1]), len(self.courses))

    @cached_property
    def flips(self) -> list[Flip]:
        """Those that a cell can take unnoticed. A roof tile or a printed motif has its one way up."""
        cells = [cell.of(self.fields)[[0, 1, 3, 4]].transpose(1, 2, 0) for course in self.usable for cell in course]
        small = np.array([cv2.resize(cell, (6, 6), interpolation=cv2.INTER_AREA) for cell in cells])
        flips = []
        for across, down in ((False, False), (True, False), (False, True), (True, True)):
            x, y = 1 - 2 * across, 1 - 2 * down
            change = small - small[:, ::y, ::x] * [1, 1, x, y]
            shared = np.square(change.mean(0)) - 2 * change.var(0) / max(1, len(cells) - 1)
            flips += [(across, down)] if shared.sum(-1).mean() < _VISIBLE**2 else []
        return flips


def _repeats_otherwise(fields: Float[np.ndarray, "c h w"], period: float) -> bool:
    """Whether the rows show one thing over and over, but not after `period` pixels."""
    length = fields.shape[2]
    power = np.square(np.abs(np.fft.rfft(fields - fields.mean(2, keepdims=True), 2 * length))).sum((0, 1))
    likeness = np.fft.irfft(power)[:length] / np.arange(length, 0, -1)
    likeness /= likeness[0] + 1e-12
    likeness -= np.minimum.accumulate(likeness).clip(0)  # Everything is like itself, a little way on.
    best = likeness[: 2 * length // 3].max()
    return bool(best > 0.75 and likeness[int(0.94 * period) : int(1.06 * period) + 2].max(initial=0) < 0.8 * best)


def _period(values: Float[np.ndarray, "n *rest"]) -> int:
    """The fewest steps, up to four, after which `values` come again; or 1, if they never do."""
    likeness = []
    for shift in range(1, min(5, math.ceil(0.75 * len(values)))):  # A longer one would match by chance.
        one, other = values[shift:], values[:-shift]
        likeness.append(2 * (one * other).mean() / ((one**2 + other**2).mean() + _VISIBLE**2))
    if likeness and likeness[0] < -0.4 and len(likeness) == 1:
        return 2
    return next((count for count, found in enumerate(likeness, 1) if found > 0.7), 1)
