"""Writing our material folder."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from jaxtyping import Float
from torch import Tensor

from svbrdf.color import linear_to_srgb
from svbrdf.errors import UserError
from svbrdf.io.atomic import check_writable, write_bytes
from svbrdf.io.images.writing import Curve, encode_pixels, to_pixels
from svbrdf.io.staging import exclusively, place, staging
from svbrdf.material import MAP_NAMES, Material

VERSION = 1
DOCUMENT = "material.json"
WIDTH_KEY = "width_metres"
DOCUMENT_DEPTH = 24
"""Version 0.1.0 nested each edit in the next, and its last one could pass the usual limit for JSON."""


def material_files(folder: str | Path) -> list[Path]:
    """Every file that `write_material` may write or remove. The first is one without which no material is read."""
    return [Path(folder) / f"{name}.png" for name in (*MAP_NAMES, "height")] + [Path(folder) / DOCUMENT]


def write_material(
    folder: str | Path,
    material: Material,
    *,
    height: Float[Tensor, "1 h w"] | None = None,
    source: dict[str, Any] | None = None,
) -> None:
    """Write the maps as PNG files, all at once and in place of any that are there. Other files stay.

    `height` is in surface units; `source` says where the maps came from.
    """
    folder = Path(folder)
    check_writable(folder)
    with staging(folder, whole=True) as stage:
        written = write_maps(stage, material, height=height, source=source)
        with exclusively():
            place(stage, folder, written, [file.name for file in material_files(folder)])


def write_maps(stage: Path, material: Material, **extras: Any) -> list[str]:
    """The files of `encode_material`, one by one, into a folder that is not yet in place. Returns their names."""
    try:
        contents = encode_material(material, **extras)
    except UserError as error:
        raise UserError(f"cannot write {stage}: {error}") from error
    for name, content in contents.items():
        write_bytes(stage / name, content)
    return list(contents)


def encode_material(
    material: Material,
    *,
    height: Tensor | None = None,
    source: dict[str, Any] | None = None,
    width: float | None = None,
) -> dict[str, bytes]:
    """The content of each file of the folder, by its name. `width` is in metres."""
    for name, image in zip((*MAP_NAMES, "height"), (*material.maps, height), strict=True):
        if image is not None and not image.float().sum().isfinite():
            raise UserError(f"the {name} map has NaN or infinite values")
    images: dict[str, tuple[Tensor, int, Curve | None]] = {
        "normal.png": (material.normal, 16, lambda normal: (normal + 1) / 2),
        "diffuse.png": (material.diffuse, 8, linear_to_srgb),
        "roughness.png": (material.roughness, 8, None),
        "specular.png": (material.specular, 8, linear_to_srgb),
    }
    document: dict[str, Any] = {"version": VERSION} | ({} if width is None else {WIDTH_KEY: width})
    if height is not None:
        lowest = height.min().item()
        document["height_range"] = span = height.max().item() - lowest
        images["height.png"] = height, 16, lambda band: (band - lowest) / (span or 1)
    if source is not None:
        document["source"] = source
    # Only the compression runs on the other threads: one that ran a torch kernel would get its own OpenMP team.
    with ThreadPoolExecutor() as pool:
        files = {name: pool.submit(encode_pixels, to_pixels(*how), ".png") for name, how in images.items()}
    contents = {name: file.result() for name, file in files.items()}
    return contents | {DOCUMENT: (json.dumps(document, indent=2, default=str) + "\n").encode()}
