"""Writing our material folder."""

import json
import re
from collections.abc import Iterator
from functools import partial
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
from svbrdf.threads import in_threads

VERSION = 1
DOCUMENT = "material.json"
WIDTH_KEY = "width_metres"
DOCUMENT_DEPTH = 24
"""Version 0.1.0 nested each edit in the next, and its last one could pass the usual limit for JSON."""
OUR_MAPS = (*MAP_NAMES, "height", "opacity")
EXTRA_NAME = re.compile(r"\w[\w-]{0,99}")
"""Of any other map, which is stored as NAME.png."""


def material_files(folder: str | Path) -> list[Path]:
    """Every file that `write_material` may write or remove, but for own extras. The first is a needed one."""
    return [Path(folder) / f"{name}.png" for name in OUR_MAPS] + [Path(folder) / DOCUMENT]


def write_material(
    folder: str | Path,
    material: Material,
    *,
    height: Float[Tensor, "1 h w"] | None = None,
    source: dict[str, Any] | None = None,
) -> None:
    """Write the maps as PNG files, all at once and in place of any that are there. Other files stay.

    `height` is in surface units, and stands in for the material's own; `source` says where the maps came from.
    """
    folder = Path(folder)
    check_writable(folder)
    with staging(folder, whole=True) as stage:
        written = write_maps(stage, material if height is None else material.with_extras(height=height), source=source)
        with exclusively():
            place(stage, folder, written, [file.name for file in material_files(folder)])


def write_maps(stage: Path, material: Material, **details: Any) -> list[str]:
    """The files of `encode_material`, one by one, into a folder that is not yet in place. Returns their names."""
    for name, image in zip((*MAP_NAMES, *material.extras), material.images, strict=True):
        if not image.float().sum().isfinite():
            raise UserError(f"cannot write {stage}: the {name} map has NaN or infinite values")
    names = []
    for name, content in encode_material(material, **details):
        write_bytes(stage / name, content)
        names.append(name)
    return names


def encode_material(
    material: Material, *, source: dict[str, Any] | None = None, width: float | None = None
) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each file of the folder, as it gets ready. `width` is in metres."""
    images: dict[str, tuple[Tensor, int, Curve | None]] = {
        "normal.png": (material.normal, 16, lambda normal: (normal + 1) / 2),
        "diffuse.png": (material.diffuse, 8, linear_to_srgb),
        "roughness.png": (material.roughness, 8, None),
        "specular.png": (material.specular, 8, linear_to_srgb),
    }
    document: dict[str, Any] = {"version": VERSION} | ({} if width is None else {WIDTH_KEY: width})
    for name, image in material.extras.items():
        if not EXTRA_NAME.fullmatch(name) or f"{name}.png".lower() in map(str.lower, images):
            raise UserError(f"the extra map '{name}' needs a name of its own, of letters, digits, _ and -")
        lowest, highest = (0.0, 1.0) if name == "opacity" else map(float, image.aminmax())
        if name == "height":
            document["height_range"] = highest - lowest
        elif name != "opacity":
            document.setdefault("extras", {})[name] = {"channels": len(image), "black": lowest, "white": highest}
        # Any other number of channels than three is stored as grey, one below the other.
        stacked = image if len(image) == 3 else image.flatten(0, 1)[None]
        images[f"{name}.png"] = stacked, 8 if name == "opacity" else 16, partial(_levels, lowest, highest)
    if source is not None:
        document["source"] = source
    files = in_threads(lambda how: encode_pixels(to_pixels(*how), ".png"), images.values(), material.device)
    yield from zip(images, files, strict=True)
    yield DOCUMENT, (json.dumps(document, indent=2, default=str) + "\n").encode()


def _levels(black: float, white: float, image: Tensor) -> Tensor:
    return (image - black) / (white - black or 1)
