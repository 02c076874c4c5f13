"""Strips: tiles in one image, left to right photo × N, normal, diffuse, roughness, specular."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import Encoding, encode
from svbrdf.errors import UserError
from svbrdf.io.atomic import write_bytes
from svbrdf.io.documents import check_version
from svbrdf.io.files import File
from svbrdf.io.images import png
from svbrdf.io.images.decoding import read_raster
from svbrdf.io.images.headers import MAX_PIXELS, Header
from svbrdf.io.images.rasters import Raster
from svbrdf.io.images.writing import check_format, encode_pixels, to_pixels
from svbrdf.io.materials.normals import decode_normals
from svbrdf.io.materials.sources import MaterialSource, Reading, StoredMaterial
from svbrdf.material import MAP_NAMES, Material

VERSION = 1
TEXT_KEY = "svbrdf-strip"
_MAPS = len(MAP_NAMES)
_SMALLEST_STACKED_TILE = 16
_SIZE_OF_2018 = 288, 5 * 288
"""Of the strips of Deschaintre et al. 2018, whose photo is linear."""


@dataclass(frozen=True)
class Layout:
    tile: tuple[int, int]
    """(height, width)"""
    rows: int
    photos: int
    encoding: Encoding | None = None
    """Known only where the file records its layout."""

    def cut(self, raster: Raster, row: int, column: int) -> Raster:
        height, width = self.tile
        return raster[row * height : (row + 1) * height, column * width : (column + 1) * width]

    def fits_row(self, raster: Raster, row: int) -> bool:
        """Whether the row has a normal map and a grey roughness map where this layout puts them."""
        step = slice(None, None, max(1, min(self.tile) // 32))
        normal = 2 * self.cut(raster, row, self.photos)[step, step].data() - 1
        roughness = self.cut(raster, row, self.photos + 2)[step, step].data()
        near_unit = ((normal.norm(dim=0) - 1).abs() < 0.3) & (normal[2] > -0.05)
        x, y, z = normal.mean((1, 2)).tolist()
        tint = (roughness.amax(0) - roughness.amin(0)).mean().item()
        return near_unit.float().mean().item() > 0.8 and z > max(abs(x), abs(y)) + 0.2 and tint < 0.03


def recorded_layout(file: File, header: Header) -> Layout | None:
    """The layout that `write_strip` noted in the file, unless an editor has changed the size since."""
    try:
        note = json.loads(header.text[TEXT_KEY])
        version = note["version"]
    except (KeyError, TypeError, ValueError):
        return None
    check_version(file, version, VERSION)
    try:
        tile, photos, encoding = (int(note["height"]), int(note["width"])), int(note["photos"]), note["encoding"]
        rows, leftover = divmod(header.size[0], tile[0])
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None
    if leftover or rows < 1 or photos < 0 or header.size[1] != (photos + _MAPS) * tile[1]:
        return None
    return Layout(tile, rows, photos, encoding) if encoding in get_args(Encoding) else None


def is_wide(size: tuple[int, int]) -> bool:
    """Wider than cameras shoot, so probably meant as a strip."""
    return size[1] > 3 * size[0]


def possible_layouts(size: tuple[int, int]) -> list[Layout]:
    """Every way to cut a (height, width) image into rows of four or more square tiles, fewest rows first."""
    height, width = size
    sides = [height // rows for rows in range(1, max(1, height // _SMALLEST_STACKED_TILE) + 1) if height % rows == 0]
    return [
        Layout((side, side), height // side, width // side - _MAPS)
        for side in sides
        if width % side == 0 and width // side >= _MAPS
    ]


def detect_layout(file: File, header: Header) -> Layout | None:
    """The layout that the content bears out. The size cannot: a 4:3 photo also cuts into rows of four."""
    return fitting_layout(read_raster(file, color=False)) if possible_layouts(header.size) else None


def fitting_layout(raster: Raster) -> Layout | None:
    layouts = possible_layouts(raster.size)
    fitting = (layout for layout in layouts if all(layout.fits_row(raster, row) for row in range(layout.rows)))
    return next(fitting, None)


def why_no_strip(file: File, size: tuple[int, int]) -> str:
    height, width = size
    if is_wide(size) and width % height:
        return (
            f"{file} is {width} × {height}, the wrong width for a strip: that is {width / height:.2f} square"
            " tiles, and a strip has a whole number, four or more"
        )
    return (
        f"{file} ({width} × {height}) is not a strip: its rows do not end in square normal, diffuse,"
        " roughness and specular tiles. To make a material from a photo, use svbrdf predict"
    )


def strip_sources(file: File, layout: Layout) -> list[MaterialSource]:
    """One a row."""
    return [
        MaterialSource(
            name=file.stem if layout.rows == 1 else f"{file.stem}_{row + 1}",
            kind="strip",
            files=(file.path,),
            key=str(row) if file.member is None else f"{file.member}:{row}",
            photo_count=layout.photos,
            reader=partial(_read_row, file, layout, row),
        )
        for row in range(layout.rows)
    ]


def _read_row(file: File, layout: Layout, row: int, reading: Reading) -> StoredMaterial:
    """Strips always have +Y up, whatever `reading` says."""
    raster = read_raster(file, color=False)
    size = layout.rows * layout.tile[0], (layout.photos + _MAPS) * layout.tile[1]
    if raster.size != size or (layout.encoding is None and not layout.fits_row(raster, row)):
        raise UserError(
            f"{file} is not laid out like the strips beside it: tile {layout.photos + 1} is no normal map,"
            f" or tile {layout.photos + 3} is not grey; move it to another folder"
        )
    *shots, normal, diffuse, roughness, specular = (
        layout.cut(raster, row, column) for column in range(layout.photos + _MAPS)
    )
    albedo = reading.albedo_encoding or "linear"
    maps = decode_normals(normal), diffuse.color(albedo), roughness.data([0]), specular.color(albedo)
    for image in maps[1:]:
        image.clamp_(0, 1)
    usual: Encoding = "linear" if raster.is_linear or raster.size == _SIZE_OF_2018 else "gamma22"
    encoding = reading.photo_encoding or layout.encoding or usual
    photos = torch.stack([shot.color(encoding) for shot in shots]) if shots else None
    origins = {"photos": f"{len(shots)}, read as {encoding}"} if shots else {}
    origins["maps"] = f"{file.name}, row {row + 1} of {layout.rows}, {raster.header.bits} bits"
    return StoredMaterial(Material(*maps), photos, origins=origins)


def write_strip(
    path: str | Path,
    material: Material,
    photos: Float[Tensor, "n 3 h w"] | None = None,
    encoding: Encoding = "gamma22",
    bits: int = 8,
) -> None:
    """Write a PNG strip. `photos` are linear, and are stored with `encoding`."""
    write_bytes(Path(path), encode_strip(material, photos, encoding, bits))


def encode_strip(
    material: Material, photos: Float[Tensor, "n 3 h w"] | None = None, encoding: Encoding = "gamma22", bits: int = 8
) -> bytes:
    """A text chunk records the tile size and the encoding, so tiles that are not square read back too."""
    (height, width), shots = material.size, [] if photos is None else list(photos)
    check_format(".png", bits)
    if any(shot.shape[1:] != material.size for shot in shots):
        raise UserError(f"the photos must have the maps' size, {width} × {height}")
    if height * width * (len(shots) + _MAPS) > MAX_PIXELS:
        raise UserError(
            f"a strip of {width} × {height} tiles is above the limit of"
            f" {MAX_PIXELS // 10**6} megapixels; use a material folder"
        )
    tiles = [(shot, lambda linear: encode(linear, encoding)) for shot in shots]
    tiles += [(material.normal, lambda normal: (normal + 1) / 2)]
    tiles += [(image, lambda linear: linear) for image in material.maps[1:]]
    pixels = np.empty((height, width * len(tiles), 3), np.uint8 if bits == 8 else np.uint16)
    for column, (image, curve) in enumerate(tiles):
        pixels[:, column * width : (column + 1) * width] = to_pixels(image, bits, curve)
    note = {"version": VERSION, "height": height, "width": width, "photos": len(shots), "encoding": encoding}
    return png.with_text(encode_pixels(pixels, ".png"), TEXT_KEY, json.dumps(note))
