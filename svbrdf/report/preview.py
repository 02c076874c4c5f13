"""A small labelled picture of a result: the photo, the maps, the material relit, and four of it side by side."""

import math
from collections.abc import Sequence
from pathlib import Path

from jaxtyping import Float
from PIL import Image
from torch import Tensor

from svbrdf.io.images import write_image
from svbrdf.io.images.sheets import as_image, as_picture, grid, labelled
from svbrdf.material import MAP_NAMES, Material, centre_window, fit_size
from svbrdf.material.resampling import resize
from svbrdf.metrics import shown
from svbrdf.render import Scene, render, standard
from svbrdf.report.pictures import map_pictures

PREVIEW_FILE = "preview.jpg"
OVERVIEW_FILE = "overview.jpg"
TILE = 256
"""The longer side of each of the eight pictures, in pixels."""
COLUMNS = 4
LIGHT = (-1.2, 1.2, 2.2)
"""Up and to the left, and near enough to the normal that its highlight lies in the frame."""
GRAZING_LIGHT = (-2.0, 1.5, 1.5)
_SHEET_WIDTH = 4096
_NAME_COLOR = "#ffd479"


def write_preview(path: str | Path, photo: Float[Tensor, "3 h w"], material: Material, label: str = "photo") -> None:
    """Write the picture for a linear photo and its material, which has a height."""
    small = _small(material)
    size = small.size
    photo = resize(photo.cpu().float(), fit_size(photo.shape[1:], TILE))
    # A tile may have other proportions than what it was cut from.
    photo = photo[centre_window(photo.shape[1:], min(photo.shape[1:]))] if size[0] == size[1] else photo
    height = small.extras["height"] - small.extras["height"].min()
    pictures = {
        label: shown(resize(photo, size)),
        **dict(zip(MAP_NAMES, map_pictures(small), strict=True)),
        "height": height / height.max().clamp_min(1e-6),
        "relit": shown(relit(small)),
        "2 x 2": shown(relit(small.map(lambda image: image.tile(2, 2)), GRAZING_LIGHT)),
    }
    write_image(path, as_picture(grid([labelled(name, as_image(each)) for name, each in pictures.items()], COLUMNS)))


def write_preview_sheet(path: Path, folders: Sequence[Path]) -> None:
    """The previews in `folders`, each under its folder's name. They shrink as there are more of them."""
    columns = math.ceil(math.sqrt(len(folders) / 2))
    width = min(2 * TILE, max(64, _SHEET_WIDTH // columns))
    cells = []
    for folder in folders:
        with Image.open(folder / PREVIEW_FILE) as preview:
            preview.thumbnail((width, width * 9 // 16))
            cells.append(labelled(folder.name, preview, _NAME_COLOR))
    write_image(path, as_picture(grid(cells, columns)))


def relit(material: Material, light: tuple[float, float, float] = LIGHT) -> Float[Tensor, "3 h w"]:
    """Linear, of the preview's size, and black where the material is cut out."""
    small = _small(material)
    radiance = render(small, Scene.point(light, (0, 0, standard.DISTANCE), standard.INTENSITY))
    return radiance * small.extras.get("opacity", 1)


def _small(material: Material) -> Material:
    return material.to("cpu").resized(fit_size(material.size, TILE))
