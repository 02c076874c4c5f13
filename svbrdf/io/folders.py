"""Writing our material folder."""

import json
from pathlib import Path
from typing import Any

from jaxtyping import Float
from torch import Tensor

from svbrdf.color import linear_to_srgb
from svbrdf.errors import UserError
from svbrdf.io.atomic import prepare_folder, write_text
from svbrdf.io.images import write_image
from svbrdf.material import MAP_NAMES, Material

VERSION = 1
DOCUMENT = "material.json"


def material_files(folder: str | Path) -> list[Path]:
    """Every file that `write_material` may write or remove."""
    return [Path(folder) / f"{name}.png" for name in (*MAP_NAMES, "height")] + [Path(folder) / DOCUMENT]


def write_material(
    folder: str | Path,
    material: Material,
    *,
    height: Float[Tensor, "1 h w"] | None = None,
    source: dict[str, Any] | None = None,
) -> None:
    """Write the maps as PNG files. `height` is in surface units; `source` says where the maps came from."""
    folder = Path(folder)
    # Before any file is replaced, so that a failure leaves no mix of two materials.
    for name, image in zip((*MAP_NAMES, "height"), (*material.maps, height), strict=True):
        if image is not None and not image.float().sum().isfinite():
            raise UserError(f"cannot write {folder}: the {name} map has NaN or infinite values")
    prepare_folder(folder)
    write_image(folder / "normal.png", material.normal, 16, curve=lambda normal: (normal + 1) / 2)
    write_image(folder / "diffuse.png", material.diffuse, curve=linear_to_srgb)
    write_image(folder / "roughness.png", material.roughness)
    write_image(folder / "specular.png", material.specular, curve=linear_to_srgb)

    document: dict[str, Any] = {"version": VERSION}
    if height is None:
        (folder / "height.png").unlink(missing_ok=True)
    else:
        lowest = height.min().item()
        document["height_range"] = span = height.max().item() - lowest
        write_image(folder / "height.png", height, 16, curve=lambda band: (band - lowest) / (span or 1))
    if source is not None:
        document["source"] = source
    write_text(folder / DOCUMENT, json.dumps(document, indent=2, default=str) + "\n")
