"""`svbrdf predict`"""

import logging
import math
import statistics
from dataclasses import dataclass, field
from pathlib import Path

import torch
from tqdm import tqdm

from svbrdf.color import Encoding
from svbrdf.devices import is_out_of_memory
from svbrdf.errors import UserError
from svbrdf.export.targets import ExportResult, check_format, write_export
from svbrdf.height import height_from_normals
from svbrdf.inference.camera import field_of_view, flash_distance, seems_unlit
from svbrdf.inference.predictor import Predictor
from svbrdf.inference.tileable import make_tileable
from svbrdf.io.atomic import prepare_folder, protect_inputs
from svbrdf.io.materials import material_files, write_material
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photos import common_size, find_photos, output_names, read_photo
from svbrdf.material import fit_size, resize
from svbrdf.report.preview import PREVIEW_FILE, write_preview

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
    protect_inputs([path for folder in folders for path in (*material_files(folder), folder / PREVIEW_FILE)], files)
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


def _read(files: list[Path], predictor: Predictor, options: _Options) -> tuple[torch.Tensor, float | None]:
    """The photos at the size of the maps, and their field of view where it is known."""
    pixels, views, unlit = None, [], True
    for index, file in enumerate(files):
        photo = read_photo(file, options.photo_encoding)
        views += [view] if (view := field_of_view(photo)) else []
        unlit = unlit and predictor.expects_flash and seems_unlit(photo)
        image = photo.pixels.clamp_(0, 1)
        image = resize(image, fit_size(image.shape[-2:], options.size)) if options.size else image
        if len(files) == 1:
            pixels = image[None]
        else:
            pixels = image.new_empty(len(files), *image.shape) if pixels is None else pixels
            pixels[index] = image
    if unlit:
        log.warning(
            "%s seems to have no flash, so its gloss and normals are guesses: shoot it with the flash on, "
            "or use `svbrdf finetune` with an exemplar",
            files[0],
        )
    assert pixels is not None
    return pixels, options.fov or (statistics.median(views) if views else None)


def _predict_one(
    predictor: Predictor, files: list[Path], folder: Path, options: _Options, inputs: list[Path]
) -> ExportResult | None:
    pixels, fov = _read(files, predictor, options)
    prepare_folder(folder)
    material = predictor(
        pixels, intensity=options.intensity, distance=flash_distance(fov) if fov else None, progress=True
    )
    thumbnail = resize(pixels[0], fit_size(material.size, 256)).clone()
    del pixels
    if options.tileable:
        material = make_tileable(material)
    height = height_from_normals(material.normal, periodic=options.tileable)
    source = {
        "command": "predict",
        "model": predictor.name,
        "photos": [file.name for file in files],
        "intensity": options.intensity,
        "field_of_view": fov,
        "tileable": options.tileable,
    }
    write_material(folder, material, height=height, source=source)
    write_preview(folder / PREVIEW_FILE, thumbnail, material)
    if options.export in (None, "maps"):
        return None
    assert options.export is not None
    return write_export(
        material, options.export, folder / options.export, name=folder.name, height=height, inputs=inputs
    )
