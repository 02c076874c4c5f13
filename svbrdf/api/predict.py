"""`svbrdf predict`"""

import logging
import math
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from svbrdf.color import Encoding
from svbrdf.devices import is_out_of_memory
from svbrdf.errors import UserError
from svbrdf.export.targets import ExportResult, check_format, write_export
from svbrdf.io.atomic import prepare_folder, protect_inputs
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photos import common_size, find_photos, output_names
from svbrdf.material import fit_size, resize
from svbrdf.material.finishing import finish
from svbrdf.prediction.camera import flash_distance
from svbrdf.prediction.predictor import Predictor
from svbrdf.prediction.reading import read_photos
from svbrdf.report.preview import TILE
from svbrdf.report.results import result_files, write_result

log = logging.getLogger(__name__)

SIZES = 16, 16384


@dataclass(frozen=True)
class Predictions:
    folders: list[Path] = field(default_factory=list)
    """One material folder for each photo, or one for all with `together`."""
    exports: list[ExportResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One message for each photo that gave no material."""


@dataclass(frozen=True, kw_only=True)
class _Options:
    size: int | None
    tileable: bool
    patch_highlight: bool
    export: str | None
    intensity: float | None
    fov: float | None
    photo_encoding: Encoding | None

    def __post_init__(self) -> None:
        check_size(self.size)
        if self.intensity is not None and not 0 < self.intensity < math.inf:
            raise UserError(f"--intensity {self.intensity:g}: give a number above 0; the standard capture has 24")
        if self.fov is not None and not 0 < self.fov < 180:
            raise UserError(f"--fov {self.fov:g}: give degrees across the longer side, between 0 and 180")
        if self.export is not None:
            check_format(self.export)


def predict(
    photos: Paths,
    out: str | Path,
    *,
    model: str | Path | Predictor | None = None,
    together: bool = False,
    size: int | None = None,
    tileable: bool = False,
    patch_highlight: bool = False,
    export: str | None = None,
    intensity: float | None = None,
    fov: float | None = None,
    photo_encoding: Encoding | None = None,
    device: str = "auto",
) -> Predictions:
    """Write a material folder into `out` for each photo, or one for all of them with `together`.

    A photo that cannot be read is logged and listed in the result, and the rest go on. When there is only one
    material to make, its fault is raised instead. See docs/predict.md.
    """
    options = _Options(
        size=size,
        tileable=tileable,
        patch_highlight=patch_highlight,
        export=export,
        intensity=intensity,
        fov=fov,
        photo_encoding=photo_encoding,
    )
    out, given = Path(out), as_paths(photos)
    # In a batch, a name that does not exist is one more bad file.
    files = list(dict.fromkeys(file for path in given for file in (_photos_in(path, out) if path.is_dir() else [path])))
    if not files:
        raise UserError("give at least one photo")
    groups = [files] if together else [[file] for file in files]
    folders = [out / name for name in output_names(group[0] for group in groups)]
    predictor = model if isinstance(model, Predictor) else Predictor.load(model, device)
    predictor.check_count(len(groups[0]))
    if len(groups) == 1:
        common_size(groups[0])
    protect_inputs([path for folder in folders for path in result_files(folder)], files)
    prepare_folder(out)

    result = Predictions()
    for group, folder in zip(tqdm(groups, "Photos", unit="photo", disable=len(groups) == 1), folders, strict=True):
        try:
            exported = _predict_one(predictor, group, folder, options, files)
        except (UserError, MemoryError, RuntimeError) as error:
            if not isinstance(error, UserError) and not is_out_of_memory(error):
                raise
            problem = str(error) if isinstance(error, UserError) else f"out of memory on {group[0]}: lower --size"
            if len(groups) == 1:
                raise UserError(problem) from error
            log.warning("left out %s", problem)
            result.problems.append(problem)
        else:
            result.folders.append(folder)
            result.exports.extend([exported] if exported else [])
    return result


def check_size(size: int | None) -> None:
    if size is not None and not SIZES[0] <= size <= SIZES[1]:
        raise UserError(f"--size {size}: give a longer side from {SIZES[0]} to {SIZES[1]} pixels")


def _photos_in(folder: Path, out: Path) -> list[Path]:
    """Where --out lies in the folder, the textures of earlier exports are no photos."""
    nested = out.resolve() != folder.resolve() and out.resolve().is_relative_to(folder.resolve())
    return [file for file in find_photos(folder) if not (nested and file.resolve().is_relative_to(out.resolve()))]


def _predict_one(
    predictor: Predictor, files: list[Path], folder: Path, options: _Options, inputs: list[Path]
) -> ExportResult | None:
    read = read_photos(files, size=options.size, encoding=options.photo_encoding, expect_flash=predictor.expects_flash)
    prepare_folder(folder)
    fov = options.fov or read.field_of_view
    material = predictor(
        read.photos,
        intensity=options.intensity,
        distance=flash_distance(fov) if fov else None,
        patch_highlight=options.patch_highlight,
        progress=True,
    )
    thumbnail = resize(read.photos[0], fit_size(material.size, TILE)).clone()
    del read
    finished = finish(material, tileable=options.tileable)
    del material
    source = {
        "command": "predict",
        "model": predictor.name,
        "photos": [file.name for file in files],
        "intensity": options.intensity,
        "field_of_view": fov,
        "patch_highlight": options.patch_highlight or predictor.network.always_patched,
        "tileable": options.tileable,
    }
    write_result(folder, finished, thumbnail, source)
    if options.export is None or options.export == "maps":
        return None
    out = folder / options.export
    return write_export(finished.material, options.export, out, name=folder.name, height=finished.height, inputs=inputs)
