"""`svbrdf scan`"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, cast

from torch import Tensor
from torch.nn.functional import normalize

from svbrdf.api.batches import Finishing, folder_names, run_batch
from svbrdf.capture.align.setups import Setup
from svbrdf.capture.coverage import GLOSS_SEEN, Coverage, find_coverage
from svbrdf.capture.frame.framing import Framing
from svbrdf.capture.keeping import KEPT_FILES, kept_capture
from svbrdf.capture.lights.backlight import cut_out
from svbrdf.capture.lights.ball import ball_mask
from svbrdf.capture.request import Arrangement, Request
from svbrdf.capture.steps import arrange
from svbrdf.errors import UserError, as_user_errors
from svbrdf.export.targets import ExportResult
from svbrdf.io.capture_search import SCAN_LAMPS
from svbrdf.io.files import unique_names
from svbrdf.io.lamp_positions import lamp_text
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photo_sets import PhotoFiles, find_photo_set, set_name, split_sets
from svbrdf.io.roles import Role
from svbrdf.material import Material, fit_size
from svbrdf.material.healing import heal
from svbrdf.material.resampling import resize
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.measuring import Measurement, measure
from svbrdf.refinement.starts import with_located_flashes
from svbrdf.report.coverage import COVERAGE_FILE, coverage_picture
from svbrdf.report.preview import TILE

logger = logging.getLogger(__name__)

_WORSE, _NOISE = 1.1, 0.003
"""By how much a fit's error must exceed that of flat maps. On a flat, matte surface the two are alike."""


@dataclass(frozen=True)
class FitReport:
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
    trust: FitReport
    exports: list[ExportResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One message for each file that could not be read, and for each material that failed."""
    more: list["Scanned"] = field(default_factory=list)
    """The further materials, of several folders."""
    roles: dict[str, Role] = field(default_factory=dict)
    """Of every photo, by name."""
    balls: list[tuple[float, float, float]] = field(default_factory=list)
    """Each mirror ball in the frame, as `--ball` takes it."""
    lights_from: str = ""
    """What told the lights' places."""
    lamps: Path | None = None
    """The `.lp` file of a lamp scan."""


@dataclass(frozen=True)
class Unfinished:
    """A scan in memory, before any edit."""

    result: Scanned
    material: Material
    framing: Framing
    facts: dict[str, Any]
    """For `Finishing.finish`."""
    thumbnail: Tensor
    source: dict[str, Any]
    """For material.json."""
    files: dict[str, bytes]
    """Those that lie beside the maps."""


@as_user_errors()
def scan(
    photos: Paths,
    out: str | Path,
    *,
    name: str | None = None,
    model: str | Path | Predictor | None = None,
    device: str = "auto",
    **options: Any,
) -> Scanned:
    """Measure a material from photos, a folder of them, a video or an `.lp` file, and write it into `out/NAME`.

    Several folders are several materials: the result is the first one's, and holds the others.
    The `options` are those of docs/capture.md, such as `light_from=90`, and of docs/edit.md.
    """
    request, finishing = read_options(**options)
    sets = split_sets(as_paths(photos), finishing.mask_files, request.role)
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


def read_options(
    setup: Setup | Literal["auto"] = "auto",
    role: str | Iterable[str] | None = None,
    backlit: str | None = None,
    crossed: str | None = None,
    light_from: float | Sequence[float] | None = None,
    lamps: str | Path | None = None,
    ball: Sequence[float] | str | Path | None = None,
    **options: Any,
) -> tuple[Request, Finishing]:
    plain = {key: options.pop(key, None) for key in ("lamp_elevation", "grey", "corners", "fov", "photo_encoding")}
    finishing = Finishing.of(**options)
    pairs = [f"{backlit}=backlit"] * bool(backlit) + [f"{crossed}=crossed"] * bool(crossed)
    pairs += [role] if isinstance(role, str) else role or ()
    return Request(
        setup=None if setup == "auto" else setup,
        role={pattern: cast(Role, told) for pattern, _, told in (pair.rpartition("=") for pair in pairs)},
        light_from=[light_from] if isinstance(light_from, int | float) else list(light_from or ()),
        lamps=None if lamps is None else as_paths(lamps)[0],
        ball=as_paths(ball)[0] if isinstance(ball, str | Path) else ball,
        square=finishing.square,
        size=finishing.size,
        **plain,
    ), finishing


def _scan_one(paths: list[Path], folder: Path, request: Request, finishing: Finishing, predictor: Predictor) -> Scanned:
    given = find_photo_set(paths, finishing.mask_files, request.role)
    if isinstance(request.ball, Path):
        given = given.with_ball(request.ball)
    inputs = [*given.files, *filter(None, [given.description, request.lamps])]
    extras = COVERAGE_FILE, SCAN_LAMPS, *KEPT_FILES
    output = finishing.output(folder, command="scan", subject=paths[0], inputs=inputs, extra_files=extras)
    made = scan_in_memory(given, request, predictor, folder)
    finished = finishing.finish(
        made.material, made.framing.width_share, frame_mask=made.framing.apply_to_mask, **made.facts
    )
    source = made.source | {"input": paths[0].name}
    exports = finishing.write(output, finished, made.thumbnail, source, extra_files=made.files)
    return replace(made.result, exports=exports)


def scan_in_memory(given: PhotoFiles, request: Request, predictor: Predictor, folder: Path) -> Unfinished:
    """Nothing is written. The result names `folder` as its place."""
    arranged = arrange(given, request)
    for photo, why in arranged.series.left_out.items():
        logger.warning("left out %s: %s", photo, why)
    shots = arranged.shots if arranged.lights_from else with_located_flashes(predictor, arranged.shots)
    measured = measure(shots, predictor)
    shots = measured.fit.placed(measured.shots)
    coverage = find_coverage(shots)
    result = _result(folder, arranged, _report(arranged, measured, coverage))
    model = (predictor.for_lamps if shots.lamp else predictor).name
    source = _describe(result, arranged, measured) | {"model": model}
    material, framing = _completed(measured, arranged), arranged.framing
    files = {COVERAGE_FILE: coverage_picture(coverage, material)} | kept_capture(shots)
    if shots.lamp:
        towards = framing.turned(normalize(shots.lights), back=True)
        files[SCAN_LAMPS] = lamp_text(result.used, towards).encode(errors="replace")
    thumbnail = resize(shots.photos[0], fit_size(shots.size, TILE)).float().nan_to_num()
    facts = {"width_metres": arranged.width_metres, "measured_form": shots.lamp}
    return Unfinished(result, material, framing, facts, thumbnail, source, files)


def _completed(measured: Measurement, arranged: Arrangement) -> Material:
    """With the calibrated brightness, without the mirror balls, and cut out."""
    material, rig = measured.material, measured.fit.rig
    if arranged.calibration is not None:
        rig, device = rig if arranged.setup == "lamp" else rig.only([0]), rig.lights.device
        material = arranged.calibration.brightened(
            material, arranged.framing, lambda maps, points: rig.photograph(maps.to(device), points.to(device))
        )
    balls = ball_mask(arranged.balls, arranged.framing)
    material = material if arranged.opacity is None else cut_out(material, arranged.opacity * (1 - balls))
    return heal(material, balls) if arranged.balls else material


def _result(folder: Path, arranged: Arrangement, trust: FitReport) -> Scanned:
    series, lamp = arranged.series, arranged.shots.lamp
    ordinary: Role = "lamp" if lamp else "flash"
    return Scanned(
        folder,
        arranged.setup,
        [view.name for view in series.lit],
        series.left_out,
        trust,
        problems=[*series.unreadable.values()] + ([f"{folder}: {trust.failure}"] if trust.failure else []),
        roles={view.name: ordinary if view in series.lit else series.roles[view] for view in series.views},
        balls=[(ball.x, ball.y, ball.radius) for ball in arranged.balls],
        lights_from=arranged.lights_from or "the network",
        lamps=folder / SCAN_LAMPS if lamp else None,
    )


def _report(arranged: Arrangement, measured: Measurement, coverage: Coverage) -> FitReport:
    trial, doubts = measured.trial, list(arranged.doubts)
    if coverage.share < GLOSS_SEEN:
        cause = "lamps stood near the camera" if arranged.shots.lamp else "places have been under the highlight"
        doubts.append(f"The gloss is a guess: too few {cause}.")
    if measured.kept < 0.5:
        doubts.append("The fit predicted other photos poorly, so the maps are mostly the network's guess.")
    failure, advice = arranged.failure, None if arranged.setup == "flatbed" else coverage.advice
    if trial is None:
        return FitReport(None, None, coverage.share, doubts, None if failure else advice, failure)
    if not failure and trial.error > _WORSE * trial.flat_error + _NOISE:
        failure = (
            f"the fit predicts photos that it did not see worse than flat maps do ({trial.error:.3f} against"
            f" {trial.flat_error:.3f}): check that all show one surface, with only the light changed"
        )
    before = trial.flat_error if arranged.shots.lamp else trial.start_error
    return FitReport(trial.error, before, coverage.share, doubts, None if failure else advice, failure)


def _describe(result: Scanned, arranged: Arrangement, measured: Measurement) -> dict[str, Any]:
    """For the "source" of material.json."""
    return {
        "command": "scan",
        "photos": result.used,
        **{key: getattr(result, key) for key in ("setup", "roles", "left_out", "balls", "lights_from")},
        "corners": arranged.framing.corners,
        "lights": [[round(value, 3) for value in light] for light in measured.fit.lights.tolist()],
        "fit_kept": measured.kept,
        "held_out_rmse": result.trust.error,
        "highlight_share": round(result.trust.highlight_share, 3),
    } | ({"failure": result.trust.failure} if result.trust.failure else {})
