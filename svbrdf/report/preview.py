"""A small labelled picture of a result: the photo, the maps, the material relit, and four of it side by side."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from svbrdf.io.images import write_image
from svbrdf.material import MAP_NAMES, Material, centre_window, fit_size
from svbrdf.material.resampling import resize
from svbrdf.render import Scene, render, standard
from svbrdf.report.pictures import map_pictures, photo_picture

PREVIEW_FILE = "preview.jpg"
OVERVIEW_FILE = "overview.jpg"
TILE = 256
"""The longer side of each of the eight pictures, in pixels."""
COLUMNS = 4
GAP = 6
LABEL_HEIGHT = 22
MIN_CELL_WIDTH = 80
"""Room for the longest label beside a very narrow picture."""
LIGHT = (-1.2, 1.2, 2.2)
"""Up and to the left, and near enough to the normal that its highlight lies in the frame."""
GRAZING_LIGHT = (-2.0, 1.5, 1.5)
_SHEET_WIDTH = 4096
_BACKGROUND, _TEXT, _NAME = "#16181c", "#e7e9ec", "#ffd479"


def write_preview(path: str | Path, photo: Float[Tensor, "3 h w"], material: Material, label: str = "photo") -> None:
    """Write the picture for a linear photo and its material, which has a height."""
    small = _small(material)
    size = small.size
    photo = resize(photo.cpu().float(), fit_size(photo.shape[1:], TILE))
    # A tile may have other proportions than what it was cut from.
    photo = photo[centre_window(photo.shape[1:], min(photo.shape[1:]))] if size[0] == size[1] else photo
    height = small.extras["height"] - small.extras["height"].min()
    pictures = {
        label: photo_picture(resize(photo, size)),
        **dict(zip(MAP_NAMES, map_pictures(small), strict=True)),
        "height": (height / height.max().clamp_min(1e-6)).expand(3, -1, -1),
        "relit": photo_picture(relit(small)),
        "2 x 2": photo_picture(relit(small.map(lambda image: image.tile(2, 2)), GRAZING_LIGHT)),
    }

    step_x, step_y = max(size[1], MIN_CELL_WIDTH) + GAP, size[0] + LABEL_HEIGHT
    sheet = Image.new("RGB", (COLUMNS * step_x + GAP, len(pictures) // COLUMNS * step_y + GAP), _BACKGROUND)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for index, (caption, picture) in enumerate(pictures.items()):
        left, top = GAP + index % COLUMNS * step_x, index // COLUMNS * step_y
        draw.text((left, top + 3), caption, fill=_TEXT, font=font)
        levels = (picture.detach().clamp(0, 1) * 255).round().byte()
        sheet.paste(Image.fromarray(levels.permute(1, 2, 0).numpy()), (left, top + LABEL_HEIGHT))
    _write(Path(path), sheet)


def write_preview_sheet(path: Path, folders: Sequence[Path]) -> None:
    """The previews in `folders`, each under its folder's name. They shrink as there are more of them."""
    columns = math.ceil(math.sqrt(len(folders) / 2))
    width = min(2 * TILE, max(64, _SHEET_WIDTH // columns))
    height = width * 9 // 16
    step_x, step_y = width + GAP, height + LABEL_HEIGHT
    sheet = Image.new("RGB", (columns * step_x, math.ceil(len(folders) / columns) * step_y), _BACKGROUND)
    for index, folder in enumerate(folders):
        cell = Image.new("RGB", (width, step_y), _BACKGROUND)
        ImageDraw.Draw(cell).text((3, 3), folder.name, fill=_NAME, font=ImageFont.load_default(16))
        with Image.open(folder / PREVIEW_FILE) as preview:
            preview.thumbnail((width, height))
            cell.paste(preview, (0, LABEL_HEIGHT))
        sheet.paste(cell, (index % columns * step_x, index // columns * step_y))
    _write(path, sheet)


def _write(path: Path, sheet: Image.Image) -> None:
    write_image(path, torch.from_numpy(np.array(sheet)).permute(2, 0, 1), bits=8, curve=lambda levels: levels / 255)


def relit(material: Material, light: tuple[float, float, float] = LIGHT) -> Float[Tensor, "3 h w"]:
    """Linear, and of the preview's size."""
    return render(_small(material), Scene.point(light, (0, 0, standard.DISTANCE), standard.INTENSITY))


def _small(material: Material) -> Material:
    return material.to("cpu").resized(fit_size(material.size, TILE))
