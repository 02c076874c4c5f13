"""The WebGL viewer's Python side: packing a material for the browser, and the one-file page."""

import base64
from pathlib import Path
from typing import Any

import torch

from svbrdf.color import linear_to_srgb
from svbrdf.io.atomic import write_text
from svbrdf.io.images import encode_image
from svbrdf.material import Material, unit
from svbrdf.render import MIN_ROUGHNESS, standard
from svbrdf.report.pages import fill_template, static


def pack(material: Material) -> dict[str, Any]:
    """The maps as four 8-bit RGB PNGs in base64, which `texel` in static/surface.glsl decodes.

    Browsers cut a 16-bit PNG to 8 bits, and one 8-bit step of a normal is wider than the highlight at the
    lowest roughness. So the first two layers hold the high and the low bytes of the normal (projected
    stereographically on to the unit disc) and the roughness. The other two are sRGB diffuse and specular.
    """
    material = material.to("cpu").to(torch.float32)
    normal = unit(torch.cat([material.normal[:2], material.normal[2:].clamp_min(1e-6)]))
    disc = normal[:2] / (1 + normal[2:])
    fine = (torch.cat([(disc + 1) / 2, material.roughness]).clamp(0, 1) * 65535).round()
    layers = (
        (fine // 256) / 255,
        (fine % 256) / 255,
        linear_to_srgb(material.diffuse.clamp(0, 1)),
        linear_to_srgb(material.specular.clamp(0, 1)),
    )
    return {
        "height": material.size[0],
        "width": material.size[1],
        "layers": [base64.b64encode(encode_image(layer, ".png", 8)).decode("ascii") for layer in layers],
    }


def viewer_settings() -> dict[str, Any]:
    """What static/viewer.js takes from the renderer. It opens on the first photo of the standard capture."""
    return {
        "shader": static("surface.glsl"),
        "distance": standard.DISTANCE,
        "intensity": standard.INTENSITY,
        "minRoughness": MIN_ROUGHNESS,
    }


def write_viewer(path: str | Path, material: Material, title: str, size: tuple[int, int] | None = None) -> None:
    """One HTML file that needs no other, with the maps resized to `size` (height, width) if it is given."""
    page = fill_template(
        "viewer.html",
        title=title,
        size=material.size,
        packed=pack(material.resized(size or material.size)),
        viewer_settings=viewer_settings(),
    )
    write_text(Path(path), page)
