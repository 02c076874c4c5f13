"""All that `svbrdf test` writes, into folders that are not yet in place."""

import json
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from svbrdf.color import linear_to_srgb
from svbrdf.evaluation.comparison import Trial
from svbrdf.evaluation.materials import Case
from svbrdf.evaluation.methods import Model
from svbrdf.io.atomic import write_text
from svbrdf.io.capture_search import CAPTURE_FILE
from svbrdf.io.captures import Capture, write_capture
from svbrdf.io.images import write_image
from svbrdf.io.images.sheets import as_picture, grid
from svbrdf.io.materials.folders import write_maps
from svbrdf.io.materials.strips import write_strip
from svbrdf.report import evaluation as report
from svbrdf.report.figures import Metrics
from svbrdf.report.tables import latex_table, results_csv

INDEX, METRICS, CSV, LATEX, FIGURE = FILES = "index.html", "metrics.json", "results.csv", "table.tex", "figure.png"


def write_trial(out: Path, trial: Trial, strips: Path | None, photos: Path | None) -> None:
    name, case = trial.name, trial.case
    folders = report.map_folders(list(dict.fromkeys(estimate.method.name for estimate in trial.estimates)))
    for method, place, count, relit in trial.estimates:
        if isinstance(method, Model):
            source = {"command": "test", "model": method.predictor.name, "material": name, "photos": count}
            write_maps(out / folders[place] / str(count) / name, relit.material, source=source)
    report.write_assets(out, trial)
    if strips and isinstance(case, Case):
        # Gamma 2.2 is what a reader assumes; at 16 bits the change of curve loses nothing of the photos.
        write_strip(strips / f"{name}.png", case.truth, case.photos, "gamma22", 16)
    if photos:
        # What the models were shown, and no true map. 16 bits hold an 8-bit photo of any curve.
        count = max(estimate.photos for estimate in trial.estimates)
        files = [photos / name / f"{index:0{max(2, len(str(count - 1)))}}.png" for index in range(count)]
        for file, photo in zip(files, case.photos, strict=False):
            write_image(file, photo, 16, curve=linear_to_srgb)
        if case.light.positions is not None:
            lights, cameras = case.light.positions
            write_capture(photos / name / CAPTURE_FILE, Capture(files, lights[:count], cameras[:count], "srgb"))


def write_summary(out: Path, metrics: Metrics, grids: Sequence[Image.Image]) -> None:
    """`grids` are those of the figure's materials."""
    write_text(out / METRICS, json.dumps(metrics, indent=2, ensure_ascii=False) + "\n")
    write_text(out / CSV, results_csv(metrics))
    write_text(out / LATEX, latex_table(metrics))
    write_text(out / INDEX, report.index_page(metrics))
    if grids:
        write_image(out / FIGURE, as_picture(grid(grids, 1, 0, "white")))
