"""`svbrdf predict`"""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from svbrdf.api.batches import Finishing, export_formats, folder_names, run_batch
from svbrdf.api.batches import check_size as check_size
from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.export.targets import ExportResult
from svbrdf.io.atomic import check_writable
from svbrdf.io.outputs import Inputs
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photos import common_size, find_photos, output_names
from svbrdf.material import fit_size
from svbrdf.material.edits import Edits, Metal
from svbrdf.material.finishing import finish
from svbrdf.material.resampling import resample
from svbrdf.material.tileable import check_tileable
from svbrdf.memory import return_freed_memory
from svbrdf.prediction.lighting import LightChoice, choose_light
from svbrdf.prediction.predictor import Light, Predictor
from svbrdf.prediction.reading import read_photos
from svbrdf.report.preview import TILE
from svbrdf.report.results import write_exports, write_result

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Predictions:
    folders: list[Path] = field(default_factory=list)
    """One material folder for each photo, or one for all with `together`."""
    exports: list[ExportResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One message for each photo that gave no material."""


@dataclass(frozen=True, kw_only=True)
class _Options:
    corners: Sequence[float] | None
    light: Light | Literal["auto"]
    light_from: float | None
    patch_highlight: bool
    every_pixel: bool
    intensity: float | None
    fov: float | None
    photo_encoding: Encoding | None

    def __post_init__(self) -> None:
        if self.corners is not None and len(self.corners) != 8:
            raise UserError(f"--corners takes 8 numbers, x and y of four corners, not {len(self.corners)}")
        if self.light not in ("auto", "flash", "daylight"):
            raise UserError(f"--light {self.light}: use auto, flash or daylight")
        if self.light_from is not None and not math.isfinite(self.light_from):
            raise UserError(f"--light-from {self.light_from}: give degrees; 0 is from the right, and 90 from the top")
        if self.light_from is not None and self.light == "flash":
            raise UserError("--light-from is for daylight: drop it, or --light flash")
        if self.intensity is not None and not 0 < self.intensity < math.inf:
            raise UserError(f"--intensity {self.intensity:g}: give a number above 0; the standard capture has 24")
        if self.fov is not None and not 0 < self.fov < 180:
            raise UserError(f"--fov {self.fov:g}: give degrees across the longer side, between 0 and 180")

    @property
    def known_light(self) -> Light | None:
        if self.light != "auto":
            return self.light
        return None if self.light_from is None else "daylight"


def predict(
    photos: Paths,
    out: str | Path,
    *,
    model: str | Path | Predictor | None = None,
    together: bool = False,
    name: str | None = None,
    corners: Sequence[float] | None = None,
    square: bool = False,
    size: int | None = None,
    tileable: bool = False,
    light: Light | Literal["auto"] = "auto",
    light_from: float | None = None,
    patch_highlight: bool = False,
    every_pixel: bool = False,
    relief: float = 1.0,
    roughness: float = 0.0,
    brightness: float = 1.0,
    metal: Metal = "auto",
    even: bool = False,
    width: float | None = None,
    export: str | Iterable[str] | None = None,
    intensity: float | None = None,
    fov: float | None = None,
    photo_encoding: Encoding | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Predictions:
    """Write a material folder into `out` for each photo, or one for all of them with `together`.

    A photo that gives no material is logged and listed in the result, and the rest go on. When there is only one
    material to make, its fault is raised instead. Each argument is the option of docs/predict.md.
    """
    options = _Options(
        corners=corners,
        light=light,
        light_from=light_from,
        patch_highlight=patch_highlight,
        every_pixel=every_pixel,
        intensity=intensity,
        fov=fov,
        photo_encoding=photo_encoding,
    )
    edits = Edits(relief=relief, roughness=roughness, brightness=brightness, metal=metal, even=even, width=width)
    finishing = Finishing(
        size=size, square=square, tileable=tileable, edits=edits, formats=export_formats(export), overwrite=overwrite
    )
    (out,) = as_paths(out)
    # In a batch, a name that does not exist is one more bad file.
    found = (file for path in as_paths(photos) for file in (find_photos(path) if path.is_dir() else [path]))
    files = list(dict.fromkeys(found))
    if not files:
        raise UserError("give at least one photo")
    groups = [files] if together else [[file] for file in files]
    folders = [out / stem for stem in folder_names(output_names(group[0] for group in groups), name)]
    predictor = model if isinstance(model, Predictor) else Predictor.load(model, device)
    predictor.check_count(len(groups[0]))
    if len(groups) == 1:
        common_size(groups[0])
    check_writable(out)
    inputs = Inputs(files)

    def make(group: list[Path], folder: Path) -> list[ExportResult]:
        return _predict_one(predictor, group, folder, options, finishing, inputs)

    return Predictions(*run_batch(groups, folders, make, "photo", alone=len(groups) == 1))


def _predict_one(
    predictor: Predictor, files: list[Path], folder: Path, options: _Options, finishing: Finishing, inputs: Inputs
) -> list[ExportResult]:
    output = finishing.output(folder, command="predict", subject=files[0], inputs=inputs)
    read = read_photos(
        files,
        size=finishing.size,
        encoding=options.photo_encoding,
        corners=options.corners,
        square=finishing.square,
        fov=options.fov,
    )
    size = read.photos.shape[2], read.photos.shape[3]
    if finishing.tileable:
        check_tileable(size, files[0])
    chosen = choose_light(predictor, read, options.known_light, options.light_from)
    _report_light(files[0], chosen, predictor, options)
    # Handed over with no name left on them, the network's maps are freed as soon as `finish` has made new ones.
    predicted = [
        predictor(
            read.photos,
            intensity=options.intensity,
            patch_highlight=options.patch_highlight,
            every_pixel=options.every_pixel,
            progress=True,
            **asdict(chosen),
        )
    ]
    source = {
        "command": "predict",
        "model": predictor.name,
        "photos": [file.name for file in files],
        "corners": None if options.corners is None else [float(value) for value in options.corners],
        **asdict(chosen),
        "intensity": options.intensity,
        "field_of_view": read.field_of_view,
        "patch_highlight": chosen.light == "flash" and (options.patch_highlight or predictor.network.always_patched),
    }
    thumbnail = resample(read.photos[0], fit_size(size, TILE)).clone()
    del read
    finished = finish(predicted.pop(), tileable=finishing.tileable, edits=finishing.edits)
    return_freed_memory()
    with output.writing() as stage:
        write_result(stage, finished, thumbnail, source | finishing.record(finished))
        return write_exports(stage, folder, finished, finishing.formats, authored=finishing.edits.metal == "yes")


def _report_light(file: Path, chosen: LightChoice, predictor: Predictor, options: _Options) -> None:
    if options.known_light is None:
        log.info("%s: light: %s (--light overrides this)", file, chosen.light)
    if chosen.light == "flash" and not predictor.expects_flash:
        log.warning("%s: the model was trained on photos without a flash, so highlights may stay", file)
    if chosen.light == "daylight" and predictor.expects_flash and predictor.daylight is None:
        log.warning("%s: the model was trained on flash photos, so relief and gloss are guesses", file)
    if chosen.light == "daylight" and options.intensity is not None:
        log.warning("--intensity is a flash's, and does nothing for %s: use --brightness", file)
