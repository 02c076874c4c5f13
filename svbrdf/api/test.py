"""`svbrdf test`: the errors of methods on materials whose maps are known, or on real captures, with a report."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

import torch
from torch import Tensor

from svbrdf import __version__
from svbrdf.api.predict import PredictOptions, predict_material
from svbrdf.api.test_files import Destination
from svbrdf.capture.read.looks import FEWEST_LAMPS
from svbrdf.color import Encoding
from svbrdf.data.environments import relighting_scenes
from svbrdf.data.shoot import Shoot
from svbrdf.errors import Option, UserError
from svbrdf.evaluation.comparison import Comparison
from svbrdf.evaluation.images import ImageFigures
from svbrdf.evaluation.methods import (
    PACKAGED,
    Direction,
    Fitted,
    LeastSquares,
    Method,
    Model,
    Models,
    listed,
    load_models,
)
from svbrdf.evaluation.photography import Photography, scene_settings
from svbrdf.evaluation.predictions import Predictions
from svbrdf.evaluation.subjects import Feed, capture_subjects, find_subjects
from svbrdf.io.capture_search import is_lamp_file, split_captures
from svbrdf.io.materials import NormalConvention
from svbrdf.io.paths import Paths
from svbrdf.material import Material
from svbrdf.prediction.predictor import Light, Predictor
from svbrdf.progress import only_errors, progress_bar
from svbrdf.render import standard
from svbrdf.report.evaluation import INDEX
from svbrdf.report.figures import LABELS, cautions

logger = logging.getLogger(__name__)

METRICS_VERSION = 1
SIZES = 32, 4096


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
    model: Models = None,
    predictions: Mapping[str, str | Path | Sequence[str | Path]] | None = None,
    photos: int | Sequence[int] = 1,
    size: int | None = None,
    fit: bool = False,
    metrics: str | Sequence[str] = (),
    figure: str | Sequence[str] = (),
    feed: Feed = "auto",
    light: Light = "flash",
    direction: Direction = "unknown",
    scene: str | Callable[..., Shoot] | None = None,
    overrides: Sequence[str] | Mapping[str, Any] = (),
    seed: int | None = None,
    relight: str | Path | None = None,
    intensity: float | None = None,
    lpips: bool = False,
    save_strips: str | Path | None = None,
    save_photos: str | Path | None = None,
    photo_encoding: Encoding | None = None,
    normal_convention: NormalConvention = "auto",
    channel_order: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> Outcome:
    """Score each method on each material of `data` from each number of `photos`, and write the results to `out`.

    `data` holds folders, strips, or the text "procedural[:COUNT]"; or else real captures or lamp sets. One that cannot
    be read is logged and listed in the outcome, and the rest go on. `model` is a path or a `Predictor`, a list of them,
    which may be empty, or a dict of them by name. `predictions` holds other methods' folders of maps, by name;
    "DIR:linear,alpha" says how they are stored. A list under one name holds runs of one method, whose figures are
    pooled. See docs/testing.md.
    """
    entries = [data] if isinstance(data, str | Path) else list(data)
    counts = sorted({photos} if isinstance(photos, int) else set(photos))
    settings: dict[str, Any] = {
        "data": [str(entry) for entry in entries],
        "photos": counts,
        "size": (side := standard.SIZE if size is None else size),
        "fit": fit,
        "metrics": _words(metrics),
        "figure": _words(figure),
        "feed": feed,
        "intensity": intensity,
        "photo_encoding": photo_encoding,
        "normal_convention": normal_convention,
        "channel_order": channel_order,
        "light": light,
        "direction": direction,
        "scene": scene,
        "seed": seed,
        "relight": relight and str(relight),
    }
    captures, others = split_captures(entries, lamps=True)
    lamp_sets = list(filter(is_lamp_file, captures))
    _check_settings(settings, overrides, bool(lamp_sets))
    drawn = None if scene is None else scene_settings(scene, overrides)
    photography = Photography(daylight=light == "daylight", scene=drawn, seed=seed or 0)

    if lamp_sets and len(lamp_sets) < len(captures):
        raise UserError(f"--data holds captures and lamp sets, such as {lamp_sets[0]}: test them apart")
    if captures:
        _check_for_captures(others, settings, save_strips is not None, bool(predictions))
        subjects, problems = capture_subjects(captures, counts[-1], side)
    else:
        subjects, problems = find_subjects(
            entries,
            photos=counts[-1],
            side=side,
            feed=feed,
            photography=photography,
            photo_encoding=photo_encoding,
            normal_convention=normal_convention,
            channel_order=channel_order,
            environments=relighting_scenes(relight) if relight else (),
        )
    for problem in problems:
        logger.warning("left out %s", problem)
    noun = "capture" if captures else "material"

    def nothing_tested() -> UserError:
        why = f": {problems[0]}" if problems else "; see `svbrdf inspect`"
        return UserError(f"no {noun} in {', '.join(map(str, entries))} could be tested{why}")

    if not subjects:
        raise nothing_tested()
    names = [subject.name for subject in subjects]
    if unknown := [name for name in settings["figure"] if name not in names]:
        raise UserError(f"--figure {unknown[0]}: no {noun} has that name; some are {', '.join(names[:8])}")
    scanned, told = bool(lamp_sets) and counts[0] >= FEWEST_LAMPS, drawn is not None and drawn.name == "lamps"
    methods: list[Method] = []
    for name, predictor in load_models(model, device):
        under_lamps = scanned or (told and predictor.name == PACKAGED)
        methods += _methods_of(name, predictor, settings, under_lamps, bool(lamp_sets))
    for name, folders in (predictions or {}).items():
        methods += [
            Predictions(name, each, names, counts, normal_convention, channel_order) for each in listed(folders)
        ]
    if not methods:
        raise UserError("there is nothing to test: give a --model or --predictions")
    if lamp_sets and counts[-1] >= FEWEST_LAMPS:
        methods.append(LeastSquares("robust least squares", [count for count in counts if count >= FEWEST_LAMPS]))
    if lacking := [count for count in counts if not any(count in method.counts for method in methods)]:
        raise UserError(f"--photos {lacking[0]}: no method has maps from that number, or each takes one photo")
    destination = Destination(Path(out), save_strips, save_photos, entries, subjects, methods, overwrite)
    comparison = Comparison(methods, counts, ImageFigures(lpips, device), intensity)

    with destination.writing(settings["figure"]) as writer:
        for subject in progress_bar(subjects, desc="Testing", unit=noun):
            try:
                trial = comparison.add(subject)
            except UserError as error:
                problems.append(f"{subject.name}: {error}")
                logger.warning("left out %s", problems[-1])
                continue
            writer.write_trial(subject.name, trial)
        if not comparison.materials:
            raise nothing_tested()
        feeds = {facts["feed"] for facts in comparison.materials.values()}
        if intensity not in (None, standard.INTENSITY) and "render" in feeds:
            logger.warning("--intensity is %g, but rendered photos have %g", intensity, standard.INTENSITY)
        results = {
            "version": METRICS_VERSION,
            "software": {"svbrdf": __version__, "torch": str(torch.__version__)},
            "settings": settings | photography.settings(),
            **comparison.figures(),
            "problems": problems,
        }
        for caution in cautions(results):
            logger.warning("%s", caution)
        writer.write_summary(results)
    return Outcome(Path(out) / INDEX, results, problems)


def _methods_of(
    name: str, predictor: Predictor, settings: Mapping[str, Any], under_lamps: bool, lamp_sets: bool
) -> Iterator[Model]:
    """The model, then the model told the light's direction or with a fit, as asked."""
    counts, direction = settings["photos"], settings["direction"]
    if predictor.network.config.pooling == "none" and not lamp_sets:
        predictor.check_count(counts[0])
        counts = counts[:1]
    predict = partial(_predict, intensity=settings["intensity"])
    yield Model(name, counts, predictor, predict, direction == "told", under_lamps)
    if direction == "both":
        yield Model(f"{name}, direction told", counts, predictor, predict, True, under_lamps)
    if settings["fit"] and counts[-1] > 1:
        yield Fitted(f"{name}, fitted", [count for count in counts if count > 1], predictor, predict)


def _predict(
    predictor: Predictor, photos: Tensor, light_from: float | None, intensity: float | None
) -> tuple[Material, str]:
    """Exactly what `predict` gives, without its remarks on each photo."""
    with only_errors():
        result = predict_material(predictor, photos, PredictOptions(light_from=light_from, intensity=intensity))
    return result.finished.material, result.source["light"]


def _words(given: str | Sequence[str]) -> list[str]:
    """From a list, or a text with commas."""
    return list(dict.fromkeys(word.strip() for word in (given.split(",") if isinstance(given, str) else given) if word))


def _check_settings(settings: Mapping[str, Any], overrides: Sequence[str] | Mapping[str, Any], lamps: bool) -> None:
    counts, intensity, seed = settings["photos"], settings["intensity"], settings["seed"]
    if not counts or counts[0] < 1:
        raise UserError("--photos: give numbers of 1 or more, such as 1,3,5")
    Option("size", settings["size"]).check_range(*SIZES)
    for key in settings["metrics"]:
        Option("metrics", key).check_choice(LABELS)
    if settings["fit"] and (counts[-1] < 2 or lamps or settings["light"] == "daylight"):
        raise UserError("--fit needs several flash photos, as in --photos 1,5. Lamp sets are fitted without it")
    Option("feed", settings["feed"]).check_choice(get_args(Feed))
    Option("light", settings["light"]).check_choice(get_args(Light))
    Option("direction", settings["direction"]).check_choice(get_args(Direction))
    if intensity is not None and not (math.isfinite(intensity) and intensity > 0):
        raise UserError(f"--intensity {intensity:g}: give a number above 0")
    if seed is not None and seed < 0:
        raise UserError(f"--seed {seed}: give a whole number of 0 or more")

    daylight, scene, stored = settings["light"] == "daylight", settings["scene"], settings["feed"] == "files"
    if scene is None and (seed is not None or overrides):
        raise UserError(f"{'--set' if overrides else '--seed'} is for a --scene: give one, or leave it out")
    if scene is not None and (daylight or stored):
        raise UserError(f"--scene and {'--light daylight' if daylight else '--feed files'} both choose the photos")
    if settings["direction"] != "unknown" and (stored or not (daylight or scene or lamps)):
        raise UserError("--direction is that of a rendered sun: give --light daylight, and no --feed files")
    if intensity is not None and (daylight or scene is not None):
        raise UserError("--intensity is for stored flash photos and the standard capture: leave it out")


def _check_for_captures(
    others: Sequence[str | Path], settings: Mapping[str, Any], strips: bool, predictions: bool
) -> None:
    if others:
        raise UserError(
            f"--data {others[0]} holds no capture, and materials have other figures than captures: test them apart"
        )
    given = {
        "--feed render": settings["feed"] == "render",
        "--light daylight": settings["light"] == "daylight",
        "--scene": settings["scene"] is not None,
        "--relight": bool(settings["relight"]),
        "--intensity": settings["intensity"] is not None,
        "--photo-encoding": settings["photo_encoding"] is not None,
        "--normal-convention": settings["normal_convention"] != "auto" and not predictions,
        "--channel-order": settings["channel_order"] is not None and not predictions,
        "--save-strips": strips,
    }
    if unusable := [option for option, used in given.items() if used]:
        raise UserError(f"{unusable[0]} is for materials, and --data holds real captures: leave it out")
