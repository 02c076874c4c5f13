"""`svbrdf test`: a model's error on materials whose maps are known, or on real captures, with a report."""

import json
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from tqdm import tqdm

from svbrdf.api.test_captures import score_captures
from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.evaluation.materials import Evaluation, Scores, evaluate, summarise
from svbrdf.evaluation.subjects import Feed, Subject, find_subjects
from svbrdf.io.atomic import prepare_folder, protect_inputs, write_text
from svbrdf.io.capture_search import split_captures
from svbrdf.io.materials import NormalConvention, material_files, write_material
from svbrdf.io.materials.strips import write_strip
from svbrdf.io.paths import Paths
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import standard
from svbrdf.report import captures as capture_report
from svbrdf.report import evaluation as report

logger = logging.getLogger(__name__)

METRICS_FILE = "metrics.json"
METRICS_VERSION = 1


@dataclass(frozen=True)
class Outcome:
    report: Path
    metrics: dict[str, Any]
    """The content of metrics.json."""
    problems: list[str]
    """One message for each input that was left out."""


def test(
    data: Paths,
    out: str | Path,
    *,
    model: str | Path | Predictor | None = None,
    photos: int | Sequence[int] = 1,
    feed: Feed = "auto",
    intensity: float | None = None,
    save_strips: str | Path | None = None,
    photo_encoding: Encoding | None = None,
    normal_convention: NormalConvention = "auto",
    device: str = "auto",
) -> Outcome:
    """Score `model` on each material of `data` from each number of `photos`, and write the results to `out`.

    `data` holds folders, strips, or the text "procedural[:COUNT]"; or else real captures. One that cannot be read is
    logged and listed in the outcome, and the rest go on. See docs/testing.md.
    """
    entries = [data] if isinstance(data, str | Path) else list(data)
    counts = sorted({photos} if isinstance(photos, int) else set(photos))
    out, strips = Path(out), None if save_strips is None else Path(save_strips)
    _check_settings(counts, feed, intensity)
    _keep_out_of_data(entries, "--out", out)
    if strips is not None:
        _keep_out_of_data(entries, "--save-strips", strips)
    settings = {
        "data": [str(entry) for entry in entries],
        "photos": counts,
        "feed": feed,
        "intensity": intensity,
        "photo_encoding": photo_encoding,
        "normal_convention": normal_convention,
    }
    captures, others = split_captures(entries)
    if captures:
        _check_for_captures(others, settings, strips)
        predictor = _predictor(model, device, counts)
        figures = score_captures(captures, predictor, counts, out, [out / METRICS_FILE, out / report.INDEX])
        metrics = _write_metrics(out, predictor, settings, figures)
        return Outcome(capture_report.write_index(out, metrics), metrics, figures["problems"])

    subjects, problems = find_subjects(
        entries,
        photos=counts[-1],
        feed=feed,
        photo_encoding=photo_encoding,
        normal_convention=normal_convention,
    )
    for problem in problems:
        logger.warning("left out %s", problem)
    nothing = f"no material in {', '.join(map(str, entries))} could be tested; see `svbrdf inspect`"
    if not subjects:
        raise UserError(nothing)
    predictor = _predictor(model, device, counts)
    _prepare_outputs(subjects, counts, out, strips)

    # Only figures are kept from one material to the next, so memory does not grow with the test set.
    scores: dict[int, dict[str, Scores]] = {count: {} for count in counts}
    baseline: dict[str, Scores] = {}
    materials: dict[str, dict[str, Any]] = {}
    for subject in tqdm(subjects, desc="Testing", unit="material"):
        try:
            evaluation = evaluate(predictor, subject.load(), counts, intensity)
        except UserError as error:
            problems.append(f"{subject.name}: {error}")
            logger.warning("left out %s", problems[-1])
            continue
        _write_results(subject.name, evaluation, predictor.name, out, strips)
        for count, estimate in evaluation.predictions.items():
            scores[count][subject.name] = estimate.scores
        baseline[subject.name] = evaluation.baseline.scores
        materials[subject.name] = {
            "feed": evaluation.case.feed,
            "size": list(evaluation.case.truth.size),
            "files": [str(file) for file in subject.files],
        }
    if not materials:
        raise UserError(nothing)
    if intensity not in (None, standard.INTENSITY) and any(m["feed"] == "render" for m in materials.values()):
        logger.warning("--intensity is %g, but rendered photos have %g", intensity, standard.INTENSITY)

    figures = {
        "photos": {str(count): summarise(scores[count]) for count in counts},
        "baseline": summarise(baseline),
        "materials": materials,
        "problems": problems,
    }
    metrics = _write_metrics(out, predictor, settings, figures)
    return Outcome(report.write_index(out, metrics), metrics, problems)


def _predictor(model: str | Path | Predictor | None, device: str, counts: Sequence[int]) -> Predictor:
    predictor = Predictor.load(model, device) if isinstance(model, str | Path | None) else model
    predictor.check_count(counts[-1])
    return predictor


def _write_metrics(
    out: Path, predictor: Predictor, settings: dict[str, Any], figures: dict[str, Any]
) -> dict[str, Any]:
    model = {"name": predictor.name, "parameters": predictor.parameter_count}
    metrics = {"version": METRICS_VERSION, "model": model, "settings": settings, **figures}
    write_text(out / METRICS_FILE, json.dumps(metrics, indent=2, ensure_ascii=False) + "\n")
    return metrics


def _check_for_captures(others: Sequence[str | Path], settings: dict[str, Any], strips: Path | None) -> None:
    if others:
        raise UserError(
            f"--data {others[0]} holds no capture, and materials have other figures than captures: test them apart"
        )
    given = {
        "--feed render": settings["feed"] == "render",
        "--intensity": settings["intensity"] is not None,
        "--photo-encoding": settings["photo_encoding"] is not None,
        "--normal-convention": settings["normal_convention"] != "auto",
        "--save-strips": strips is not None,
    }
    if unusable := [option for option, used in given.items() if used]:
        raise UserError(f"{unusable[0]} is for materials, and --data holds real captures: leave it out")


def _check_settings(counts: Sequence[int], feed: str, intensity: float | None) -> None:
    if not counts or counts[0] < 1:
        raise UserError("--photos: give numbers of 1 or more, such as 1,3,5")
    if feed not in get_args(Feed):
        raise UserError(f"--feed {feed}: use auto, files or render")
    if intensity is not None and not (math.isfinite(intensity) and intensity > 0):
        raise UserError(f"--intensity {intensity:g}: give a number above 0")


def _keep_out_of_data(entries: Sequence[str | Path], option: str, folder: Path) -> None:
    for entry in entries:
        if Path(entry).is_dir() and folder.resolve().is_relative_to(Path(entry).resolve()):
            raise UserError(
                f"{option} {folder} lies in --data {entry}, where the results would be taken for data next"
                f" time; choose another {option}"
            )


def _prepare_outputs(subjects: Sequence[Subject], counts: Sequence[int], out: Path, strips: Path | None) -> None:
    outputs = [out / METRICS_FILE, out / report.INDEX]
    for subject in subjects:
        outputs += report.asset_files(out, subject.name, counts)
        for count in counts:
            outputs += material_files(report.prediction_folder(out, subject.name, count))
    inputs = [file for subject in subjects for file in subject.files]
    protect_inputs(outputs, inputs)
    if strips is not None:
        try:
            protect_inputs([strips / f"{subject.name}.png" for subject in subjects], inputs)
            prepare_folder(strips)
        except UserError as error:
            raise UserError(str(error).replace("another --out", "another --save-strips")) from error
    for folder in (out, out / report.PREDICTIONS, out / report.ASSETS):
        prepare_folder(folder)


def _write_results(name: str, evaluation: Evaluation, model: str, out: Path, strips: Path | None) -> None:
    for count, estimate in evaluation.predictions.items():
        source = {"command": "test", "model": model, "material": name, "photos": count}
        write_material(report.prediction_folder(out, name, count), estimate.material, source=source)
    report.write_assets(out, name, evaluation)
    if strips is not None:
        # Gamma 2.2 is what a reader assumes; at 16 bits the change of curve loses nothing of the photos.
        write_strip(strips / f"{name}.png", evaluation.case.truth, evaluation.case.photos, "gamma22", 16)
