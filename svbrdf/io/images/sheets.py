"""Labelled pictures in rows and columns: previews, contact sheets, figures and TensorBoard's pictures."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from svbrdf.io.images.writing import to_pixels

DARK, LIGHT = "#16181c", "#e7e9ec"
GAP, LABEL_HEIGHT = 6, 22
_LABEL_WIDTH = 80
"""Room for a label over a very narrow picture."""


def as_image(picture: Float[Tensor, "c h w"]) -> Image.Image:
    """Of grey or RGB values in 0..1."""
    return Image.fromarray(to_pixels(picture.expand(3, -1, -1), 8))


def as_picture(image: Image.Image) -> Float[Tensor, "3 h w"]:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255


def grid(cells: Sequence[Image.Image], columns: int, gap: int = GAP, background: str = DARK) -> Image.Image:
    """In reading order, centred and `gap` apart. A column is as wide as its widest cell, and a row as its highest."""
    widths = [max(cell.width for cell in cells[column::columns]) for column in range(min(columns, len(cells)))]
    heights = [max(cell.height for cell in cells[first : first + columns]) for first in range(0, len(cells), columns)]
    lefts, tops = (list(accumulate((side + gap for side in sides), initial=gap)) for sides in (widths, heights))
    sheet = Image.new("RGB", (lefts[-1], tops[-1]), background)
    for index, cell in enumerate(cells):
        row, column = divmod(index, columns)
        sheet.paste(cell, (lefts[column] + (widths[column] - cell.width) // 2, tops[row]))
    return sheet


def labelled(label: str, image: Image.Image, color: str = LIGHT) -> Image.Image:
    return grid([caption(label, (max(image.width, _LABEL_WIDTH), LABEL_HEIGHT), color), image], 1, gap=0)


def caption(text: str, size: tuple[int, int], color: str = LIGHT, background: str = DARK) -> Image.Image:
    """One centred line in a box of (width, height), in smaller letters if it is too long."""
    # Pillow's built-in font has no accented letters, so they lose their accents.
    plain = " ".join("".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)).split())
    letters = 0.7 * size[1]
    letters *= min(1, 0.96 * size[0] / (ImageFont.load_default(letters).getlength(plain) or 1))
    image, font = Image.new("RGB", size, background), ImageFont.load_default(max(letters, 1))
    ImageDraw.Draw(image).text((size[0] / 2, size[1] / 2), plain, color, font, anchor="mm")
    return image
