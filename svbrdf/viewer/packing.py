"""The WebGL viewer's Python side: packing a material for the browser, and the one-file page."""

import base64
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import linear_to_srgb
from svbrdf.edits import MAX_FACTOR, WIDTHS, Edits
from svbrdf.io.atomic import write_text
from svbrdf.io.images import encode_image
from svbrdf.material import Material, resize, unit
from svbrdf.material.edits import edit_pixels
from svbrdf.material.finishing import finish
from svbrdf.material.height import surface_height
from svbrdf.material.seams import normals_wrap
from svbrdf.viewer.editor import edit_command, edit_out, pack_evening
from svbrdf.viewer.pages import fill_template


def pack(material: Material, *heights: Float[Tensor, "1 h w"], authored: bool = False) -> dict[str, Any]:
    """The maps as five 8-bit RGB PNGs in base64, which `texel` in static/maps.glsl decodes.

    Browsers cut a 16-bit PNG to 8 bits, and one 8-bit step of a normal is wider than the highlight at the
    lowest roughness. So the first two layers hold the high and the low bytes of the normal (projected
    stereographically on to the unit disc) and the roughness. The next two are sRGB diffuse and specular.
    The last has the height, by default that of the normals, and the height after `even_out` if that is given too.
    """
    material = material.to("cpu").to(torch.float32)
    heights = heights or (surface_height(material.normal, periodic=normals_wrap(material.normal)),)
    levels = torch.zeros_like(material.normal)
    for channel, height in enumerate(heights):
        levels[channel] = (height[0] - height.min()).cpu() / ((height.max() - height.min()).item() or 1)
    layers = (
        *_two_bytes(material.normal, material.roughness),
        linear_to_srgb(material.diffuse.clamp(0, 1)),
        linear_to_srgb(material.specular.clamp(0, 1)),
        levels,
    )
    return {
        "height": material.size[0],
        "width": material.size[1],
        "authored": authored,
        "layers": list(map(_encoded, layers)),
    }


def pack_for_shaping(
    material: Material,
    height: Float[Tensor, "1 h w"],
    mask: Float[Tensor, "1 h w"] | None,
    *,
    extend: float,
    wraps: bool,
    authored: bool,
) -> dict[str, Any]:
    """`pack`, and three more layers with which the shader can make every edit of `shape`.

    Two hold the coarse normals, and how fast a contrast above 1 changes the roughness. The last is the mask.
    """
    weight, step = torch.ones_like(height) if mask is None else mask, 0.05
    coarse = edit_pixels(material, Edits(fine_relief=0), None, wraps=wraps, extended=extend).normal
    contrasted = edit_pixels(material, Edits(roughness_contrast=1 + step), mask, wraps=wraps, extended=extend).roughness
    rate = (contrasted - material.roughness) / (step * weight.clamp_min(1e-3))
    packed = pack(material, height, authored=authored)
    packed["layers"] += map(_encoded, (*_two_bytes(coarse, (rate + 1) / 2), weight))
    return packed | {"meanRoughness": ((material.roughness * weight).sum() / (weight.sum() + 1e-9)).item()}


def _two_bytes(normal: Float[Tensor, "3 h w"], third: Float[Tensor, "1 h w"]) -> tuple[Tensor, Tensor]:
    normal = unit(torch.cat([normal[:2], normal[2:].clamp_min(1e-6)]))
    disc = normal[:2] / (1 + normal[2:])
    fine = (torch.cat([(disc + 1) / 2, third]).clamp(0, 1) * 65535).round().int()
    return (fine >> 8) / 255, (fine & 255) / 255


def _encoded(layer: Float[Tensor, "c h w"]) -> str:
    return base64.b64encode(encode_image(layer, ".png", 8)).decode("ascii")


def write_viewer(
    path: str | Path,
    material: Material,
    title: str,
    size: tuple[int, int] | None = None,
    *,
    height: Float[Tensor, "1 h w"] | None = None,
    has_height_map: bool = False,
    expect_tiling: bool = False,
    width: float | None = None,
    authored: bool = False,
    command: str | None = None,
    result: Path | None = None,
) -> None:
    """One HTML file that needs no other, with the maps resized to `size` (height, width) if it is given.

    Without `has_height_map`, `height` only follows from the normals, and an edit works it out anew. `expect_tiling` is
    that of `finish`, and `authored` that of `to_metalness`. `width` is in metres. `command` is from `edit_command`,
    and `result` is the folder that it will write.
    """
    shown = material.resized(size or material.size).to("cpu").to(torch.float32)
    height = finish(shown).height if height is None else resize(height, shown.size)
    evened = finish(shown.with_extras(height=height), expect_tiling=expect_tiling, edits=Edits(even=True))
    page = fill_template(
        "svbrdf.viewer",
        "viewer.html",
        title=title,
        size=material.size,
        width=width,
        packed=pack(shown, height, evened.height, authored=authored)
        | {"evening": pack_evening(shown, evened.material)},
        command=command or edit_command(None, Path(path)),
        result=result or edit_out(None, Path(path)) / title,
        max_factor=MAX_FACTOR,
        widths=WIDTHS,
    )
    write_text(Path(path), page)
