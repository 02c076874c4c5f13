"""`svbrdf test`: the errors of methods on materials whose maps are known, or on real captures, with a report."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

import torch

from svbrdf import __version__
from svbrdf.api.test_files import Destination
from svbrdf.capture.lamp_shots import FEWEST_LAMPS
from svbrdf.color import Encoding
from svbrdf.data.shoot import Shoot
from svbrdf.errors import UserError
from svbrdf.evaluation.comparison import Comparison
from svbrdf.evaluation.images import ImageFigures
from svbrdf.evaluation.methods import (
    PACKAGED,
    Direction,
    LeastSquares,
    Method,
    Models,
    Predictions,
    listed,
    load_models,
)
from svbrdf.evaluation.photography import Photography, scene_settings
from svbrdf.evaluation.subjects import Feed, capture_subjects, find_subjects
from svbrdf.io.capture_search import is_lamp_file, split_captures
from svbrdf.io.materials import NormalConvention
from svbrdf.io.paths import Paths
from svbrdf.progress import progress_bar
from svbrdf.render import standard
from svbrdf.report.evaluation import INDEX
from svbrdf.report.figures import cautions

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
    model: Models = None,
    predictions: Mapping[str, str | Path | Sequence[str | Path]] | None = None,
    photos: int | Sequence[int] = 1,
    feed: Feed = "auto",
    light: Literal["flash", "daylight"] = "flash",
    direction: Direction = "unknown",
    scene: str | Callable[..., Shoot] | None = None,
    overrides: Sequence[str] | Mapping[str, Any] = (),
    seed: int | None = None,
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
    which may be empty, or a dict of them by name. `predictions` holds other methods' folders of maps, by name.
    A list under one name holds runs of one method, whose figures are pooled. See docs/testing.md.
    """
    entries = [data] if isinstance(data, str | Path) else list(data)
    counts = sorted({photos} if isinstance(photos, int) else set(photos))
    settings = {
        "data": [str(entry) for entry in entries],
        "photos": counts,
        "feed": feed,
        "intensity": intensity,
        "photo_encoding": photo_encoding,
        "normal_convention": normal_convention,
        "channel_order": channel_order,
        "light": light,
        "direction": direction,
        "scene": scene,
        "seed": seed,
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
        subjects, problems = capture_subjects(captures, counts[-1])
    else:
        subjects, problems = find_subjects(
            entries,
            photos=counts[-1],
            feed=feed,
            photography=photography,
            photo_encoding=photo_encoding,
            normal_convention=normal_convention,
            channel_order=channel_order,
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
    scanned, told = bool(lamp_sets) and counts[0] >= FEWEST_LAMPS, drawn is not None and drawn.name == "lamps"
    methods: list[Method] = [
        replace(each, under_lamps=scanned or (told and each.predictor.name == PACKAGED))
        for each in load_models(model, counts, intensity, direction, device)
    ]
    for name, folders in (predictions or {}).items():
        methods += [
            Predictions(name, Path(each), names, counts, normal_convention, channel_order) for each in listed(folders)
        ]
    if lamp_sets and counts[-1] >= FEWEST_LAMPS:
        methods.append(LeastSquares())
    destination = Destination(Path(out), save_strips, save_photos, entries, subjects, methods, overwrite)
    comparison = Comparison(methods, counts, ImageFigures(lpips, device), intensity)

    with destination.writing() as writer:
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
        metrics = {
            "version": METRICS_VERSION,
            "software": {"svbrdf": __version__, "torch": str(torch.__version__)},
            "settings": settings | photography.settings(),
            **comparison.figures(),
            "problems": problems,
        }
        for caution in cautions(metrics):
            logger.warning("%s", caution)
        writer.write_summary(metrics)
    return Outcome(Path(out) / INDEX, metrics, problems)


def _check_settings(settings: Mapping[str, Any], overrides: Sequence[str] | Mapping[str, Any], lamps: bool) -> None:
    counts, intensity, seed = settings["photos"], settings["intensity"], settings["seed"]
    if not counts or counts[0] < 1:
        raise UserError("--photos: give numbers of 1 or more, such as 1,3,5")
    choices = {"feed": get_args(Feed), "light": ("flash", "daylight"), "direction": get_args(Direction)}
    for key, (*some, last) in choices.items():
        if settings[key] not in (*some, last):
            raise UserError(f"--{key} {settings[key]}: use {', '.join(some)} or {last}")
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
        "--intensity": settings["intensity"] is not None,
        "--photo-encoding": settings["photo_encoding"] is not None,
        "--normal-convention": settings["normal_convention"] != "auto" and not predictions,
        "--channel-order": settings["channel_order"] is not None and not predictions,
        "--save-strips": strips,
    }
    if unusable := [option for option, used in given.items() if used]:
        raise UserError(f"{unusable[0]} is for materials, and --data holds real captures: leave it out")
