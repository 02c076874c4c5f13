"""From a network's, a fit's or a file's maps to a material that is ready to write."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.edits import Edits, Mask
from svbrdf.errors import Message, Option, UserError
from svbrdf.material.broad import broad_sigma, level
from svbrdf.material.edits import edit_pixels
from svbrdf.material.evening import even_out
from svbrdf.material.healing import heal, locate
from svbrdf.material.height import height_from_normals, surface_height
from svbrdf.material.maps import MASK, Material, centre_window, fit_size
from svbrdf.material.resampling import Size, resize
from svbrdf.material.seams import maps_wrap, normals_wrap
from svbrdf.material.tileable import make_tile
from svbrdf.material.turning import turn
from svbrdf.material.warping import within_corners

logger = logging.getLogger(__name__)

_UNEDITED = Edits()


@dataclass(frozen=True)
class Finished:
    material: Material
    """Its extras hold the height."""
    width_metres: float | None = None
    """Across the columns, where it is known."""
    kept: tuple[float, float] = (1.0, 1.0)
    """The width and the height that the material shows, as parts of the given ones."""
    healed: dict[str, Any] | None = None
    """Where in the given maps, as `healing.locate` says it."""
    wraps: bool = False
    authored: bool = False
    """For `to_metalness`."""

    @property
    def height(self) -> Float[Tensor, "1 h w"]:
        return self.material.extras["height"]

    def resized(self, size: Size) -> "Finished":
        return replace(self, material=self.material.resized(size, grow="cubic", wraps=self.wraps))


def finish(material: Material, *, edits: Edits = _UNEDITED, **options: Any) -> Finished:
    """All of `edit` in memory: `lay_out`, which explains the options, and then `apply_pixel_edits`."""
    return apply_pixel_edits(lay_out(material, edits=edits, **options), edits)


@torch.no_grad()
def lay_out(
    material: Material,
    *,
    width_metres: float | None = None,
    expect_tiling: bool = False,
    measured_form: bool = False,
    authored: bool = False,
    corners: Sequence[float] | None = None,
    square: bool = False,
    size: int | None = None,
    tileable: bool = False,
    edits: Edits = _UNEDITED,
) -> Finished:
    """The costly edits, on the CPU: heal, crop, turn, even out, tile or extend, and resize, in that order.

    The given maps stay as they are. Their extras move along, and so do the edits' masks, which become extras.
    Without a height, the normals give one, less the broad shapes that estimated normals cannot tell, unless they
    have a `measured_form` or were evened out for a tile.
    `expect_tiling` is for a library's material. A tile is cut exactly at any `corners`.
    """
    given, tileable, healed = material.size, tileable or edits.extend != 1, None
    material = material.map(lambda image: image.detach().to("cpu", torch.float32))
    if edits.heal is not None:
        hole = (_mask_at(edits.heal, "heal", given) > 0.25).float()
        material, healed = heal(material, hole, wraps=maps_wrap(material, expected=expect_tiling)), locate(hole)
    masks = {f"{MASK}{index}": each.mask for index, each in enumerate((edits, *edits.regions)) if each.mask is not None}
    material = material.with_extras(**{name: _mask_at(mask, "mask", given) for name, mask in masks.items()})
    if corners is not None:
        material, expect_tiling = within_corners(material, corners), False
    if square:
        material = material.cropped(centre_window(material.size, min(material.size)))
    if edits.rotate % 360:
        wraps = maps_wrap(material, expected=expect_tiling)
        if wraps and edits.rotate % 90 and not tileable:
            logger.warning(Message(f"turned by {edits.rotate:g}°, it no longer tiles: use ", Option("tileable")))
        material, expect_tiling = turn(material, edits.rotate, wraps=wraps), expect_tiling and not edits.rotate % 90

    shown, final = material.size, fit_size(material.size, size or round(edits.extend * max(material.size)))
    wraps, across, down = maps_wrap(material, expected=expect_tiling), 1.0, 1.0
    if edits.even:
        material = material.mixed(even_out(material, wraps=wraps), material.extras.get(f"{MASK}0"))
    if tileable:
        material, (across, down) = make_tile(
            material, final, extend=edits.extend, straighten=not edits.rotate % 90, whole=corners is not None
        )
    material = material.resized(final, grow="cubic", wraps=tileable or wraps)

    if "height" not in material.extras:
        periodic = tileable or normals_wrap(material.normal, expected=expect_tiling)
        if measured_form or tileable:
            height = height_from_normals(material.normal, periodic=periodic)
        else:
            height = level(surface_height(material.normal, periodic=periodic), broad_sigma(material), wraps=periodic)
        material = material.with_extras(height=height)
    kept = across * shown[1] / given[1], down * shown[0] / given[0]
    return Finished(material, width_metres and width_metres * kept[0], kept, healed, tileable or wraps, authored)


@torch.no_grad()
def apply_pixel_edits(laid: Finished, edits: Edits) -> Finished:
    """The quick edits, on what `lay_out` made with the same masks: those of the whole, and then each region's."""
    masks = {name: image for name, image in laid.material.extras.items() if name.startswith(MASK)}
    material = laid.material.with_extras(**dict.fromkeys(masks))
    for index, each in enumerate((edits, *edits.regions)):
        material = edit_pixels(material, each, masks.get(f"{MASK}{index}"), wraps=laid.wraps, extended=edits.extend)
    width = edits.width or (edits.source_width * laid.kept[0] if edits.source_width else laid.width_metres)
    authored = laid.authored if edits.metal == "auto" or edits.mask is not None else edits.metal == "yes"
    return replace(laid, material=material, width_metres=width, authored=authored)


def mask_array(mask: Mask, name: str) -> Float[Tensor, "1 h w"]:
    if isinstance(mask, str | Path):
        raise UserError(f"{name}={mask}: in memory, give an array; svbrdf.io.masks.read_mask reads one")
    mask = torch.as_tensor(mask).detach().to("cpu", torch.float32)
    if mask.ndim < 2 or not 0 < mask.numel() == mask.shape[-2:].numel() or not 0 <= mask.min() <= mask.max() <= 1:
        raise UserError(f"{name}: give one channel of height × width values from 0 to 1")
    return mask.reshape(1, *mask.shape[-2:])


def _mask_at(mask: Mask, name: str, size: Size) -> Float[Tensor, "1 h w"]:
    mask = resize(mask_array(mask, name), size, grow="cubic")
    if mask.max() <= 0.25:
        logger.warning(Message(Option(name), ": the mask has no white, so little or nothing changes"))
    return mask
