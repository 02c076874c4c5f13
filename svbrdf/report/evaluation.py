"""The report of `svbrdf test`: index.html, and the pictures and viewer data that it loads on demand."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

import torch
from torch import Tensor

from svbrdf.capture.shots import evenly
from svbrdf.evaluation import summaries
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.comparison import Trial
from svbrdf.evaluation.materials import Case, Relit
from svbrdf.evaluation.methods import Flat
from svbrdf.io.atomic import write_text
from svbrdf.io.files import unique_names
from svbrdf.io.images import write_image
from svbrdf.material import MAP_NAMES, Material
from svbrdf.metrics import shown
from svbrdf.report import error_maps, figures
from svbrdf.report.pictures import SHOWN_LIGHTS, map_pictures, mosaic, relit_labels
from svbrdf.report.plot import Plot, error_plot
from svbrdf.viewer.packing import pack
from svbrdf.viewer.pages import fill_template

ASSETS, PREDICTIONS, METHODS = FOLDERS = "report-files", "predictions", "methods"
SHOWN_PHOTOS = 12
"""Of a real capture: more would be too small to see."""


def map_folders(methods: Sequence[str]) -> list[Path]:
    """For each method, where its maps go if it is a model. Below that come the number of photos and the material."""
    return [Path(PREDICTIONS), *(Path(METHODS, name) for name in unique_names(methods[1:]))]


def row_name(method: int, count: int | str) -> str:
    """The stem of the pictures of a method, which is counted from 0."""
    return f"photos-{count}" + f"-method-{method + 1}" * (method > 0)


def write_assets(out: Path, trial: Trial) -> None:
    rows = [
        (f"baseline-{count}" if isinstance(method, Flat) else row_name(place, count), count, relit)
        for method, place, count, relit in trial.estimates
    ]
    if isinstance(trial.case, RealCase):
        _write_capture(out / ASSETS / trial.name, trial.case, rows)
    else:
        _write_material(out / ASSETS / trial.name, trial.case, rows)


def index_page(metrics: figures.Metrics) -> str:
    folders = map_folders(list(metrics["methods"]))
    return fill_template(
        "svbrdf.report",
        "captures.html" if figures.is_real(metrics) else "evaluation.html",
        metrics=metrics,
        figures=figures,
        summaries=summaries,
        plots=_plots(metrics),
        figure_counts=_figure_counts(metrics),
        legend=error_maps.legend(),
        map_names=MAP_NAMES,
        lights=relit_labels(bool(metrics["settings"].get("relight"))),
        shown_photos=lambda count: evenly(count, SHOWN_PHOTOS),
        row_name=row_name,
        assets=lambda name: _link(Path(ASSETS, name)),
        maps=lambda method, count, name: _link(folders[method] / count / name),
    )


def _write_material(folder: Path, case: Case, rows: Sequence[tuple[str, int, Relit]]) -> None:
    """For each row a picture, its errors, and the maps for the viewer.

    The maps go into scripts because a page opened from disk may neither fetch a file nor give a picture
    from one to WebGL, while it may run a script.
    """

    def write_maps(row: str, material: Material, renders: Tensor, inputs: Sequence[Tensor]) -> None:
        _write_row(folder / row, [*inputs, *map_pictures(material), *renders[SHOWN_LIGHTS]])
        write_text(folder / f"{row}.js", f"document.currentScript.packed = {json.dumps(pack(material))};\n")

    _write_row(folder / "inputs", shown(case.photos))
    write_maps("truth", case.truth, case.relit, [])
    for row, count, relit in rows:
        write_maps(row, relit.material, relit.renders, [mosaic(case.photos[:count])])
        renders = map(error_maps.difference, relit.renders[SHOWN_LIGHTS], case.relit[SHOWN_LIGHTS])
        _write_row(folder / f"{row}-error", [*error_maps.map_errors(relit.material, case.truth), *renders])


def _write_capture(folder: Path, case: RealCase, rows: Sequence[tuple[str, int, Relit]]) -> None:
    views = evenly(len(case.photos), SHOWN_PHOTOS)
    real = shown(case.photos[views])
    reference = [] if case.reference is None else [(case.reference + 1) / 2]
    _write_row(folder / "real", real)
    for row, count, relit in rows:
        _write_row(folder / f"{row}-maps", [mosaic(case.photos[:count]), *reference, *map_pictures(relit.material)])
        _write_row(folder / row, relit.renders[views])
        _write_row(folder / f"{row}-error", map(error_maps.difference, relit.renders[views], real))


def _write_row(stem: Path, tiles: Iterable[Tensor]) -> None:
    write_image(stem.with_suffix(".jpg"), torch.cat(list(tiles), -1))


def _plots(metrics: figures.Metrics) -> dict[str, Plot]:
    """For each error that is known from two or more numbers of photos. The first line is the flat baseline."""
    methods = list(zip(*(figures.rows_for(metrics, count) for count in figures.counts(metrics)), strict=True))
    plots = {}
    for key in filter(summaries.is_error, figures.chosen_keys(metrics)):
        lines = [{int(c.count): c.block["mean"][key] for c in method if key in c.block["mean"]} for method in methods]
        if len(lines[0]) > 1:
            plots[key] = error_plot(lines)
    return plots


def _figure_counts(metrics: figures.Metrics) -> dict[str, list[str]]:
    """For each figure, the numbers of photos that have it. A method that sees all photos has no unseen ones."""
    counts: dict[str, list[str]] = {}
    for count in figures.counts(metrics):
        for key in figures.keys(figures.rows_for(metrics, count)):
            counts.setdefault(key, []).append(count)
    return counts


def _link(relative: Path) -> str:
    return quote(os.fsencode(relative.as_posix()))
