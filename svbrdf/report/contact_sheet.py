"""Many materials in one picture: for each, a render and the four maps under its name."""

import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from svbrdf.io.images import write_image
from svbrdf.io.images.sheets import as_image, as_picture, grid, labelled
from svbrdf.material import MAP_NAMES, Material, fit_size
from svbrdf.metrics import shown
from svbrdf.render import render, standard
from svbrdf.report.pictures import map_pictures

_FLAGGED = "#ffa03c"


def make_card(name: str, material: Material, among: int, *, flagged: bool = False) -> Image.Image:
    """It is smaller `among` more materials, so that the sheet still opens in an image viewer."""
    side = 128 if among <= 250 else 64 if among <= 1000 else 40
    small = material.resized(fit_size(material.size, side))
    pictures = [shown(render(small, standard.capture_scene(1))[0]), *map_pictures(small)]
    row = grid([as_image(picture) for picture in pictures], len(pictures), gap=0)
    return labelled(f"{name} (suspect)", row, _FLAGGED) if flagged else labelled(name, row)


def write_contact_sheet(path: str | Path, cards: Sequence[Image.Image]) -> None:
    """A roughly square grid."""
    sheet = grid(cards, math.ceil(math.sqrt(len(cards) / 4)))
    write_image(path, as_picture(labelled(", ".join(["render", *MAP_NAMES]), sheet)))
