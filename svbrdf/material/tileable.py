"""Making a material wrap, and growing a larger tile: of whole cells where it lies in courses, or else by patches."""

import functools
import itertools
import logging
import math

import numpy as np
import torch
from torch import Tensor

from svbrdf.devices import check_memory
from svbrdf.errors import Advice, Message, Option, UserError
from svbrdf.material.bond import Bond
from svbrdf.material.broad import WIDEST
from svbrdf.material.evening import even_grain, even_lighting, even_out, remove_bands
from svbrdf.material.joints import find_bond
from svbrdf.material.laying import lay_cells
from svbrdf.material.maps import MASK, Material, centre_window, fit_size
from svbrdf.material.pattern import Pattern, appearance, find_pattern
from svbrdf.material.paving import pave
from svbrdf.material.resampling import Size, blur
from svbrdf.material.seams import both_ways_neighbours, image_wraps, maps_wrap
from svbrdf.material.stones import Stones, find_stones
from svbrdf.material.synthesis import MIN_SIDE, Task, synthesise
from svbrdf.material.turning import slant, turn
from svbrdf.material.warping import rectangle, sides, warped
from svbrdf.material.window import Window, choose_window

logger = logging.getLogger(__name__)

_RADIUS = 0.27
"""Of a patch, in sides: room for a whole stone where there are only a few."""
_LONGEST_SIDE = 26000
"""With its margin, the most that OpenCV resamples."""
_STRETCH = 0.12
"""From here a change of the pattern's proportions is worth a warning."""
_SQUEEZED = 0.1
"""The share of a pattern's cells from which their not fitting is worth one too."""
_SLANT = 5
"""Degrees. A window follows a smaller slant by itself."""
_COARSE = 0.08
"""In sides: the period from which a pattern is one of cells, and no weave."""
_PART = 0.4
"""A mask whose bounding box covers less marks one part. Any other belongs to the texture, as one of the grout does."""
_OWN_CUT = Advice(": frame more of the surface, or place the cut with ", Option("corners"))

Kept = tuple[float, float]
"""The parts of the given width and height that a tile shows."""


def check_tileable(size: Size, name: object = "the material") -> None:
    if min(size) < MIN_SIDE:
        raise UserError(
            f"{name}: {size[1]} × {size[0]} is too small to make tileable: each side needs {MIN_SIDE} pixels"
        )
    if max(size) > _LONGEST_SIDE:
        raise UserError(
            f"{name}: a tile may be {_LONGEST_SIDE} pixels long, not {max(size)}: give ",
            Option("size"),
            " or ",
            Option("square"),
        )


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
    if tiles and extend == 1:
        height = material.extras.get("height")
        stays = height is not None and image_wraps(height, expected=True)
        return material.with_extras(height=height if stays else None), (1.0, 1.0)
    material = material.with_extras(height=None)
    bond, quarters, jointed = find_bond(material, whole=whole)
    stones, best_window = find_stones(material), functools.cache(lambda: choose_window(material, pattern))
    if stones and not stones.oblong:
        bond = None  # The zigzags between hexagons may pass for long joints.
    if bond and not bond.tells_pattern and bond.shows_period and (tiles or best_window().fits):
        bond = None  # Its period gives the better cut.
    if bond:
        if not bond.tells_pattern and not whole:
            logger.warning(Message("too few whole cells show how its pattern goes on", _OWN_CUT))
        tile, kept = _laid(material, bond, quarters, size, extend if whole or extend != 1 else None, wraps=tiles)
        return tile if whole else _with_calm_border(tile), kept

    if stones:
        window = None if tiles or whole else best_window()
        if not (straighten and window and stones.oblong and _slant_to_undo(material, window)):
            even = material if tiles else even_lighting(material, stones.cores)
            return _paved(even, stones, pattern, window, size, extend)

    if tiles or (whole and maps_wrap(material, expected=True)):
        tile, kept = material.resized(single, grow="cubic", wraps=True), (1.0, 1.0)
    else:
        grainy = not jointed and (pattern.period or 0) < _COARSE
        even = even_grain(material, pattern) if grainy else even_out(material, sigma=WIDEST)
        window = None if whole else _window(even, pattern)
        if straighten and window and (degrees := _slant_to_undo(even, window)):
            logger.info("turned by %.1f° to straighten its lines", -degrees)
            return make_tile(turn(material, -degrees, wraps=False), size, extend=extend, straighten=False, whole=False)
        if jointed and not (whole or (window and window.fits)):
            logger.warning(Message("too few whole cells lie between its joints for a good cut", _OWN_CUT))
        tile, kept = _patched(even, window, single, fill=extend == 1)
        if grainy:
            remove_bands(tile, pattern.period)
    if extend == 1:
        return tile, kept
    return _extended(tile, size, regular=pattern.period is not None), (extend, extend)


def _slant_to_undo(material: Material, window: Window) -> float:
    """0 where lines run straight, or meet again as they are. Courses are better cut level, unless laid diagonally."""
    degrees = slant(material)
    if abs(degrees) <= _SLANT or not window.fits:
        return degrees if abs(degrees) > _SLANT else 0
    level = turn(material.centre_square(min(512, *material.size)), -degrees, wraps=True)
    middle = level[centre_window(level.size, int(0.7 * level.size[0]))]
    return degrees if abs(degrees) < 45 - _SLANT and find_bond(middle)[0] else 0


def _laid(
    material: Material, bond: Bond, quarters: int, size: Size, extend: float | None, *, wraps: bool
) -> tuple[Material, Kept]:
    """A tile of whole cells. It shows `extend` times the material, or else about what its whole cells cover."""
    material, order = turn(material, 90 * quarters, wraps=wraps), -1 if quarters else 1
    material = material if wraps else even_lighting(material, bond.faces(material.size))
    shown = None if extend is None else extend * np.array(material.size[::-1])
    once = _masked(material) if extend and extend > 1 else None
    tile, extent = lay_cells(material, bond, (size[::order][0], size[::order][1]), shown, once)
    across, down = (extent / material.size[::-1])[::order].tolist()
    _check_stretch(across, down)
    return turn(tile, -90 * quarters, wraps=True), (across, down)


def _paved(
    material: Material, stones: Stones, pattern: Pattern, window: Window | None, size: Size, extend: float
) -> tuple[Material, Kept]:
    """A tile of whole stones, which shows about `extend` times the material, or else what the `window` does."""
    corners = window.corners(material.size) if window else rectangle(0, 0, *material.size[::-1])
    steps = sides(corners) / material.size[::-1]
    kept = np.linalg.norm(sides(corners), axis=1) / material.size[::-1]
    times = np.ones(2) if extend == 1 else extend / kept
    if pattern.period and (window or extend != 1):  # Whole periods, in the numbers that need the least stretch.
        counts = np.array([pattern.periods_in(torch.from_numpy(step)) for step in steps])
        near = (np.rint(times * counts) + list(itertools.product((0, 1, -1), repeat=2))).clip(1) / counts
        times = near[(np.abs(np.log(near / times)).sum(1) + 8 * np.ptp(np.log(near * kept), axis=1)).argmin()]
    across, down = (times * kept).tolist()
    _check_stretch(across, down)
    tile, squeezed = pave(material, stones, corners, size, times, regular=bool(pattern.period), once=_masked(material))
    if pattern.period and squeezed > _SQUEEZED:
        logger.warning(Message(f"no cut fits its pattern, so {squeezed:.0%} of its cells were reshaped", _OWN_CUT))
    return _with_calm_border(tile) if window else tile, (across, down)


def _check_stretch(across: float, down: float) -> None:
    if (stretch := max(across / down, down / across) - 1) > _STRETCH:
        logger.warning(Message(f"whole periods fit only with a stretch of {stretch:.0%}", _OWN_CUT))


def _tiles_already(material: Material, pattern: Pattern) -> bool:
    """A border that merely shows no step is not enough: it may lie within a brick of the wrong length."""
    opacity = material.extras.get("opacity")
    if opacity is not None and (opacity * _frame(material.size, 1, 1)).max() < 0.1:
        return True  # A cut-out, such as a leaf, meets none of its neighbours.
    return both_ways_neighbours(material.normal[:2], material.diffuse, material.specular, material.roughness) or (
        maps_wrap(material) and pattern.fits_whole
    )


def _window(material: Material, pattern: Pattern) -> Window | None:
    """None where all of it can be kept. A sliver has too few pixels at the pattern's size to choose one."""
    plain = min(pattern.size) < MIN_SIDE or (pattern.period is None and _is_plain(material))
    return None if plain else choose_window(material, pattern)


def _patched(material: Material, window: Window | None, size: Size, *, fill: bool) -> tuple[Material, Kept]:
    """A tile at the scale at which all of the material would have `size`; or with `fill`, enlarged to `size`."""
    if window is None:
        return _mended(material, size), (1.0, 1.0)
    corners = window.corners(material.size)
    across, down = (np.linalg.norm(sides(corners), axis=1) / material.size[::-1]).tolist()
    if not fill:
        size = max(MIN_SIDE, round(down * size[0])), max(MIN_SIDE, round(across * size[1]))
    else:
        _check_stretch(across, down)
    columns, rows = ((1 + window.spare) * torch.tensor(size[::-1])).long().tolist()
    source = warped(material, corners, (rows, columns), onto=rectangle(0, 0, size[1], size[0]))
    return _with_calm_border(_mended(source, size, crop=True)), (across, down)


def _extended(tile: Material, size: Size, *, regular: bool) -> Material:
    """A larger tile of `size` at the same scale. A pattern is stretched a little, to whole periods.

    `regular` says that the tile was cut from a pattern, of which it may hold just one period.
    """
    pattern = find_pattern(tile)
    single, periodic = regular and pattern.period is None, regular and pattern.period is not None
    grown = [
        old * round(new / old) if single else _whole_periods(pattern, axis, old, new) if periodic else new
        for axis, (old, new) in enumerate(zip(tile.size, size, strict=True))
    ]
    times = [-(-new // old) for new, old in zip(grown, tile.size, strict=True)]
    # The repeated tile is replaced whole, but guides the patches, so that joints stay in line all the way round.
    result = tile.map(lambda image: image.repeat(1, *times)[:, : grown[0], : grown[1]].contiguous())
    free, masked = torch.ones(1, *grown), (blur(_masked(tile), max(tile.size) / 80, wraps=True) > 0.02).float()
    free[:, : tile.size[0], : tile.size[1]] = masked[:, : grown[0], : grown[1]] == 0
    task = Task(
        replace=free,
        changeable=free,
        unusable=masked,
        radius=_RADIUS * math.sqrt(math.prod(tile.size)),
        trust=1 if periodic else 0.05,
        wraps=True,
        source_wraps=True,
        varied=True,
    )
    if not single or masked.any():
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
        unusable=_masked(source),
        changeable=_frame(size, int(margin * size[0]), int(margin * size[1])),
        wraps=True,
    )
    parts = {name: mask.clone() for name, mask in _parts(tile).items()}  # No patch should bring a piece of one.
    synthesise(tile, source, task)
    return tile.with_extras(**parts)


def _is_part(mask: Tensor) -> bool:
    return bool((mask > 0.25).any(1).float().mean() * (mask > 0.25).any(2).float().mean() < _PART)


def _parts(material: Material) -> dict[str, Tensor]:
    """The masks of edits that mark one part."""
    return {name: mask for name, mask in material.extras.items() if name.startswith(MASK) and _is_part(mask)}


def _masked(material: Material) -> Tensor:
    """1 on those parts and on a lone hole, which a tile shows once and whole."""
    holes = 1 - material.extras.get("opacity", torch.ones_like(material.roughness))
    return (sum(_parts(material).values(), holes * _is_part(holes)) > 0.05).float()


def _frame(size: Size, rows: int, columns: int) -> Tensor:
    frame = torch.ones(1, *size)
    frame[:, rows : size[0] - rows, columns : size[1] - columns] = 0
    return frame


def _with_calm_border(tile: Material) -> Material:
    """Rolled a little, in place."""
    shifts = [-_calmest_border(tile, axis, max(1, tile.size[axis] // 12)) for axis in (0, 1)]
    for plane in itertools.chain(*tile.images):
        plane.copy_(plane.roll(shifts, (0, 1)))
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
    if wanted % side == 0:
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
