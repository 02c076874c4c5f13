"""`svbrdf refine`"""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from svbrdf.api.batches import Finishing, export_formats, folder_names
from svbrdf.capture.align.setups import warn_unless_aligned_flash
from svbrdf.capture.shots import Shots, load_shots
from svbrdf.devices import check_memory
from svbrdf.edits import Edits
from svbrdf.errors import UserError, as_user_errors
from svbrdf.export.targets import ExportResult
from svbrdf.io.capture_search import CAPTURE_FILE, is_lamp_file
from svbrdf.io.captures import Capture, read_capture
from svbrdf.io.images.headers import IMAGE_SUFFIXES
from svbrdf.io.materials.folders import DOCUMENT
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photo_sets import photos_in_order
from svbrdf.io.photos import is_video, photo_size
from svbrdf.material import Material, fit_size
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.camera_fit import held_out_errors
from svbrdf.refinement.fitting import STEPS
from svbrdf.refinement.measuring import measure
from svbrdf.refinement.starts import locate_flashes
from svbrdf.report.results import result_files

logger = logging.getLogger(__name__)

MAX_STEPS = 1_000_000


@dataclass(frozen=True)
class Errors:
    """RMSE between photos and renders, as clipped sRGB, before and after refinement."""

    network: float
    refined: float


@dataclass(frozen=True)
class Refined:
    material: Material
    folder: Path
    intensity: tuple[float, ...]
    """RGB, as the capture gave it or as fitted."""
    fitted: Errors
    held_out: Errors | None
    lights: list[tuple[float, ...]] = field(default_factory=list)
    """One for each photo, as the capture gave them or as estimated."""
    kept: float = 1.0
    """The share of the fit's change to the network's maps that `material` has."""
    exports: list[ExportResult] = field(default_factory=list)


@as_user_errors()
def refine(
    capture: Paths,
    out: str | Path,
    *,
    model: str | Path | None = None,
    hold_out: Sequence[int] = (),
    size: int | None = None,
    steps: int = STEPS,
    keep: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
    name: str | None = None,
    square: bool = False,
    tileable: bool = False,
    export: str | Iterable[str] | None = None,
    **edits: Any,
) -> Refined:
    """Predict a material from a capture, fit it to the photos, and write it into `out`.

    `capture` is a capture file or its folder; or aligned photos, or a folder of them, whose positions are then
    estimated. `hold_out` lists photos, counted from 0, that serve only to measure the error. `size` sets the maps'
    longer side. `keep` is the share of the fit's change to keep; by default, cross-validation chooses it.
    `overwrite` replaces files that are not an earlier result of the same capture. With `name`, the material goes
    into `out/name`. The other arguments finish it as in docs/edit.md; the result's `material` is the fit before that.
    """
    paths, out = as_paths(capture), Path(out)
    if not 1 <= steps <= MAX_STEPS:
        raise UserError(f"--steps must be from 1 to {MAX_STEPS}, not {steps}")
    if keep is not None and not 0 <= keep <= 1:
        raise UserError(f"--keep must be from 0 to 1, not {keep}")
    out = out if name is None else out / folder_names([name], name)[0]
    finishing = Finishing(
        size=size,
        square=square,
        tileable=tileable,
        edits=Edits(**edits),
        formats=export_formats(export),
        overwrite=overwrite,
    )
    calibration, path = _read(paths, out, finishing.mask_files), paths[0]
    held, used = _split(len(calibration.files), hold_out, path)
    subject = path / CAPTURE_FILE if (path / CAPTURE_FILE).exists() else min(paths)
    output = finishing.output(out, command="refine", subject=subject, inputs=calibration.files)
    shape = photo_size(calibration.files[0])
    longer = max(shape) if size is None else math.ceil(size * max(shape) / min(shape)) if square else size
    rows, columns = fit_size(shape, longer)
    # Half-precision photos, and the ten channels of the material before and after.
    check_memory(rows * columns * (6 * len(calibration.files) + 80), f"refining at {columns} × {rows}")
    predictor = Predictor.load(model, device)
    predictor.check_count(len(used))

    everything = load_shots(calibration, longer, order=[*used, *held])
    warn_unless_aligned_flash(
        everything.photos[: len(used)], calibration.files, predictor.tell_light, calibration.placed
    )
    if not calibration.placed:
        everything = _located(everything, predictor, len(used))
    shots, unseen = everything[: len(used)], everything[len(used) :]
    if len(used) < 3:
        logger.warning("fewer than 3 photos say little about gloss and slope; the result may relight badly")
    given = None if calibration.intensity is None else [float(value) for value in calibration.intensity]
    result = measure(shots, predictor, intensity=given, steps=steps, keep=keep, measured=calibration.placed)

    lights = calibration.lights.clone()
    if not calibration.placed:
        shots = Shots(shots.photos, result.fit.lights, result.fit.lights)
        lights[used], lights[held] = shots.lights, unseen.lights
    sets = [shots, unseen] if held else [shots]
    errors = list(map(Errors, *(held_out_errors(maps, shots, sets) for maps in (result.start, result.material))))
    intensity, places = tuple(result.fit.intensity.tolist()), [tuple(light) for light in lights.tolist()]
    source = {
        "command": "refine",
        "model": predictor.name,
        "capture": path.name,
        "held_out": held,
        "steps": steps,
        "kept": result.kept,
        "intensity": list(intensity),
    }
    if not calibration.placed:
        source["estimated_lights"] = [[round(value, 3) for value in place] for place in places]
    frontal = shots.photos[(shots.lights[:, 2] / shots.lights.norm(dim=1)).argmax()].float()
    exports = finishing.write(output, finishing.finish(result.material), frontal, source)
    return Refined(
        result.material, out, intensity, errors[0], errors[1] if held else None, places, result.kept, exports
    )


def _read(paths: list[Path], out: Path, masks: list[Path]) -> Capture:
    if not paths:
        raise UserError("give a capture file, or aligned photos")
    for path in paths:
        if is_video(path) or is_lamp_file(path):
            raise UserError(f"{path} is no set of aligned flash photos: give it to `svbrdf scan`")
    described = [
        p for p in paths if (p / CAPTURE_FILE).exists() or (p.suffix.lower() not in IMAGE_SUFFIXES and not p.is_dir())
    ]
    if described and len(paths) > 1:
        raise UserError(f"{described[0]} is no photo: give one capture, or only photos")
    if described:
        return read_capture(described[0], need_positions=False)
    # An earlier result in the photos' folder is no photo.
    written = {file.resolve() for file in result_files(out)} if (out / DOCUMENT).exists() else set()
    return Capture.unplaced([file for file in photos_in_order(paths, masks) if file.resolve() not in written])


def _located(shots: Shots, predictor: Predictor, used: int) -> Shots:
    """With the network's estimate of each flash. The other photos have no say in the places of the first `used`."""
    places = locate_flashes(predictor, shots.photos)
    places[:used] = locate_flashes(predictor, shots.photos[:used])
    places[:, 2] = places[0, 2].item()
    logger.warning(
        "no positions are given, so the flash's distance is a guess (%.1f half-widths of the surface);"
        " an error in it scales the roughness and the slopes",
        places[0, 2],
    )
    return replace(shots, lights=places, cameras=places)


def _split(count: int, hold_out: Sequence[int], path: Path) -> tuple[list[int], list[int]]:
    """The indices held out, and the others."""
    for index in hold_out:
        if not 0 <= index < count:
            raise UserError(f"--hold-out {index}: the photos of {path} are numbered 0 to {count - 1}")
    held = sorted(set(hold_out))
    if len(held) == count:
        raise UserError(f"--hold-out leaves none of the photos of {path} to fit; hold out fewer")
    return held, [index for index in range(count) if index not in held]
