"""A tile of whole cells. Each course becomes a ring that closes at a cross joint, and the last meets the first."""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from svbrdf.material.bond import ALIKE, Bond, Cell, Flip
from svbrdf.material.maps import Material, unit
from svbrdf.material.resampling import Size
from svbrdf.material.warping import rectangle, sides, warped

_FADE = 0.06
"""Of a board without cross joints: the part at each end that fades into the other end."""
_STRETCH_COST, _REUSE_COST = 5, 0.6
"""Of a stretch, and of showing cells twice, beside that of leaving as much out or of outgrowing the source."""


@dataclass(frozen=True)
class Ring:
    cells: list[Cell]
    edges: np.ndarray
    """Where each begins, and the last ends, in widths of the tile."""
    stretch: float


def lay_cells(
    material: Material, bond: Bond, size: Size, shown: np.ndarray | None, once: torch.Tensor | None
) -> tuple[Material, np.ndarray]:
    """A tile of `size`, and the width and height that it shows, in the material's pixels.

    Those are near `shown`, or else near what the whole cells cover. A cell's first use is in its own place. Each
    later one gives way to another cell of that size, flipped, unless the colours form a pattern.
    Those under the mask `once` are not used again.
    """
    scale = np.linalg.norm(sides(bond.frame), axis=1) / bond.fields.shape[:0:-1]
    rings, extent = _plan(bond, size[1] / size[0], None if shown is None else shown / scale)
    masked = {cell for cell in bond.cells if once is not None and _is_masked(once, bond, cell)}
    usable = [cell for course in bond.usable for cell in course]
    spare = [cell for cell in usable if cell not in masked] or usable
    tile, chance, seen = material.map(lambda image: torch.zeros(len(image), *size)), random.Random(0), set[Cell]()
    if bond.course_period == 1 and bond.staggered:
        _stagger(rings, masked, chance, min(0.5 * bond.cells[0].height, (bond.length or math.inf) / 5) / extent[0])

    sizes = np.log([_size(cell) for cell in spare])

    def another(cell: Cell) -> tuple[Cell, Flip]:
        unlike = np.abs(sizes - np.log(_size(cell))).max(1)
        if bond.color_periods == (1, 1):
            cell = spare[chance.choice(np.flatnonzero(unlike <= max(ALIKE, unlike.min())).tolist())]
        elif cell in masked:
            colors = np.array([np.median(each.of(bond.fields[:2], 0.2), (1, 2)) for each in (cell, *spare)])
            cell = spare[(np.abs(colors[1:] - colors[0]).sum(1) + unlike.clip(ALIKE)).argmin()]
        return cell, chance.choice(bond.flips)

    rows = np.cumsum([0, *(ring.cells[0].height for ring in rings)])
    for ring, (top, bottom) in zip(rings, _spans(rows / rows[-1], size[0]), strict=True):
        choice = None
        for cell, (left, right) in zip(ring.cells, _spans(ring.edges, size[1]), strict=True):
            if cell not in seen:
                choice = cell, (False, False)
            elif all(cell.open_ends) and choice and choice[0] not in masked:  # A jointless board goes on as itself.
                choice = choice[0], chance.choice(bond.flips)
            else:
                choice = another(cell)
            seen.add(cell)
            if right > left and bottom > top:
                _add_cell(tile[:, top:bottom], left, right, material, bond, *choice)
    return replace(tile, normal=unit(tile.normal)), extent * scale


def _size(cell: Cell) -> tuple[float, float, float]:
    """What two cells must share to change places. A jointless board is of another kind."""
    return cell.length, cell.height, 1 + 9 * all(cell.open_ends)


def _spans(edges: np.ndarray, pixels: int) -> Iterator[tuple[int, int]]:
    start = round(edges[0] * pixels)
    return itertools.pairwise(start + round((edge - edges[0]) * pixels) for edge in edges)


def _stagger(rings: list[Ring], masked: set[Cell], chance: random.Random, near: float) -> None:
    """Turn each ring whose joints would be `near` those of its neighbours, in place."""
    for index, ring in enumerate(rings):
        again = ring.cells in [each.cells for each in rings[:index]]
        if len(rings) == 1 or ((masked.intersection(ring.cells) or all(ring.cells[0].open_ends)) and not again):
            continue
        beside = np.concatenate([rings[index - 1].edges, rings[(index + 1) % len(rings)].edges])
        shifts = np.array([again * chance.random(), *(chance.random() for _ in range(8))])
        distances = np.abs((ring.edges[:-1, None] + shifts[:, None, None] - beside + 0.5) % 1 - 0.5).min(2)
        clashes = (distances < near).mean(1).clip(0.4)
        rings[index] = replace(ring, edges=ring.edges + shifts[clashes.argmin()])


def _plan(bond: Bond, aspect: float, wanted: np.ndarray | None) -> tuple[list[Ring], np.ndarray]:
    """The rings that fill a tile with the least stretch, loss and repetition, and their width and height."""
    courses = [own or _borrowed(bond, course) for own, course in zip(bond.usable, bond.courses, strict=True)]
    courses = courses[: len(courses) - len(courses) % bond.course_period]
    most = np.array(bond.fields.shape[:0:-1]) if wanted is None else wanted
    if wanted is None:
        lengths = [sum(map(_length, course)) for course in courses]
        wanted = np.array([np.median(lengths), sum(course[0].height for course in courses)])

    def plans() -> Iterator[tuple[float, int, np.ndarray]]:
        heights = itertools.accumulate(course[0].height for course in itertools.cycle(courses))
        for count, height in enumerate(itertools.islice(heights, 40 * len(courses)), 1):
            step = (
                bond.length * min(bond.color_periods[0], max(map(len, courses)))
                if bond.length
                else aspect * height / 10
            )
            for steps in {max(1, rounded(aspect * height / step)) for rounded in (math.floor, math.ceil)}:
                extent = np.array([steps * step, height])
                excess = np.log(extent / wanted)
                cost = np.maximum(-excess, _REUSE_COST * excess).sum() + np.log(extent / most).clip(0).sum()
                if count % bond.course_period == 0:
                    yield cost + _STRETCH_COST * abs(math.log(extent[0] / height / aspect)), count, extent

    def laid(cost: float, count: int, extent: np.ndarray) -> tuple[float, list[Ring], np.ndarray]:
        rings = [_ring(bond, *pair, extent[0]) for pair in zip(courses[:count], bond.courses, strict=False)]
        cost += _STRETCH_COST * np.mean([ring.stretch for ring in rings]) / 2
        return cost, list(itertools.islice(itertools.cycle(rings), count)), extent

    return min((laid(*plan) for plan in sorted(plans(), key=lambda plan: plan[0])[:6]), key=lambda plan: plan[0])[1:]


def _borrowed(bond: Bond, course: list[Cell]) -> list[Cell]:
    """For a course that shows no whole cell: that of the nearest course."""
    return min(filter(None, bond.usable), key=lambda cells: abs(cells[0].top - course[0].top))


def _length(cell: Cell) -> float:
    return cell.length * (1 - 2 * _FADE * all(cell.open_ends))


def _ring(bond: Bond, course: list[Cell], place: list[Cell], width: float) -> Ring:
    """The run of cells that comes nearest to `width`. It goes round the course again if that is too short.

    `place` is the course whose joints it keeps to: the same one, unless the cells are borrowed.
    """
    course = course[: len(course) - len(course) % bond.color_periods[0]] or course
    lengths = np.array(list(map(_length, course)))
    if bond.length:  # Equal lengths keep the joints of all courses in line.
        even = np.rint(lengths / bond.length) * bond.length
        lengths = np.where(np.abs(even - lengths) < 0.12 * bond.length, even.clip(1), lengths)
    edges = np.cumsum([0, *np.tile(lengths, 2 + int(width / lengths.sum()))])
    starts, ends = np.ogrid[: len(course), : len(edges)]
    misfit = np.abs(np.log((edges[ends] - edges[starts]).clip(1e-9) / width))
    again = (ends - len(course)).clip(0) / (ends - starts).clip(1)
    first, end = divmod(int((misfit + 0.1 * again).round(4).argmin()), len(edges))
    cells = [course[index % len(course)] for index in range(first, end)]
    start = cells[0].left if cells[0] in place else place[0].right
    edges = edges[first : end + 1] - edges[first]
    return Ring(cells, start / width + edges / edges[-1], float(misfit[first, end]))


def _is_masked(mask: torch.Tensor, bond: Bond, cell: Cell) -> bool:
    corners = bond.in_material(rectangle(cell.left, cell.top, cell.right, cell.bottom))
    (left, top), (right, bottom) = corners.min(0).clip(0).astype(int), corners.max(0).astype(int) + 1
    return bool(mask[:, top:bottom, left:right].mean() > 0.02)


def _add_cell(course: Material, left: int, right: int, material: Material, bond: Bond, cell: Cell, flip: Flip) -> None:
    """Add the `cell` of `material` to these columns of `course`, which wraps."""
    fade = round((right - left) * _FADE / (1 - 2 * _FADE)) if all(cell.open_ends) else 0
    columns, size = torch.arange(left - fade, right + fade), (course.size[0], right - left + 2 * fade)

    def view(across: bool) -> Material:
        (x0, x1), (y0, y1) = (
            (cell.left, cell.right)[:: -1 if across else 1],
            (cell.top, cell.bottom)[:: 1 - 2 * flip[1]],
        )
        return warped(material, bond.in_material(rectangle(x0, y0, x1, y1)), size)

    piece, from_left = view(flip[0]), torch.arange(size[1]) + 0.5
    if sum(cell.open_ends) == 1:  # The open end gets a mirror image of the joint at the other.
        from_end = from_left if cell.open_ends[flip[0]] else from_left.flip(0)
        piece = piece.blended(view(not flip[0]), (2 - from_end / max(1, 0.15 * size[0])).clamp(0, 1))
    weight = (torch.minimum(from_left, from_left.flip(0)) / max(2 * fade, 0.5)).clamp_max(1)
    for image, part in zip(course.images, piece.images, strict=True):
        image.index_add_(2, columns % course.size[1], part * weight)
