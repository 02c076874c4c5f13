"""`svbrdf view`: a material as one HTML file to relight in a browser."""

import logging
from pathlib import Path
from typing import Any

from svbrdf.api.stored import for_editing
from svbrdf.errors import Option, UserError
from svbrdf.io.materials import NormalConvention, find_material
from svbrdf.io.outputs import OutputFile
from svbrdf.material import Material, size_within
from svbrdf.viewer.editor import edit_command, edit_out, write_viewer

logger = logging.getLogger(__name__)

LARGEST_SIZE = 4096
"""Beyond this, the maps of a noisy material pass the 512 MB that browsers allow a string."""


def view(
    material: str | Path | Material,
    out: str | Path,
    *,
    max_size: int = 2048,
    normal_convention: NormalConvention = "auto",
    channel_order: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the viewer of a material (a folder, a download, a strip or a Material) to `out`, and return that.

    Maps whose longer side is above `max_size` are reduced to it by area. `overwrite` allows replacing a file other
    than an earlier page of this material.
    """
    out = Path(out)
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise UserError(f"--out {out}: name a file that ends in .html")
    Option("max_size", max_size).check_range(1, LARGEST_SIZE)
    details: dict[str, Any] = {}
    if isinstance(material, Material):
        title, maps, output = out.stem, material, OutputFile(out, command="view", overwrite=overwrite)
    else:
        source = find_material(material, channel_order=channel_order)
        output = OutputFile(out, command="view", subject=material, inputs=source.files, overwrite=overwrite)
        details = for_editing(source.read(normal_convention=normal_convention), source) | {
            "command": edit_command(material, out, normal_convention, channel_order),
            "result": edit_out(material, out) / source.name,
        }
        title, maps = source.name, details.pop("material")

    size = size_within(maps.size, max_size)
    if size != maps.size:
        logger.info("Reduced from %d × %d to %d × %d; see --max-size", *maps.size[::-1], *size[::-1])
    with output.writing() as page:
        write_viewer(page, maps, title, size, **details)
    return out
