"""The folder that `predict`, `refine` and `edit` leave: the maps, a preview of them, and their exports."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxtyping import Float
from torch import Tensor

from svbrdf.errors import Message, Option
from svbrdf.export import FORMATS
from svbrdf.export.targets import ExportResult, file_names, write_export
from svbrdf.io.materials import material_files
from svbrdf.io.materials.folders import write_maps
from svbrdf.material.finishing import Finished
from svbrdf.report.preview import PREVIEW_FILE, write_preview

logger = logging.getLogger(__name__)


def result_files(folder: Path) -> list[Path]:
    return [*material_files(folder), folder / PREVIEW_FILE]


def export_files(name: str, formats: Sequence[str]) -> list[Path]:
    """The files of each export of the material `name`, relative to its folder."""
    return [Path(format, file) for format in formats for file in file_names(format, name)]


def write_result(
    folder: Path, finished: Finished, photo: Float[Tensor, "3 h w"], source: dict[str, Any], label: str = "photo"
) -> None:
    """Write into the folder that `Output.writing` gives. `source` says where the maps came from."""
    write_maps(folder, finished.material, source=source, width=finished.width_metres)
    write_preview(folder / PREVIEW_FILE, photo, finished.material, label)


def write_exports(
    stage: Path,
    folder: Path,
    finished: Finished,
    formats: Sequence[str],
    *,
    guid_seed: str | None = None,
) -> list[ExportResult]:
    """Write each format into a subfolder of `stage`, which will become `folder`. See `write_export` for the rest."""
    results = []
    for format in formats:
        written = write_export(
            finished.material,
            format,
            stage / format,
            name=folder.name,
            width=finished.width_metres,
            authored=finished.authored,
            destination=folder / format,
            guid_seed=guid_seed,
        )
        results.append(replace(written, files=tuple(folder / file.relative_to(stage) for file in written.files)))
    # A scene may link to them, so they stay.
    for format in FORMATS:
        if format not in formats and (folder / format).is_dir():
            logger.warning(
                Message(folder / format, " still holds the earlier maps; renew it with ", Option("export", format))
            )
    return results
