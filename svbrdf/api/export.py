"""`svbrdf export`, for materials."""

import logging
from pathlib import Path

import torch
from torch import Tensor

from svbrdf.devices import choose_device
from svbrdf.export.targets import ExportResult, check_format, write_export
from svbrdf.io.atomic import prepare_folder
from svbrdf.io.materials import MaterialSource, NormalConvention, StoredMaterial, find_material
from svbrdf.material.height import fit_relief, height_from_normals, normals_wrap
from svbrdf.material.tileable import make_tileable

logger = logging.getLogger(__name__)

DEFAULT_RELIEF = 0.02
"""In surface units, for a height map whose scale neither a file nor the normals tell."""


def export_material(
    material: str | Path,
    format: str,
    out: str | Path,
    *,
    name: str | None = None,
    specular: bool = False,
    tileable: bool = False,
    normal_convention: NormalConvention = "auto",
    device: str | torch.device = "auto",
) -> ExportResult:
    """Write a material folder, library download or strip into the folder `out`, as another program reads it.

    `format` is one of `svbrdf.export.FORMATS`. The files are named after `name`, or after the material.
    `specular` keeps the specular map in glTF and USD, in place of metalness. `tileable` makes the maps wrap.
    """
    has_height = check_format(format, specular=specular).has_height
    target = choose_device(device)
    source = find_material(Path(material))
    stored = source.read(normal_convention=normal_convention)
    prepare_folder(Path(out))
    maps = make_tileable(stored.material) if tileable else stored.material
    height = None
    if has_height:
        height = height_from_normals(maps.normal, periodic=True) if tileable else _height(stored, source)
    return write_export(
        maps.to(target),
        format,
        out,
        name=name or source.name,
        height=height,
        specular=specular,
        inputs=source.files,
        source={"command": "export", "material": source.name},
    )


def _height(stored: StoredMaterial, source: MaterialSource) -> Tensor:
    """The material's own height map, or else that of its normals, in surface units about its mean."""
    normal = stored.material.normal
    if stored.height is None:
        from_library = source.kind in ("download", "parquet")
        return height_from_normals(normal, periodic=normals_wrap(normal, expected=from_library))
    relief = stored.height_range
    if relief is None:
        relief = fit_relief(stored.height, normal)
    if relief is None:
        relief = DEFAULT_RELIEF
        logger.warning(
            f"{source.name}: the normals do not tell the scale of the height map; "
            f"taking black to white as {relief / 2:.0%} of the longer side"
        )
    return relief * (stored.height - stored.height.mean())
