"""Many materials in one picture: for each, its name, a render and the four maps."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from svbrdf.color import linear_to_srgb
from svbrdf.io.images import to_pixels, write_image
from svbrdf.material import MAP_NAMES, Material, fit_size
from svbrdf.render import render, standard

_PANELS = ("render", *MAP_NAMES)
_CAPTION_HEIGHT = 18
_GAP = 8
_BACKGROUND, _TEXT, _FLAGGED_TEXT = (32, 32, 32), (230, 230, 230), (255, 160, 60)


@dataclass(frozen=True)
class Card:
    name: str
    panels: Image.Image
    flagged: bool = False


def panel_side(count: int) -> int:
    """In pixels: smaller for a larger library, so that the sheet still opens in an image viewer."""
    return 128 if count <= 250 else 64 if count <= 1000 else 40


def make_card(name: str, material: Material, side: int, *, flagged: bool = False) -> Card:
    small = material.resized(fit_size(material.size, side))
    radiance = render(small, standard.capture_scene(1))[0]
    images = (
        linear_to_srgb(radiance),
        (small.normal + 1) / 2,
        linear_to_srgb(small.diffuse),
        small.roughness.expand(3, -1, -1),
        linear_to_srgb(small.specular),
    )
    panels = Image.new("RGB", (len(_PANELS) * side, side), _BACKGROUND)
    left, top = (side - small.size[1]) // 2, (side - small.size[0]) // 2
    for column, image in enumerate(images):
        panels.paste(Image.fromarray(to_pixels(image, 8)), (column * side + left, top))
    return Card(name, panels, flagged)


def write_contact_sheet(path: str | Path, cards: Sequence[Card]) -> None:
    """Lay out one or more cards of one size in a roughly square grid."""
    card_width, side = cards[0].panels.size
    step_x, step_y = card_width + _GAP, side + _CAPTION_HEIGHT + _GAP
    columns = max(1, round(math.sqrt(len(cards) * step_y / step_x)))
    size = _GAP + columns * step_x, _GAP + _CAPTION_HEIGHT + math.ceil(len(cards) / columns) * step_y
    sheet = Image.new("RGB", size, _BACKGROUND)

    for column in range(columns):
        for index, title in enumerate(_PANELS):
            sheet.paste(_caption(title, side - 2, _TEXT), (_GAP + column * step_x + index * side, _GAP))
    for index, card in enumerate(cards):
        left = _GAP + index % columns * step_x
        top = _GAP + _CAPTION_HEIGHT + index // columns * step_y
        text, color = (f"{card.name} (suspect)", _FLAGGED_TEXT) if card.flagged else (card.name, _TEXT)
        sheet.paste(card.panels, (left, top))
        sheet.paste(_caption(text, card_width, color), (left, top + side))
    write_image(path, torch.from_numpy(np.array(sheet)).permute(2, 0, 1), curve=lambda levels: levels / 255)


def _caption(text: str, width: int, color: tuple[int, int, int]) -> Image.Image:
    # Pillow's built-in font has no accented letters, so they lose their accents.
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    caption = Image.new("RGB", (width, _CAPTION_HEIGHT), _BACKGROUND)
    ImageDraw.Draw(caption).text((0, 1), plain, fill=color, font=ImageFont.load_default(13))
    return caption
