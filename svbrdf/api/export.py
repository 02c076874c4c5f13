"""`svbrdf export`, for materials."""

from pathlib import Path

import torch

from svbrdf.api.stored import for_editing, step_record
from svbrdf.devices import choose_device
from svbrdf.export.targets import ExportResult, check_format, file_names, write_export
from svbrdf.io.materials import NormalConvention, find_material, material_files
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
    stored = source.read(normal_convention=normal_convention)
    facts = for_editing(stored, source, with_height=target.has_height)
    maps, width, authored = facts["material"], facts["width_metres"], facts["authored"]
    if tileable:
        tile = finish(**facts, tileable=True)
        maps, width = tile.material, tile.width_metres
    record = step_record("export", stored, source) | {"authored": authored}
    details = {"name": name, "specular": specular, "source": record, "width": width, "authored": authored}
    with output.writing() as stage:
        return write_export(maps.to(device), format, stage, destination=out, **details)
