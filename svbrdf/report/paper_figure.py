"""The figure of `test --figure`: for each chosen material, the truth and the methods against maps and relightings."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.comparison import Trial
from svbrdf.material import MAP_NAMES
from svbrdf.report.figures import photos_label
from svbrdf.report.pictures import SHOWN_LIGHTS, as_image, caption, map_pictures, mosaic, photo_picture, relit_labels

FIGURE_FILE = "figure.png"
_SMALLEST_TILE = 256
"""Smaller maps are enlarged, so that the labels stay sharp."""


def material_grid(name: str, trial: Trial) -> Image.Image:
    """A row for each method and number of photos. A real capture is relit as three of its photos, the last ones."""
    case = trial.case
    rows: dict[str, list[Tensor | None]]
    if isinstance(case, RealCase):
        shown = list(range(len(case.photos)))[-len(SHOWN_LIGHTS) :]
        lights = [f"As photo {index + 1}" for index in shown]
        reference = None if case.reference is None else (case.reference + 1) / 2
        rows = {"Reference": [None, reference, None, None, None, *photo_picture(case.photos[shown])]}
    else:
        shown = SHOWN_LIGHTS
        lights = relit_labels(bool(case.environments))
        rows = {"Truth": [None, *map_pictures(case.truth), *case.relit[shown]]}
    for method, estimates in trial.estimates.items():
        for count, relit in estimates.items():
            pictures = [mosaic(case.photos[:count], 1.0), *map_pictures(relit.material), *relit.renders[shown]]
            rows[f"{method}\n{photos_label(count)}"] = [*pictures]
    return _grid(name, ["Input", *map(str.capitalize, MAP_NAMES), *lights], rows, case.photos.shape[-2:])


def stacked(grids: Sequence[Image.Image]) -> Image.Image:
    figure, top = Image.new("RGB", (max(g.width for g in grids), sum(g.height for g in grids)), "white"), 0
    for grid in grids:
        figure.paste(grid, (0, top))
        top += grid.height
    return figure


def _grid(name: str, titles: Sequence[str], rows: dict[str, list[Tensor | None]], size: torch.Size) -> Image.Image:
    """The name takes the place of the first row's input."""
    scale = max(1, _SMALLEST_TILE / size[1])
    width, height = round(size[1] * scale), round(size[0] * scale)
    line, gap = width // 6, width // 40
    left, step_x, step_y = 2 * line, width + gap, height + gap
    grid = Image.new("RGB", (left + len(titles) * step_x - gap, line + len(rows) * step_y + 2 * gap), "white")
    for column, title in enumerate(titles):
        grid.paste(caption(title, (width, line)), (left + column * step_x, 0))
    grid.paste(caption(name, (width, line)), (left, line + (height - line) // 2))
    for row, (label, tiles) in enumerate(rows.items()):
        top = line + row * step_y
        for index, text in enumerate(reversed(label.rsplit("\n", 1))):
            grid.paste(caption(text, (height, line)).rotate(90, expand=True), (left - (index + 1) * line, top))
        for column, tile in enumerate(tiles):
            if tile is not None:
                grid.paste(as_image(tile).resize((width, height)), (left + column * step_x, top))
    return grid
