"""A material as the data that the viewer's shader reads."""

import base64
from collections.abc import Callable
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import linear_to_srgb
from svbrdf.io.images.writing import material_png
from svbrdf.material import Material, resize, tilt_from_normal, unit
from svbrdf.material.height import height_of
from svbrdf.material.metalness import to_metalness
from svbrdf.threads import in_threads

_GRID = 96
"""Cells along each side: enough for a change that is broad."""
_BLACK = 1e-6


def pack(material: Material, *, authored: bool = False, evened: Material | None = None) -> dict[str, Any]:
    """The maps as 8-bit PNGs in base64, which `texel` in static/maps.glsl decodes. `authored` is for `to_metalness`.

    Browsers cut a 16-bit PNG to 8 bits, and one 8-bit step of a normal is wider than the highlight at the
    lowest roughness. So the first two layers hold the high and the low bytes of the normal (projected
    stereographically on to the unit disc) and the roughness. The next two are sRGB diffuse and specular.
    The fifth has the height, the metalness and the opacity, and a sixth the same of the `evened` material.
    """
    material = material.to("cpu").to(torch.float32)
    layers: list[tuple[Material, Callable[[Material], Tensor]]] = [
        (material, lambda band: (_fine(band) >> 8) / 255),
        (material, lambda band: (_fine(band) & 255) / 255),
        (material, lambda band: linear_to_srgb(band.diffuse)),
        (material, lambda band: linear_to_srgb(band.specular)),
        *((_with_levels(each), lambda band: _greys(band, authored)) for each in (material, evened) if each),
    ]
    files = in_threads(lambda layer: material_png(*layer), layers)
    return {
        "height": material.size[0],
        "width": material.size[1],
        "hasOpacity": "opacity" in material.extras,
        "layers": [base64.b64encode(file).decode() for file in files],
        "evening": evened and _evening(material, evened),
    }


def _fine(band: Material) -> Tensor:
    normal = unit(torch.cat([band.normal[:2], band.normal[2:].clamp_min(1e-6)]))
    disc = normal[:2] / (1 + normal[2:])
    return (torch.cat([(disc + 1) / 2, band.roughness]).clamp(0, 1) * 65535).round().int()


def _greys(band: Material, authored: bool) -> Float[Tensor, "3 h w"]:
    opacity = band.extras.get("opacity", torch.ones_like(band.roughness))
    return torch.cat([band.extras["height"], to_metalness(band, authored=authored)[1], opacity])


def _with_levels(material: Material) -> Material:
    """The height runs from 0 to 1, as in height.png. Without one, the normals give it."""
    height = height_of(material)
    return material.with_extras(height=(height - height.min()) / ((height.max() - height.min()).item() or 1))


def _evening(before: Material, after: Material) -> dict[str, Any]:
    """What evening out has changed, as the two float32 RGBA layers that static/edits.glsl reads.

    That is a small fraction of the size of a second set of maps.
    """
    rows, columns = grid = min(_GRID, before.size[0]), min(_GRID, before.size[1])
    old, new = (resize(each.diffuse, grid) + resize(each.specular, grid) for each in (before, after))
    log_gain = (1 + (new - old) / (resize(to_metalness(before)[0], grid) + _BLACK)).clamp_min(_BLACK).log()
    roughness = resize(after.roughness - before.roughness, grid)
    tilt = resize(tilt_from_normal(after.normal) - tilt_from_normal(before.normal), grid)
    channels = torch.cat([log_gain, roughness, tilt, torch.zeros_like(tilt)])
    values = channels.reshape(2, 4, rows, columns).permute(0, 2, 3, 1).numpy().astype("<f4")
    return {"height": rows, "width": columns, "values": base64.b64encode(values.tobytes()).decode()}
