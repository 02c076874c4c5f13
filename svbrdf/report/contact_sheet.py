"""Many materials in one picture: for each, a render and the four maps above its name."""

import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from svbrdf.material import MAP_NAMES, Material, fit_size
from svbrdf.render import render, standard
from svbrdf.report.pictures import as_image, caption, map_pictures, photo_picture, write_sheet

_PANELS = ("render", *MAP_NAMES)
_LINE, _GAP = 18, 8
_BACKGROUND, _TEXT, _FLAGGED_TEXT = "#202020", "#e6e6e6", "#ffa03c"


def make_card(name: str, material: Material, among: int, *, flagged: bool = False) -> Image.Image:
    """It is smaller `among` more materials, so that the sheet still opens in an image viewer."""
    side = 128 if among <= 250 else 64 if among <= 1000 else 40
    small = material.resized(fit_size(material.size, side))
    card = Image.new("RGB", (len(_PANELS) * side, side + _LINE), _BACKGROUND)
    left, top = (side - small.size[1]) // 2, (side - small.size[0]) // 2
    for column, picture in enumerate(
        [photo_picture(render(small, standard.capture_scene(1))[0]), *map_pictures(small)]
    ):
        card.paste(as_image(picture), (column * side + left, top))
    text, color = (f"{name} (suspect)", _FLAGGED_TEXT) if flagged else (name, _TEXT)
    card.paste(caption(text, (card.width, _LINE), color, _BACKGROUND), (0, side))
    return card


def write_contact_sheet(path: str | Path, cards: Sequence[Image.Image]) -> None:
    """Lay out one or more cards of one size in a roughly square grid."""
    side, step_x, step_y = cards[0].height - _LINE, cards[0].width + _GAP, cards[0].height + _GAP
    columns = max(1, round(math.sqrt(len(cards) * step_y / step_x)))
    size = _GAP + columns * step_x, _GAP + _LINE + math.ceil(len(cards) / columns) * step_y
    sheet = Image.new("RGB", size, _BACKGROUND)
    for column in range(columns):
        for index, title in enumerate(_PANELS):
            sheet.paste(
                caption(title, (side, _LINE), _TEXT, _BACKGROUND), (_GAP + column * step_x + index * side, _GAP)
            )
    for index, card in enumerate(cards):
        sheet.paste(card, (_GAP + index % columns * step_x, _GAP + _LINE + index // columns * step_y))
    write_sheet(path, sheet)
