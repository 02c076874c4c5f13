"""The report of `svbrdf test`: index.html, and the pictures and viewer data that it loads on demand."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import torch

from svbrdf.evaluation.materials import Evaluation
from svbrdf.io.atomic import write_text
from svbrdf.io.images import write_image
from svbrdf.material import MAP_NAMES, Material
from svbrdf.metrics import METRICS
from svbrdf.render import standard
from svbrdf.report.figures import LABELS, figure, photos_label, ratio
from svbrdf.report.pages import fill_template
from svbrdf.report.pictures import map_pictures, mosaic, photo_picture
from svbrdf.report.plot import error_plot
from svbrdf.report.viewer import pack, viewer_settings

INDEX = "index.html"
ASSETS = "report-files"
PREDICTIONS = "predictions"
SHOWN_LIGHTS = (1, 4, 6)
"""Indices into standard.RELIGHT_ANGLES: one high light and two low ones from opposite sides."""


def prediction_folder(out: Path, name: str, count: int) -> Path:
    return out / PREDICTIONS / str(count) / name


def asset_files(out: Path, name: str, counts: Sequence[int]) -> list[Path]:
    """What `write_assets` writes."""
    rows = ["truth", "baseline", *(f"photos-{count}" for count in counts)]
    files = ["inputs.jpg", *(row + suffix for row in rows for suffix in (".jpg", ".js"))]
    return [out / ASSETS / name / file for file in files]


def write_assets(out: Path, name: str, evaluation: Evaluation) -> None:
    """One material's part of the report: for each row, a picture and the maps for the viewer.

    The maps go into scripts because a page opened from disk may neither fetch a file nor give a picture
    from one to WebGL, while it may run a script.
    """
    folder, photos = out / ASSETS / name, evaluation.case.photos

    def write_row(row: str, material: Material, shown: int) -> None:
        inputs = [mosaic(photos[:shown])] if shown else []
        relit = standard.relit_srgb(material)[list(SHOWN_LIGHTS)]
        write_image(folder / f"{row}.jpg", torch.cat([*inputs, *map_pictures(material), *relit], -1), bits=8)
        write_text(folder / f"{row}.js", f"document.currentScript.packed = {json.dumps(pack(material))};\n")

    write_image(folder / "inputs.jpg", torch.cat(list(photo_picture(photos)), -1), bits=8)
    write_row("truth", evaluation.case.truth, 0)
    write_row("baseline", evaluation.baseline.material, 1)
    for count, estimate in evaluation.predictions.items():
        write_row(f"photos-{count}", estimate.material, count)


def write_index(out: Path, metrics: Mapping[str, Any]) -> Path:
    """The page for the content of metrics.json."""
    means = {int(count): block["mean"] for count, block in metrics["photos"].items()}
    flat = metrics["baseline"]["mean"]
    page = fill_template(
        "evaluation.html",
        metrics=metrics,
        labels={key: LABELS[key] for key in METRICS},
        plots={key: error_plot({n: mean[key] for n, mean in means.items()}, flat[key]) for key in METRICS},
        map_names=MAP_NAMES,
        lights=[standard.RELIGHT_ANGLES[index] for index in SHOWN_LIGHTS],
        viewer_settings=viewer_settings(),
        assets=lambda name: link(Path(ASSETS, name)),
        maps=lambda name, count: link(prediction_folder(Path(), name, count)),
        figure=figure,
        ratio=ratio,
        photos_label=photos_label,
    )
    write_text(out / INDEX, page)
    return out / INDEX


def link(relative: Path) -> str:
    return quote(os.fsencode(relative.as_posix()))
