"""The figure of `test --figure`: for each chosen material, the truth and the methods against maps and relightings."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.comparison import Trial
from svbrdf.evaluation.methods import Flat
from svbrdf.io.images.sheets import as_image, caption, grid
from svbrdf.material import MAP_NAMES
from svbrdf.metrics import shown
from svbrdf.report.figures import photos_label
from svbrdf.report.pictures import SHOWN_LIGHTS, map_pictures, mosaic, relit_labels

_SMALLEST_TILE = 256
"""Smaller maps are enlarged, so that the labels stay sharp."""


def material_grid(trial: Trial) -> Image.Image:
    """A row for each method and number of photos. A real capture is relit as three of its photos, the last ones."""
    case = trial.case
    rows: dict[str, list[Tensor | None]]
    if isinstance(case, RealCase):
        views = list(range(len(case.photos)))[-len(SHOWN_LIGHTS) :]
        lights = [f"As photo {index + 1}" for index in views]
        reference = None if case.reference is None else (case.reference + 1) / 2
        rows = {"Reference": [None, reference, None, None, None, *shown(case.photos[views])]}
    else:
        views = SHOWN_LIGHTS
        lights = relit_labels(bool(case.environments))
        rows = {"Truth": [None, *map_pictures(case.truth), *case.relit[views]]}
    for method, _, count, relit in trial.estimates:
        if not isinstance(method, Flat):
            pictures = [mosaic(case.photos[:count], 1.0), *map_pictures(relit.material), *relit.renders[views]]
            rows[f"{method.name}\n{photos_label(count)}"] = [*pictures]
    return _grid(trial.name, ["Input", *map(str.capitalize, MAP_NAMES), *lights], rows, case.photos.shape[-2:])


def _grid(name: str, titles: Sequence[str], rows: dict[str, list[Tensor | None]], size: torch.Size) -> Image.Image:
    """The name takes the place of the first row's input."""
    scale = max(1, _SMALLEST_TILE / size[1])
    width, height = round(size[1] * scale), round(size[0] * scale)

    def text(words: str, length: int = width) -> Image.Image:
        return caption(words, (length, width // 6), "black", "white")

    cells = [text("", 1), *map(text, titles)]
    for label, tiles in rows.items():
        cells.append(grid([text(line, height) for line in label.rsplit("\n", 1)], 1, 0).rotate(90, expand=True))
        cells += [text("") if tile is None else as_image(tile).resize((width, height)) for tile in tiles]
    cells[len(titles) + 2] = text(name)
    return grid(cells, len(titles) + 1, width // 40, "white")
