"""Making a material wrap, and growing a larger tile. Both mend their seams by texture synthesis."""

import logging
import math

import numpy as np
import torch
from torch import Tensor

from svbrdf.devices import check_memory
from svbrdf.errors import UserError
from svbrdf.material.evening import even_for_tiling, even_out, remove_bands
from svbrdf.material.maps import Material, fit_size
from svbrdf.material.pattern import Pattern, appearance, find_pattern
from svbrdf.material.resampling import Size, blur
from svbrdf.material.seams import both_ways_neighbours, image_wraps, maps_wrap
from svbrdf.material.synthesis import MIN_SIDE, Task, synthesise
from svbrdf.material.turning import slant, turn
from svbrdf.material.warping import rectangle, sides, warped
from svbrdf.material.window import choose_window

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


def make_tile(material: Material, size: Size, *, extend: float, straighten: bool, whole: bool) -> tuple[Material, Kept]:
    """A tile of `size`, which shows `extend` times as much as the material. Of a `whole` one nothing is cut off.

    The height stays only if the material tiled already. Any other is to be integrated from the new normals.
    """
    single = fit_size(size, round(max(size) / extend))
    check_tileable(material.size)
    check_tileable(size)
    check_tileable(single, f"the tile that would be extended {extend:g} times to this size")
    check_memory(4 * 2 * 12 * math.prod(size), f"a tile of {size[1]} × {size[0]}")
    pattern = find_pattern(material)
    tiles = _tiles_already(material, pattern)
    if not (tiles and extend == 1 and image_wraps(material.extras.get("height", material.roughness), expected=True)):
        material = material.with_extras(height=None)
    if tiles:
        tile, kept = even_out(material, wraps=True).resized(single, grow="cubic", wraps=True), (1.0, 1.0)
    else:
        material = even_for_tiling(material, pattern)
        tile, kept = (
            (_mended(material, single), (1.0, 1.0))
            if whole
            else _cut(material, pattern, single, straighten, extend == 1)
        )
        remove_bands(tile, pattern.period)
    if extend == 1:
        return tile, kept
    return _extended(tile, size, regular=pattern.period is not None), (extend, extend)


def _tiles_already(material: Material, pattern: Pattern) -> bool:
    """A border that merely shows no step is not enough: it may lie within a brick of the wrong length."""
    return both_ways_neighbours(material.normal[:2], material.diffuse, material.specular, material.roughness) or (
        maps_wrap(material) and pattern.fits_whole
    )


def _cut(material: Material, pattern: Pattern, size: Size, straighten: bool, fill: bool) -> tuple[Material, Kept]:
    """A tile at the scale at which all of the material would have `size`; or with `fill`, enlarged to `size`."""
    # A sliver has too few pixels at the pattern's size for a window to be chosen.
    if min(pattern.size) < MIN_SIDE or (pattern.period is None and _is_plain(material)):
        return _mended(material, size), (1.0, 1.0)
    window = choose_window(material, pattern)
    if straighten and not window.fits and abs(degrees := slant(material)) > _SLANT:
        logger.info("turned by %.1f° to straighten its lines", -degrees)
        material = turn(material, -degrees, wraps=False)
        return _cut(material, find_pattern(material), size, False, fill)

    corners = window.corners(material.size)
    across, down = (np.linalg.norm(sides(corners), axis=1) / material.size[::-1]).tolist()
    if not fill:
        size = max(MIN_SIDE, round(down * size[0])), max(MIN_SIDE, round(across * size[1]))
    elif (stretch := max(across / down, down / across) - 1) > _STRETCH:
        logger.warning("whole periods fit only with a stretch of %.0f%%: frame more of the pattern", 100 * stretch)
    columns, rows = ((1 + window.spare) * torch.tensor(size[::-1])).long().tolist()
    source = warped(material, corners, (rows, columns), onto=rectangle(0, 0, size[1], size[0]))
    return _with_calm_border(_mended(source, size, crop=True)), (across, down)


def _extended(tile: Material, size: Size, *, regular: bool) -> Material:
    """A larger tile of `size` at the same scale. A pattern is stretched a little, to whole periods.

    `regular` says that the tile was cut from a pattern, of which it may hold just one period.
    """
    pattern = find_pattern(tile)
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
    return _with_calm_border(result.resized(size, grow="cubic", wraps=True))


def _mended(source: Material, size: Size, *, crop: bool = False) -> Material:
    """`source` resized to `size`, or its top left with `crop`, with patches of it laid over the borders' seam."""
    source, margin = source if crop else source.resized(size, grow="cubic"), _RADIUS + 0.05
    tile = source.map(lambda image: image[:, : size[0], : size[1]].clone(memory_format=torch.contiguous_format))
    task = Task(
        replace=_frame(size, 1, 1),
        radius=_RADIUS * math.sqrt(math.prod(size)),
        trust=1,
        changeable=_frame(size, int(margin * size[0]), int(margin * size[1])),
        wraps=True,
    )
    synthesise(tile, source, task)
    return tile


def _frame(size: Size, rows: int, columns: int) -> Tensor:
    frame = torch.ones(1, *size)
    frame[:, rows : size[0] - rows, columns : size[1] - columns] = 0
    return frame


def _with_calm_border(tile: Material) -> Material:
    """Rolled a little, in place."""
    shifts = [-_calmest_border(tile, axis, max(1, tile.size[axis] // 12)) for axis in (0, 1)]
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
