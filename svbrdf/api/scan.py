"""`svbrdf scan`"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from svbrdf.api.batches import Finishing, export_formats, folder_names, run_batch
from svbrdf.capture.align.setups import Setup
from svbrdf.capture.coverage import GLOSS_SEEN, Coverage, find_coverage
from svbrdf.capture.keeping import KEPT_FILES, kept_capture
from svbrdf.capture.request import Arrangement, Request
from svbrdf.capture.shots import Shots
from svbrdf.capture.steps import arrange
from svbrdf.color import Encoding
from svbrdf.edits import Edits
from svbrdf.errors import UserError, as_user_errors
from svbrdf.export.targets import ExportResult
from svbrdf.io.files import unique_names
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photo_sets import find_photo_set, set_name, split_sets
from svbrdf.material import fit_size
from svbrdf.material.resampling import resize
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.measuring import Measurement, measure
from svbrdf.refinement.starts import locate_flashes
from svbrdf.report.coverage import COVERAGE_FILE, coverage_picture
from svbrdf.report.preview import TILE

logger = logging.getLogger(__name__)

_WORSE, _NOISE = 1.1, 0.003
"""By how much a fit's error must exceed that of flat maps. On a flat, matte surface the two are alike."""


@dataclass(frozen=True)
class Trust:
    """How far to trust a scan. Errors are RMSE as sRGB, and None where no photo could be spared."""

    error: float | None
    """On photos that were left out of a trial fit."""
    error_before: float | None
    """The same for the network alone, or under lamps for flat maps."""
    highlight_share: float
    """Of the surface."""
    doubts: list[str]
    advice: str | None
    """Where to shoot next."""
    failure: str | None = None
    """Why the maps are not to be used."""


@dataclass(frozen=True)
class Scanned:
    folder: Path
    setup: Setup
    used: list[str]
    left_out: dict[str, str]
    """By name, why a photo was not fitted."""
    trust: Trust
    exports: list[ExportResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One message for each file that could not be read, and for each material that failed."""
    more: list["Scanned"] = field(default_factory=list)
    """The further materials, of several folders."""


@as_user_errors()
def scan(
    photos: Paths,
    out: str | Path,
    *,
    setup: Setup | Literal["auto"] = "auto",
    light_from: float | Sequence[float] | None = None,
    name: str | None = None,
    corners: Sequence[float] | None = None,
    square: bool = False,
    size: int | None = None,
    tileable: bool = False,
    export: str | Iterable[str] | None = None,
    fov: float | None = None,
    photo_encoding: Encoding | None = None,
    model: str | Path | Predictor | None = None,
    device: str = "auto",
    overwrite: bool = False,
    **edits: Any,
) -> Scanned:
    """Measure a material from photos, a folder of them, a video or an `.lp` file, and write it into `out/NAME`.

    Several folders are several materials: the result is the first one's, and holds the others.
    Each argument is the option of docs/capture.md, and `edits` are those of docs/edit.md.
    """
    finishing = Finishing(
        size=size,
        square=square,
        tileable=tileable,
        edits=Edits(**edits),
        formats=export_formats(export),
        overwrite=overwrite,
    )
    request = Request(
        setup=None if setup == "auto" else setup,
        light_from=[light_from] if isinstance(light_from, int | float) else list(light_from or ()),
        corners=corners,
        square=square,
        size=size,
        fov=fov,
        photo_encoding=photo_encoding,
    )
    sets = split_sets(as_paths(photos), finishing.mask_files)
    folders = [as_paths(out)[0] / each for each in folder_names(unique_names(map(set_name, sets)), name)]
    predictor = model if isinstance(model, Predictor) else Predictor.load(model, device)
    results = []

    def make(paths: list[Path], folder: Path) -> list[ExportResult]:
        results.append(_scan_one(paths, folder, request, finishing, predictor))
        return results[-1].exports

    *_, problems = run_batch(sets, folders, make, "material", alone=len(sets) == 1)
    if not results:
        raise UserError("\n  ".join(["none of the materials could be scanned", *problems]))
    problems = [*(problem for result in results for problem in result.problems), *problems]
    return replace(results[0], problems=problems, more=results[1:])


def _scan_one(paths: list[Path], folder: Path, request: Request, finishing: Finishing, predictor: Predictor) -> Scanned:
    given = find_photo_set(paths, finishing.mask_files)
    inputs = [*given.files, *filter(None, [given.description])]
    extras = COVERAGE_FILE, *KEPT_FILES
    output = finishing.output(folder, command="scan", subject=paths[0], inputs=inputs, extra_files=extras)

    arranged = arrange(given, request)
    apart = {f"{each.name}/": "a subfolder may show another surface; scan it apart" for each in given.subfolders}
    arranged = replace(arranged, left_out=arranged.left_out | apart)
    for photo, why in arranged.left_out.items():
        logger.warning("left out %s: %s", photo, why)
    if arranged.lights_from is None:
        places = locate_flashes(predictor, arranged.shots.photos)
        arranged = replace(arranged, shots=replace(arranged.shots, lights=places, cameras=places))
    measured = measure(
        arranged.shots,
        predictor,
        measured=arranged.measured,
        hand_held=arranged.hand_held,
    )
    coverage = find_coverage(replace(arranged.shots, lights=measured.fit.lights))
    trust = _trust(arranged, measured, coverage)

    problems = arranged.unreadable + ([f"{folder}: {trust.failure}"] if trust.failure else [])
    result = Scanned(folder, arranged.verdict.setup, arranged.names, arranged.left_out, trust, [], problems)
    lamp = arranged.shots.lamp
    model = (predictor.for_lamps if lamp else predictor).name
    source = _describe(arranged, measured, trust) | {"model": model, "input": paths[0].name}
    pictures = {COVERAGE_FILE: coverage_picture(coverage, measured.material)} | kept_capture(
        _placed(arranged, measured)
    )
    thumbnail = resize(arranged.shots.photos[0].float().nan_to_num(), fit_size(arranged.framing.size, TILE))
    framing, width, material = arranged.framing, arranged.width_metres, measured.material
    del arranged, measured  # Finishing needs the photos' memory.
    finished = finishing.finish(
        material, framing.width_share, width_metres=width, measured_form=lamp, frame_mask=framing.apply_to_mask
    )
    return replace(result, exports=finishing.write(output, finished, thumbnail, source, extra_files=pictures))


def _placed(arranged: Arrangement, measured: Measurement) -> Shots:
    """With the lights and the cameras where the fit put them. A phone's lens goes with its flash."""
    shots, lights = arranged.shots, measured.fit.lights
    cameras = measured.fit.camera.scene().camera.cpu() if shots.lamp else shots.cameras + lights - shots.lights
    return replace(shots, lights=lights, cameras=cameras)


def _trust(arranged: Arrangement, measured: Measurement, coverage: Coverage) -> Trust:
    trial, doubts = measured.trial, list(arranged.doubts)
    if coverage.share < GLOSS_SEEN:
        cause = "lamps stood near the camera" if arranged.shots.lamp else "places have been under the highlight"
        doubts.append(f"The gloss is a guess: too few {cause}.")
    if measured.kept < 0.5:
        doubts.append("The fit predicted other photos poorly, so the maps are mostly the network's guess.")
    failure = arranged.failure
    if trial is None:
        return Trust(None, None, coverage.share, doubts, None if failure else coverage.advice, failure)
    if not failure and trial.error > _WORSE * trial.flat_error + _NOISE:
        failure = (
            f"the fit predicts photos that it did not see worse than flat maps do ({trial.error:.3f} against"
            f" {trial.flat_error:.3f}): check that all show one surface, with only the light changed"
        )
    before = trial.flat_error if arranged.shots.lamp else trial.start_error
    return Trust(trial.error, before, coverage.share, doubts, None if failure else coverage.advice, failure)


def _describe(arranged: Arrangement, measured: Measurement, trust: Trust) -> dict[str, Any]:
    """For the "source" of material.json."""
    return {
        "command": "scan",
        "setup": arranged.verdict.setup,
        "photos": arranged.names,
        "left_out": arranged.left_out,
        "corners": arranged.framing.corners,
        "lights": [[round(value, 3) for value in light] for light in measured.fit.lights.tolist()],
        "lights_from": arranged.lights_from or "the network",
        "fit_kept": measured.kept,
        "held_out_rmse": trust.error,
        "highlight_share": round(trust.highlight_share, 3),
    } | ({"failure": trust.failure} if trust.failure else {})
