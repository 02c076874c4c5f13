"""`svbrdf test` on real captures."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from svbrdf.errors import UserError
from svbrdf.evaluation.captures import (
    REFERENCE_NORMAL,
    RealCase,
    capture_baseline,
    predict_and_relight,
    relight,
    summarise_captures,
)
from svbrdf.evaluation.materials import Scores
from svbrdf.io.atomic import prepare_folder, protect_inputs
from svbrdf.io.capture_search import capture_name
from svbrdf.io.captures import read_capture
from svbrdf.io.files import unique_names
from svbrdf.io.materials import material_files, write_material
from svbrdf.prediction.predictor import Predictor
from svbrdf.report import captures as report
from svbrdf.report.evaluation import prediction_folder

logger = logging.getLogger(__name__)


def score_captures(
    paths: Sequence[Path], predictor: Predictor, counts: Sequence[int], out: Path, also_written: Sequence[Path]
) -> dict[str, Any]:
    """Write each capture's maps and pictures into `out`, and return the figures' part of metrics.json."""
    problems: list[str] = []

    def leave_out(name: str, error: UserError) -> None:
        problems.append(f"{name}: {error}")
        logger.warning("left out %s", problems[-1])

    files: dict[str, list[Path]] = {}
    for name, path in zip(unique_names(map(capture_name, paths)), paths, strict=True):
        try:
            files[name] = [path, *read_capture(path).files]
        except UserError as error:
            leave_out(name, error)
    outputs = list(also_written)
    for name in files:
        outputs += report.picture_files(out, name, counts)
        outputs += [file for count in counts for file in material_files(prediction_folder(out, name, count))]
    protect_inputs(outputs, [file for own in files.values() for file in (*own, own[0].parent / REFERENCE_NORMAL)])
    prepare_folder(out)

    scores: dict[int, dict[str, Scores]] = {count: {} for count in counts}
    flat: dict[int, dict[str, Scores]] = {count: {} for count in counts}
    captures = {}
    for name, own in tqdm(files.items(), desc="Testing", unit="capture"):
        try:
            case = RealCase.load(own[0])
            predictions = {count: predict_and_relight(predictor, case, count) for count in counts}
        except UserError as error:
            leave_out(name, error)
            continue
        baselines = {count: relight(capture_baseline(case), case, count) for count in counts}
        for count, relit in predictions.items():
            source = {"command": "test", "model": predictor.name, "capture": name, "photos": count}
            write_material(prediction_folder(out, name, count), relit.material, source=source)
            scores[count][name], flat[count][name] = relit.scores, baselines[count].scores
        report.write_pictures(out, name, case, predictions, baselines[counts[0]])
        captures[name] = {
            "feed": "capture",
            "size": list(case.shots.photos.shape[-2:]),
            "photos": len(case.shots),
            "reference": case.reference is not None,
            "files": [str(file) for file in own],
        }
    if not captures:
        raise UserError(f"no capture could be tested: {problems[0]}")
    # Which photos count as seen depends on their number, so each number has its own baseline.
    blocks = {str(n): summarise_captures(scores[n]) | {"baseline": summarise_captures(flat[n])} for n in counts}
    baseline = blocks[str(counts[0])]["baseline"]
    return {"photos": blocks, "baseline": baseline, "materials": captures, "problems": problems}
