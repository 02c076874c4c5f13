"""Writing a material in any of FORMATS."""

import importlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from svbrdf import metrics
from svbrdf.errors import UserError
from svbrdf.export import FORMATS
from svbrdf.export.asset import Asset, Target, unchanged
from svbrdf.export.names import printable
from svbrdf.io.atomic import check_writable, write_bytes
from svbrdf.material import Material, fit_size
from svbrdf.material.metalness import through_metalness
from svbrdf.render import standard

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExportResult:
    files: tuple[Path, ...]
    """The one to open comes first."""
    relight_error: float
    """`relight_rmse` between the material and its conversion for the target, before rounding to 8 bits."""


def check_format(format: str, *, specular: bool = False) -> Target:
    """The format's target. Call it to refuse a bad choice before any long work."""
    if format not in FORMATS:
        raise UserError(f"unknown format '{format}': use one of {', '.join(FORMATS)}")
    target: Target = importlib.import_module(f"svbrdf.export.{format}").TARGET
    if specular and target.shown_with_specular is None:
        raise UserError(f"{format} has no slot for a specular map: drop --specular, or choose gltf or usd")
    return target


def file_names(format: str, name: str, *, specular: bool = False) -> list[str]:
    """All that an export of a material called `name` may write, for `Output`. The file to open comes first."""
    # A format names its files as it makes them, so it is tried on a tiny material that has every map.
    tiny = Material.uniform((4, 4)).with_extras(opacity=torch.ones(1, 4, 4).triu())
    asset = Asset(material=tiny, name=printable(name), folder=Path(), specular=specular)
    return list(check_format(format, specular=specular).files(asset))


@torch.no_grad()
def write_export(
    material: Material,
    format: str,
    folder: str | Path,
    *,
    name: str,
    specular: bool = False,
    destination: str | Path | None = None,
    **facts: Any,
) -> ExportResult:
    """Write `material` into `folder`, in files named after `name`.

    Without a height among its extras, the normals are integrated.
    `specular` keeps the specular map in glTF and USD, in place of metalness. The `facts` are further fields of `Asset`,
    such as `width`. `destination` is where the files will be moved to, if `folder` only stands for it.
    """
    target = check_format(format, specular=specular)
    check_writable(Path(folder))
    if target.extras is not None and (lost := material.extras.keys() - {"height", *target.extras}):
        logger.warning("%s: %s has no slot for %s, so it is not kept", name, format, " or ".join(sorted(lost)))
    material = material.to(torch.float32)
    asset = Asset(
        material=material, name=printable(name), folder=Path(destination or folder), specular=specular, **facts
    )
    contents = target.files(asset)
    # The main file goes last, so that a program that watches the folder finds its textures in place.
    for file, content in reversed(contents.items()):
        write_bytes(Path(folder, file), content)
    plain = partial(through_metalness, authored=asset.authored) if target.has_metalness else unchanged
    convert = (specular and target.shown_with_specular) or plain
    error = 0.0 if convert is unchanged else _relight_error(material, convert)
    return ExportResult(tuple(asset.folder / file for file in contents), error)


def _relight_error(material: Material, convert: Callable[[Material], Material]) -> float:
    if max(material.size) > standard.SIZE:
        # Pixels are picked: averaging them would make mixtures that the material does not have.
        rows, columns = (
            torch.linspace(0, side - 1, count).round().long()
            for side, count in zip(material.size, fit_size(material.size, standard.SIZE), strict=True)
        )
        material = material[:, rows[:, None], columns]
    return metrics.compare(convert(material), material)["relight_rmse"]
