"""From a network's, a fit's or a file's maps to a material that is ready to write."""

import logging
from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material.broad import broad_sigma, level
from svbrdf.material.cutting import cut_tile
from svbrdf.material.edits import Edits, apply_edits
from svbrdf.material.evening import even_contrast, even_out
from svbrdf.material.height import surface_height
from svbrdf.material.maps import Material, centre_window, fit_size, unit
from svbrdf.material.pattern import Pattern, appearance, find_pattern
from svbrdf.material.resampling import Size, blur, resample
from svbrdf.material.seams import image_wraps, maps_wrap, normals_wrap, were_neighbours
from svbrdf.material.tileable import bridge, check_tileable
from svbrdf.material.window import choose_window

logger = logging.getLogger(__name__)

_UNEDITED = Edits()
_STRETCH = 0.12
"""From here a change of the pattern's proportions is worth a warning."""

Height = Float[Tensor, "1 h w"]


@dataclass(frozen=True)
class Finished:
    material: Material
    height: Height
    """In surface units."""
    width_metres: float | None = None
    """Across the columns, where it is known."""
    kept: tuple[float, float] = (1.0, 1.0)
    """The parts of the given width and height that the material shows."""


def finish(
    material: Material,
    *,
    height: Height | None = None,
    width_metres: float | None = None,
    expect_tiling: bool = False,
    square: bool = False,
    size: int | None = None,
    tileable: bool = False,
    edits: Edits = _UNEDITED,
) -> Finished:
    """Crop, even out, tile, resize and edit, in that order and on the CPU. The given maps stay as they are.

    `height` and `width_metres` are the material's own. Without a height, the normals give one, less the broad
    shapes that estimated normals cannot tell. `expect_tiling` is for a library's material.
    """
    material = material.map(lambda image: image.detach().to("cpu", torch.float32))
    height = None if height is None else height.detach().to("cpu", torch.float32, copy=True)
    kept = 1.0, 1.0
    if square and material.size[0] != material.size[1]:
        (rows, columns), side = material.size, min(material.size)
        material, kept = material[centre_window(material.size, side)], (side / columns, side / rows)
        height = None if height is None else height[centre_window((rows, columns), side)] / min(kept)
    shape = fit_size(material.size, size) if size else material.size

    pattern = None
    if tileable:
        check_tileable(min(material.size, shape, key=min))
        pattern = find_pattern(material)
        wraps = _tiles_already(material, pattern)
        if wraps and height is not None and not image_wraps(height, expected=True):
            height = None
    else:
        wraps = maps_wrap(material, expected=expect_tiling)
    if tileable or edits.even:
        sigma = broad_sigma(material)
        height = None if height is None else level(height, sigma, wraps=wraps)
        material = even_out(material, wraps=wraps)
        if tileable and not wraps:
            even_contrast(material, height, sigma)

    if pattern is None or wraps:
        material, height = _resized(material, height, shape, wraps=wraps)
    elif pattern.period is None and _is_plain(material):
        material, height = _resized(material, height, shape, wraps=False)
        bridge(material, height)
    else:
        window = choose_window(material, pattern)
        sides = torch.tensor(material.size[::-1])
        across, down = (torch.stack([window.across, window.down]).mul(sides).norm(dim=1) / sides).tolist()
        if (stretch := max(across / down, down / across) - 1) > _STRETCH:
            logger.warning("whole periods fit only with a stretch of %.0f%%: frame more of the pattern", 100 * stretch)
        material, height = cut_tile(material, height, window, shape)
        kept = kept[0] * across, kept[1] * down

    material = apply_edits(material, replace(edits, even=False))
    if height is None:
        periodic = tileable or normals_wrap(material.normal, expected=expect_tiling)
        height = level(surface_height(material.normal, periodic=periodic), broad_sigma(material), wraps=periodic)
    else:
        height = height.mul_(edits.relief).sub_(height.mean())
    return Finished(material, height, edits.width or (width_metres and width_metres * kept[0]), kept)


def _resized(material: Material, height: Height | None, size: Size, *, wraps: bool) -> tuple[Material, Height | None]:
    if size == material.size:
        return material, height
    normal, *others = (resample(image, size, wraps=wraps) for image in material.maps)
    return Material(unit(normal), *others), None if height is None else resample(height, size, wraps=wraps)


def _tiles_already(material: Material, pattern: Pattern) -> bool:
    """A border that merely shows no step is not enough: it may lie within a brick of the wrong length."""

    def continues(maps: Material) -> bool:
        picked = maps[..., :: max(1, maps.size[1] // 512)]
        return were_neighbours(torch.cat([picked.normal[:2], picked.diffuse + picked.specular, picked.roughness]))

    if continues(material) and continues(material.map(lambda image: image.mT)):
        return True
    return maps_wrap(material) and pattern.fits_whole


def _is_plain(material: Material) -> bool:
    """Whether a band of it can be copied unnoticed: seen from afar, no spot is strong, or stands out from the rest.

    The limits part leather, cloth and plaster from knots, cracks and stones, among 67 real materials.
    """
    fields = blur(appearance(material, 128), 1.5)
    departure = (fields - fields.mean((1, 2), keepdim=True)).norm(dim=0)
    return bool(departure.max() <= min(0.06, 4.4 * departure.square().mean().sqrt().item() + 0.005))
