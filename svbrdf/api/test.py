"""`svbrdf test`: the errors of methods on materials whose maps are known, or on real captures, with a report."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from svbrdf import __version__
from svbrdf.api.predict import PredictOptions, predict_material
from svbrdf.api.test_files import FILES, INDEX, write_summary, write_trial
from svbrdf.capture.read.looks import FEWEST_LAMPS
from svbrdf.errors import Option, UserError, leaving_out, some_of
from svbrdf.evaluation.comparison import Comparison
from svbrdf.evaluation.images import ImageFigures
from svbrdf.evaluation.methods import PACKAGED, Fitted, LeastSquares, Method, Model, Runs, load_models, named_runs
from svbrdf.evaluation.predictions import Predictions
from svbrdf.evaluation.settings import Settings
from svbrdf.evaluation.subjects import find_subjects
from svbrdf.io.outputs import Inputs, Output
from svbrdf.io.paths import Paths
from svbrdf.material import Material
from svbrdf.prediction.predictor import Predictor
from svbrdf.progress import only_errors, progress_bar
from svbrdf.report.evaluation import FOLDERS
from svbrdf.report.figures import LABELS, cautions
from svbrdf.report.paper_figure import material_grid

logger = logging.getLogger(__name__)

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
    model: Runs[str | Path | Predictor | None] = None,
    predictions: Runs[str | Path] | None = None,
    metrics: str | Sequence[str] = (),
    figure: str | Sequence[str] = (),
    lpips: bool = False,
    save_strips: str | Path | None = None,
    save_photos: str | Path | None = None,
    overwrite: bool = False,
    device: str = "auto",
    **options: Any,
) -> Outcome:
    """Score each method on each material of `data` from each number of `photos`, and write the results to `out`.

    `data` holds folders, strips, or the text "procedural[:COUNT]"; or else real captures or lamp sets. One that cannot
    be read is logged and listed in the outcome, and the rest go on. `model` is a path or a `Predictor`, a list of them,
    which may be empty, or a dict of them by name. `predictions` holds other methods' folders of maps, by name;
    "DIR:linear,alpha" says how they are stored. A list under one name holds runs of one method, whose figures are
    pooled. The `options`, such as `photos=[1, 5]`, are the command's others: see docs/testing.md.

    The results appear when the test ends, so one that fails leaves the last ones whole.
    """
    settings = Settings.of([data] if isinstance(data, str | Path) else list(data), **options)
    metrics, figure = _words(metrics), _words(figure)
    for key in metrics:
        Option("metrics", key).check_choice(LABELS)
    if settings.captures and save_strips is not None:
        raise UserError("--save-strips is for materials, and --data holds real captures: use --save-photos")
    problems: list[str] = []
    if not (subjects := find_subjects(settings, problems)):
        raise _nothing_tested(settings, problems)
    names = [subject.name for subject in subjects]
    if unknown := [name for name in figure if name not in names]:
        raise UserError(f"--figure {unknown[0]}: no {settings.noun} has that name; there are {some_of(names, 8)}")
    methods = [each for name, loaded in load_models(model, device) for each in _methods_of(name, loaded, settings)]
    methods += [Predictions(name, folder, names, settings) for name, folder in named_runs(predictions or ())]
    if not methods:
        raise UserError("there is nothing to test: give a --model or --predictions")
    if settings.lamp_sets and (enough := [count for count in settings.photos if count >= FEWEST_LAMPS]):
        methods.append(LeastSquares("robust least squares", enough))
    if lacking := [count for count in settings.photos if not any(count in method.counts for method in methods)]:
        raise UserError(f"--photos {lacking[0]}: no method has maps from that number, or each takes one photo")
    comparison = Comparison(methods, settings, ImageFigures(lpips, device))
    inputs = Inputs([file for some in (subjects, methods) for each in some for file in each.files])

    with ExitStack() as stack:

        def staged(option: str, folder: str | Path, files: Sequence[str], subfolders: Sequence[str] = ()) -> Path:
            _keep_out_of_data(settings, option, Path(folder))
            rule: dict[str, Any] = {"subject": settings.data, "inputs": inputs, "overwrite": overwrite}
            output = Output(folder, files, subfolders=subfolders, command="test", option=option, **rule)
            return stack.enter_context(output.writing())

        stage = staged("--out", out, FILES, FOLDERS)
        strips = None if save_strips is None else staged("--save-strips", save_strips, [f"{n}.png" for n in names])
        photos = None if save_photos is None else staged("--save-photos", save_photos, [], names)
        grids = {}
        for subject in progress_bar(subjects, desc="Testing", unit=settings.noun):
            trial = None
            with leaving_out(problems, subject.name):
                trial = comparison.add(subject)
            if trial:
                write_trial(stage, trial, strips, photos)
            if trial and trial.name in figure:
                grids[trial.name] = material_grid(trial)
        if not comparison.materials:
            raise _nothing_tested(settings, problems)
        results = {
            "version": METRICS_VERSION,
            "software": {"svbrdf": __version__, "torch": str(torch.__version__)},
            "settings": settings.record() | {"metrics": metrics, "figure": figure},
            **comparison.figures(),
            "problems": problems,
        }
        for caution in cautions(results):
            logger.warning("%s", caution)
        write_summary(stage, results, [grids[name] for name in figure if name in grids])
    return Outcome(Path(out) / INDEX, results, problems)


def _methods_of(name: str, predictor: Predictor, settings: Settings) -> Iterator[Method]:
    """The model, then the model told the light's direction or with a fit, as asked."""
    counts, told_lamps = settings.photos, settings.scene is not None and settings.scene.name == "lamps"
    if predictor.network.config.pooling == "none" and not settings.lamp_sets:
        predictor.check_count(counts[0])
        counts = counts[:1]
    under_lamps = (settings.lamp_sets and counts[0] >= FEWEST_LAMPS) or (told_lamps and predictor.name == PACKAGED)
    predict = partial(_predict, predictor, intensity=settings.intensity)
    yield Model(name, counts, predictor, predict, settings.direction == "told", under_lamps)
    if settings.direction == "both":
        yield Model(f"{name}, direction told", counts, predictor, predict, True, under_lamps)
    if settings.fit and counts[-1] > 1:
        yield Fitted(f"{name}, fitted", [count for count in counts if count > 1], predictor, predict)


def _predict(predictor: Predictor, photos: Tensor, **options: Any) -> tuple[Material, str]:
    """Exactly what `predict` gives, without its remarks on each photo."""
    with only_errors():
        result = predict_material(predictor, photos, PredictOptions(**options))
    return result.finished.material, result.source["light"]


def _words(given: str | Sequence[str]) -> list[str]:
    """From a list, or a text with commas."""
    return list(dict.fromkeys(word.strip() for word in (given.split(",") if isinstance(given, str) else given) if word))


def _nothing_tested(settings: Settings, problems: list[str]) -> UserError:
    why = f": {problems[0]}" if problems else "; see `svbrdf inspect`"
    return UserError(f"no {settings.noun} in {', '.join(map(str, settings.data))} could be tested{why}")


def _keep_out_of_data(settings: Settings, option: str, folder: Path) -> None:
    for entry in map(Path, settings.data):
        if entry.is_dir() and folder.resolve().is_relative_to(entry.resolve()):
            raise UserError(
                f"{option} {folder} lies in --data {entry}, where the results would be taken for data next"
                f" time; choose another {option}"
            )
