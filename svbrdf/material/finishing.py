"""From a network's, a fit's or a file's maps to a material that is ready to write."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.devices import check_memory
from svbrdf.material.broad import broad_sigma, level
from svbrdf.material.edits import Edits, edit_height, shape
from svbrdf.material.evening import even_for_tiling, even_out, remove_bands
from svbrdf.material.healing import heal, locate
from svbrdf.material.height import height_from_normals, surface_height
from svbrdf.material.maps import Material, centre_window, fit_size
from svbrdf.material.pattern import find_pattern
from svbrdf.material.resampling import Size
from svbrdf.material.seams import image_wraps, maps_wrap, normals_wrap
from svbrdf.material.surface import Surface
from svbrdf.material.tileable import check_tileable, extend, make_tile, tiles_already
from svbrdf.material.turning import turn

logger = logging.getLogger(__name__)

_UNEDITED = Edits()

Height = Float[Tensor, "1 h w"]


@dataclass(frozen=True)
class Finished:
    material: Material
    height: Height
    """In surface units."""
    width_metres: float | None = None
    """Across the columns, where it is known."""
    kept: tuple[float, float] = (1.0, 1.0)
    """The width and the height that the material shows, as parts of the given ones."""
    healed: dict[str, Any] | None = None
    """Where in the given maps, as `healing.locate` says it."""
    mask: Float[Tensor, "1 h w"] | None = None
    """Where the edits acted, over the finished maps."""


@torch.no_grad()
def finish(
    material: Material,
    *,
    height: Height | None = None,
    width_metres: float | None = None,
    expect_tiling: bool = False,
    measured_form: bool = False,
    square: bool = False,
    size: int | None = None,
    tileable: bool = False,
    edits: Edits = _UNEDITED,
) -> Finished:
    """Heal, crop, turn, even out, tile, resize, extend and shape, in that order and on the CPU.

    The given maps stay as they are. `height` and `width_metres` are the material's own. Without a height, the normals
    give one, less the broad shapes that estimated normals cannot tell, unless they have a `measured_form`.
    `expect_tiling` is for a library's material.
    """
    given, tileable, healed = material.size, tileable or edits.extend != 1, None
    surface = Surface(
        material.map(lambda image: image.detach().to("cpu", torch.float32)),
        None if height is None else height.detach().to("cpu", torch.float32, copy=True),
        edits.mask_at("mask", given),
    )
    del material, height

    def wraps() -> bool:
        return maps_wrap(surface.material, expected=expect_tiling)

    if (hole := edits.mask_at("heal", given)) is not None:
        hole = (hole > 0.25).float()
        if not hole.any():
            logger.warning("--heal: the mask has no white, so nothing is healed")
        surface = replace(heal(replace(surface, mask=None), hole, wraps=wraps()), mask=surface.mask)
        healed = locate(hole)
    if square:
        window = centre_window(given, min(given))
        surface = surface.map(lambda image: image[window]).with_height_times(max(given) / min(given))
    if edits.rotate % 360:
        tiled = wraps()
        if tiled and edits.rotate % 90 and not tileable:
            logger.warning("turned by %g°, the material no longer tiles: add --tileable", edits.rotate)
        surface, expect_tiling = turn(surface, edits.rotate, wraps=tiled), expect_tiling and not edits.rotate % 90

    shown, final = surface.size, fit_size(surface.size, size or round(edits.extend * max(surface.size)))
    if tileable:
        # Pop the surface, so that each step can free the maps of the one before.
        surfaces = [surface]
        del surface
        surface, (across, down) = _tiled(surfaces.pop(), final, edits)
    else:
        tiled, across, down = wraps(), 1.0, 1.0
        surface = _evened(surface, wraps=tiled) if edits.even else surface
        surface = surface.resized(final, wraps=tiled)
    periodic = tileable or tiled

    material = shape(surface.material, edits, surface.mask, wraps=periodic)
    if surface.height is None and measured_form:
        height = height_from_normals(material.normal, periodic=tileable or normals_wrap(material.normal))
    elif surface.height is None:
        periodic = tileable or normals_wrap(material.normal, expected=expect_tiling)
        sigma = broad_sigma(surface.material)  # before `shape`, or an edit of the colour would change the height
        height = level(surface_height(material.normal, periodic=periodic), sigma, wraps=periodic)
    else:
        height = edit_height(surface.height, edits, surface.mask, wraps=periodic)
    kept = across * shown[1] / given[1], down * shown[0] / given[0]
    width = edits.width or (width_metres and width_metres * kept[0])
    return Finished(material, height, width, kept, healed, surface.mask)


def _evened(surface: Surface, *, wraps: bool) -> Surface:
    material, height = even_out(surface.material, wraps=wraps), surface.height
    if height is not None:
        levelled = level(height.clone(), broad_sigma(surface.material), wraps=wraps)
        height = levelled if surface.mask is None else height.lerp(levelled, surface.mask)
    return replace(surface, material=surface.material.mixed(material, surface.mask), height=height)


def _tiled(surface: Surface, final: Size, edits: Edits) -> tuple[Surface, tuple[float, float]]:
    """The tile, and the parts of the width and the height that it shows."""
    size = fit_size(final, round(max(final) / edits.extend))
    check_tileable(surface.size)
    check_tileable(final)
    check_tileable(size, f"the tile that --extend {edits.extend:g} would grow to this --size")
    check_memory(4 * 2 * 12 * math.prod(final), f"a tile of {final[1]} × {final[0]}")
    pattern = find_pattern(surface.material)
    if tiles_already(surface.material, pattern):
        if surface.height is not None and not image_wraps(surface.height, expected=True):
            surface = replace(surface, height=None)
        surface = replace(_evened(replace(surface, mask=None), wraps=True), mask=surface.mask)
        surface, kept = surface.resized(size, wraps=True), (1.0, 1.0)
    else:
        surfaces = [even_for_tiling(surface, pattern)]
        del surface
        surface, kept = make_tile(
            surfaces.pop(), pattern, size, straighten=not edits.rotate % 90, fill=edits.extend == 1
        )
        remove_bands(surface.material, pattern.period)
    if edits.extend == 1:
        return surface, kept
    return extend(surface, final, regular=pattern.period is not None), (edits.extend, edits.extend)
