"""Materials in files, in whatever form: the one module that the rest of the package needs for them."""

import logging
from pathlib import Path

from svbrdf.color import Encoding
from svbrdf.errors import Advice, Message, UserError
from svbrdf.io.materials.folders import material_files, write_material
from svbrdf.io.materials.search import Found, find_materials, list_names
from svbrdf.io.materials.sources import MaterialSource, NormalConvention, StoredMaterial
from svbrdf.material import Material

__all__ = [
    "Found",
    "MaterialSource",
    "NormalConvention",
    "StoredMaterial",
    "find_material",
    "find_materials",
    "material_files",
    "read_material",
    "write_material",
]

logger = logging.getLogger(__name__)


def find_material(path: str | Path, *, channel_order: str | None = None) -> MaterialSource:
    """The one material at `path`."""
    found = find_materials(path, channel_order=channel_order)
    # A material folder stands for its own maps, whatever else was put into it.
    own = [source for source in found.sources if source.kind == "folder" and source.files[0].parent == Path(path)]
    if len(own) == 1:
        return own[0]
    if len(found.sources) > 1:
        raise UserError(
            f"{path} holds {len(found.sources)} materials: {list_names(found.sources)}. Choose one",
            Advice(f", as in '{path}#{found.sources[0].name}'"),
        )
    if not found.sources:
        raise UserError(
            Message("\n").join(found.problems[:5])
            or f"{path} holds no material: give a material folder, a library download or a strip"
        )
    for problem in found.problems:
        logger.warning("%s", problem)
    return found.sources[0]


def read_material(
    path: str | Path,
    *,
    normal_convention: NormalConvention = "auto",
    photo_encoding: Encoding | None = None,
    channel_order: str | None = None,
) -> Material:
    """The one material in a material folder, a library download (folder or zip) or a strip, with all its extras."""
    source = find_material(path, channel_order=channel_order)
    stored = source.read(normal_convention=normal_convention, photo_encoding=photo_encoding)
    return stored.material.with_extras(height=stored.scaled_height(source.name))
