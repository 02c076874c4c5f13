"""The folder that `predict` and `refine` leave: the maps, and a preview of them."""

from pathlib import Path
from typing import Any

from jaxtyping import Float
from torch import Tensor

from svbrdf.io.materials import material_files, write_material
from svbrdf.material.finishing import Finished
from svbrdf.report.preview import PREVIEW_FILE, write_preview


def result_files(folder: Path) -> list[Path]:
    return [*material_files(folder), folder / PREVIEW_FILE]


def write_result(folder: Path, finished: Finished, photo: Float[Tensor, "3 h w"], source: dict[str, Any]) -> None:
    """`source` says where the maps came from."""
    write_material(folder, finished.material, height=finished.height, source=source)
    write_preview(folder / PREVIEW_FILE, photo, finished.material)
