"""Making a material wrap, and growing a larger tile. Both mend their seams by texture synthesis."""

import logging
import math

import torch
from torch import Tensor

from svbrdf.errors import UserError
from svbrdf.material.maps import Material, row_bands
from svbrdf.material.pattern import Pattern, appearance, find_pattern
from svbrdf.material.resampling import Size, blur
from svbrdf.material.seams import MARGIN, both_ways_neighbours, close_borders, maps_wrap
from svbrdf.material.surface import Surface
from svbrdf.material.synthesis import MIN_SIDE, Task, synthesise
from svbrdf.material.turning import slant, turn
from svbrdf.material.window import Window, choose_window

logger = logging.getLogger(__name__)

_RADIUS = 0.27
"""Of a patch, in sides: room for a whole stone where there are only a few."""
_LONGEST_SIDE = 26000
"""With its margin, the most that OpenCV resamples."""
_STRETCH = 0.12
"""From here a change of the pattern's proportions is worth a warning."""
_SLANT = 5
"""Degrees. A window follows a smaller slant by itself."""

Kept = tuple[float, float]
"""The parts of the given width and height that a tile shows."""


def check_tileable(size: Size, name: object = "the material") -> None:
    if min(size) < MIN_SIDE:
        raise UserError(
            f"{name}: {size[1]} × {size[0]} is too small to make tileable: each side needs {MIN_SIDE} pixels"
        )
    if max(size) > _LONGEST_SIDE:
        raise UserError(f"{name}: a tile may be {_LONGEST_SIDE} pixels long, not {max(size)}: give --size or --square")


def make_tileable(material: Material) -> Material:
    """A material of the same size that wraps. Its middle stays as it is; `finish` may crop, and does more."""
    check_tileable(material.size)
    source = Surface(material.map(lambda image: image.detach().to("cpu", torch.float32, copy=True)))
    pattern = find_pattern(source.material)
    if pattern.period is not None:
        # Cut off what is more than whole periods, and stretch the margins to make up for it.
        rows, columns = pattern.size
        supports = pattern.support.sum(0)[:, columns], pattern.support.sum(0)[rows]
        for axis, support in enumerate(supports):
            parts = torch.linspace(0, MARGIN / 2, 41)
            places = ((2 - parts) * pattern.size[axis]).round().long()
            excess = parts[(support[places] - 3 * parts).argmax()].item() * source.size[axis]
            source = _with_margins_moved(source, axis, excess / 2, -excess / 2)
    tile = _mended(Surface(close_borders(source.material)), MARGIN - 0.02)
    for axis in (0, 1):
        shift = _calmest_border(tile.material, axis, max(1, tile.size[axis] // (80 if pattern.period else 10)))
        tile = _with_margins_moved(tile, axis, shift, shift)
    return tile.material.to(material.device)


def tiles_already(material: Material, pattern: Pattern) -> bool:
    """A border that merely shows no step is not enough: it may lie within a brick of the wrong length."""
    return both_ways_neighbours(material.normal[:2], material.diffuse, material.specular, material.roughness) or (
        maps_wrap(material) and pattern.fits_whole
    )


def make_tile(surface: Surface, pattern: Pattern, size: Size, *, straighten: bool, fill: bool) -> tuple[Surface, Kept]:
    """A tile of a surface that does not wrap, at the scale at which all of it would have `size`.

    With `fill`, a tile that shows only a part is enlarged to `size`.
    """
    # A sliver has too few pixels at the pattern's size for a window to be chosen.
    whole = min(pattern.size) < MIN_SIDE or (pattern.period is None and _is_plain(surface.material))
    window = None if whole else choose_window(surface.material, pattern)
    if straighten and window and not window.fits and abs(degrees := slant(surface.material)) > _SLANT:
        logger.info("turned by %.1f° to straighten its lines; --rotate chooses another angle", -degrees)
        surface = turn(surface, -degrees, wraps=False)
        return make_tile(surface, find_pattern(surface.material), size, straighten=False, fill=fill)
    if window is None:
        return _mended(surface.resized(size, wraps=False)), (1.0, 1.0)

    sides = torch.tensor(surface.size[::-1])
    across, down = (torch.stack([window.across, window.down]).mul(sides).norm(dim=1) / sides).tolist()
    if not fill:
        size = max(MIN_SIDE, round(down * size[0])), max(MIN_SIDE, round(across * size[1]))
    elif (stretch := max(across / down, down / across) - 1) > _STRETCH:
        logger.warning("whole periods fit only with a stretch of %.0f%%: frame more of the pattern", 100 * stretch)
    surface = _cut_out(surface, window, size)
    surface = _mended(surface, size=size)
    return _with_calm_border(surface), (across, down)


def extend(tile: Surface, size: Size, *, regular: bool = False) -> Surface:
    """A larger tile of `size` at the same scale. A pattern is stretched a little, to whole periods.

    `regular` says that the tile was cut from a pattern, of which it may hold just one period.
    """
    pattern = find_pattern(tile.material)
    single = regular and pattern.period is None
    grown = [
        old * round(new / old) if single else _whole_periods(pattern, axis, old, new)
        for axis, (old, new) in enumerate(zip(tile.size, size, strict=True))
    ]
    rows, columns = (torch.arange(new) % old for new, old in zip(grown, tile.size, strict=True))
    # The repeated tile is replaced whole, but guides the patches, so that joints stay in line all the way round.
    result = tile.map(lambda image: image.index_select(2, columns).index_select(1, rows))
    task = Task(
        replace=torch.ones(1, 1, 1),
        radius=_RADIUS * math.sqrt(math.prod(tile.size)),
        trust=1 if pattern.period else 0.05,
        wraps=True,
        source_wraps=True,
        varied=True,
    )
    if not single:
        synthesise(result, tile, task)
    return _with_calm_border(result.resized(size, wraps=True).with_height_times(max(tile.size) / max(grown)))


def _mended(source: Surface, margin: float = _RADIUS + 0.05, size: Size | None = None) -> Surface:
    """`source`, or its top left `size`, with patches of it laid over the seam that the borders make."""
    size = size or source.size
    tile = source.map(lambda image: image[:, : size[0], : size[1]].clone(memory_format=torch.contiguous_format))
    task = Task(
        replace=_frame(size, 1, 1),
        radius=_RADIUS * math.sqrt(math.prod(size)),
        trust=1,
        changeable=_frame(size, int(margin * size[0]), int(margin * size[1])),
        wraps=True,
    )
    synthesise(tile, source, task)
    return tile.with_height_times(max(source.size) / max(size))


def _frame(size: Size, rows: int, columns: int) -> Tensor:
    frame = torch.ones(1, *size)
    frame[:, rows : size[0] - rows, columns : size[1] - columns] = 0
    return frame


def _cut_out(surface: Surface, window: Window, size: Size) -> Surface:
    """The window resampled to `size`, followed by its spare margin."""
    spare_columns, spare_rows = (window.spare * torch.tensor(size[::-1])).long().tolist()
    # Interpolation alone would alias where the tile has fewer pixels than the window.
    shrink = max(size[0] / window.down[1].item() / surface.size[0], size[1] / window.across[0].item() / surface.size[1])
    if shrink < 1:
        surface = surface.resized((round(shrink * surface.size[0]), round(shrink * surface.size[1])), wraps=False)
    sides = torch.tensor(surface.size[::-1])
    s, t = (
        (torch.arange(side + spare) + 0.5) / side for side, spare in ((size[1], spare_columns), (size[0], spare_rows))
    )
    places = torch.empty(len(t), len(s), 2)
    for band in row_bands(places.shape):
        places[band] = window.points(s, t[band, None]) * sides - 0.5
    jacobian = torch.stack([window.across / size[1], window.down / size[0]], 1) * sides[:, None]
    return surface.warped(places, jacobian, wraps=False)


def _with_calm_border(tile: Surface) -> Surface:
    """Rolled a little, in place."""
    shifts = [-_calmest_border(tile.material, axis, max(1, tile.size[axis] // 12)) for axis in (0, 1)]
    for image in tile.images:
        image.copy_(image.roll(shifts, (1, 2)))
    return tile


def _calmest_border(tile: Material, axis: int, reach: int) -> int:
    """The row or column to start with. A program that does not filter across the border shows any jump there."""
    step = max(1, tile.size[1 - axis] // 512)
    lines = [(image.mT if axis else image)[..., ::step] for image in tile.maps]
    steps = [(image - image.roll(1, 1)).abs_().mean((0, 2)) for image in lines]
    slopes = lines[0][1 - axis].abs().mean(1)
    steps.append(slopes + slopes.roll(1))  # those of the height
    jumps = torch.stack([each / (each.mean() + 1e-4) for each in steps]).amax(0)
    near = torch.arange(-reach, reach + 1)
    return int(near[(jumps[near].clamp_min(1) + 0.015 * near.abs()).argmin()])


def _with_margins_moved(surface: Surface, axis: int, first: float, last: float) -> Surface:
    """The two ends show what lay so many pixels further on. The margins stretch, and the middle stays."""
    if not first:
        return surface
    side, margin = surface.size[axis], int(MARGIN * surface.size[axis])
    lines = [torch.arange(length, dtype=torch.float32) for length in surface.size]
    from_end = (1 - torch.stack([lines[axis], side - 1 - lines[axis]]) / margin).clamp_min(0)
    lines[axis] += first * from_end[0] + last * from_end[1]
    moved = surface.warped(torch.stack(torch.meshgrid(*lines[::-1], indexing="xy"), -1), torch.eye(2), wraps=True)
    for old, new in zip(surface.images, moved.images, strict=True):
        new.narrow(1 + axis, margin, side - 2 * margin).copy_(old.narrow(1 + axis, margin, side - 2 * margin))
    return moved


def _whole_periods(pattern: Pattern, axis: int, side: int, wanted: int) -> int:
    """The length near `wanted` after which a tile with this `side` shows its pattern in step again."""
    if wanted % side == 0 or pattern.period is None:
        return wanted
    power = torch.fft.fft(pattern.edges, dim=1 + axis).abs().square().sum((0, 2 - axis))
    match = torch.fft.ifft(power).real
    lengths = torch.arange(round(0.85 * wanted), round(1.15 * wanted) + 1)
    found = match[(lengths * (len(match) / side)).round().long() % len(match)] / match[0]
    # A whole tile matches perfectly, which is worth no more than a whole period.
    return int(lengths[(found.clamp_max(0.6) - 2 * (lengths / wanted).log().abs()).argmax()])


def _is_plain(material: Material) -> bool:
    """Whether a part of it can be copied unnoticed: seen from afar, no spot is strong, or stands out from the rest.

    The limits part leather, cloth and plaster from knots, cracks and stones, among 67 real materials.
    """
    fields = blur(appearance(material, 128), 1.5)
    departure = (fields - fields.mean((1, 2), keepdim=True)).norm(dim=0)
    return bool(departure.max() <= min(0.06, 4.4 * departure.square().mean().sqrt().item() + 0.005))
