"""`svbrdf view`: a material as one HTML file to relight in a browser."""

import logging
from pathlib import Path

from svbrdf.errors import UserError
from svbrdf.io.atomic import prepare_folder, protect_inputs
from svbrdf.io.materials import NormalConvention, find_material
from svbrdf.material import Material, fit_size
from svbrdf.report.viewer import write_viewer

logger = logging.getLogger(__name__)

LARGEST_SIZE = 4096
"""Beyond this, the maps of a noisy material pass the 512 MB that browsers allow a string."""


def view(
    material: str | Path | Material,
    out: str | Path,
    *,
    max_size: int = 2048,
    normal_convention: NormalConvention = "auto",
) -> Path:
    """Write the viewer of a material (a folder, a download, a strip or a Material) to `out`, and return that.

    Maps whose longer side is above `max_size` are reduced to it by area.
    """
    out = Path(out)
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise UserError(f"--out {out}: name a file that ends in .html")
    if not 1 <= max_size <= LARGEST_SIZE:
        raise UserError(f"--max-size {max_size}: choose from 1 to {LARGEST_SIZE}; browsers cannot open more")
    if isinstance(material, Material):
        title = out.stem
        prepare_folder(out.parent)
    else:
        source = find_material(Path(material))
        protect_inputs([out], source.files)
        prepare_folder(out.parent)
        title, material = source.name, source.read(normal_convention=normal_convention).material

    size = fit_size(material.size, min(max_size, max(material.size)))
    if size != material.size:
        logger.info("Reduced from %d × %d to %d × %d; see --max-size", *material.size[::-1], *size[::-1])
    write_viewer(out, material, title, size)
    return out
