"""`svbrdf export`, for materials."""

from dataclasses import replace
from pathlib import Path

import torch

from svbrdf.devices import choose_device
from svbrdf.export.heights import LIBRARIES, stored_height
from svbrdf.export.origin import is_authored
from svbrdf.export.targets import ExportResult, check_format, file_names, write_export
from svbrdf.io.history import earlier_steps
from svbrdf.io.materials import NormalConvention, find_material, material_files
from svbrdf.io.materials.notes import read_notes
from svbrdf.io.outputs import Output
from svbrdf.material.finishing import finish


def export_material(
    material: str | Path,
    format: str,
    out: str | Path,
    *,
    name: str | None = None,
    specular: bool = False,
    tileable: bool = False,
    normal_convention: NormalConvention = "auto",
    channel_order: str | None = None,
    device: str | torch.device = "auto",
    overwrite: bool = False,
) -> ExportResult:
    """Write a material folder, library download or strip into the folder `out`, as another program reads it.

    `format` is one of `svbrdf.export.FORMATS`. The files are named after `name`, or after the material.
    `specular` keeps the specular map in glTF and USD, in place of metalness. `tileable` makes the maps wrap.
    `overwrite` allows replacing files other than an earlier export of this material.
    """
    target = check_format(format, specular=specular)
    device = choose_device(device)
    source = find_material(material, channel_order=channel_order)
    name = name or source.name
    source.name_unused()
    output = Output(
        out,
        file_names(format, name, specular=specular) if target.ending else material_files(Path()),
        command="export",
        subject=material,
        inputs=source.files,
        overwrite=overwrite,
        whole=not target.ending,
    )
    notes, stored = read_notes(source), source.read(normal_convention=normal_convention)
    maps, width = stored.material, notes.width_metres
    height = stored_height(stored, source) if target.has_height else None
    if tileable:
        tile = finish(
            maps.with_extras(height=height), width_metres=width, expect_tiling=source.kind in LIBRARIES, tileable=True
        )
        maps, height, width = tile.material, tile.height, tile.width_metres
    authored = is_authored(stored, notes)
    record = {"command": "export", "material": source.name, "metalness_map": "metalness" in stored.origins}
    with output.writing() as stage:
        result = write_export(
            maps.to(device),
            format,
            stage,
            name=name,
            height=height,
            specular=specular,
            source=record | {"authored": authored} | earlier_steps(notes.source),
            width=width,
            authored=authored,
            destination=out,
        )
    return replace(result, files=tuple(Path(out) / file.name for file in result.files))
