"""The folder of one downloaded material: its maps, and a note of where they came from."""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from svbrdf.color import linear_to_srgb
from svbrdf.downloading.assets import MAPS, Asset
from svbrdf.errors import UserError
from svbrdf.io.atomic import write_bytes, write_text
from svbrdf.io.documents import read_document
from svbrdf.io.files import File
from svbrdf.io.images.writing import to_pixels
from svbrdf.io.materials import read_material
from svbrdf.io.outputs import Output, written_by
from svbrdf.material import Material
from svbrdf.material.metalness import to_metalness

NOTE = "source.json"
VERSION = 1
_SUFFIXES = (".jpg", ".png")
_JPEG: dict[str, dict[str, Any]] = {
    "Color": {"quality": 86, "subsampling": "4:2:0"},
    "NormalGL": {"quality": 88, "subsampling": "4:4:4"},
    "Roughness": {"quality": 80},
    "Metalness": {"quality": 80},
    "Opacity": {"quality": 95},
}
"""As in the files that the packaged weights were trained and tested on."""


def possible_files(name: str) -> list[str]:
    return [*(f"{name}_{kind}{suffix}" for kind in MAPS for suffix in _SUFFIXES), NOTE]


def store(asset: Asset, output: Output, work: Path, size: int | None) -> None:
    """Fetch it, and write its own files or else a square of `size`."""
    assert asset.fetch
    maps, name = asset.fetch(work), output.folder.name
    if size and isinstance(maps, dict):
        shutil.rmtree(work / "maps", ignore_errors=True)
        _store_originals(work / "maps", "map", {kind: file for kind, file in maps.items() if kind != "Displacement"})
        maps = read_material(work / "maps")
    with output.writing() as folder:
        if isinstance(maps, dict):
            _store_originals(folder, name, maps)
        else:
            _store_square(folder, name, maps, size or max(maps.size))
        credit = {key: getattr(asset, key) for key in ("categories", "licence", "author", "page")}
        files = sorted(file.name for file in folder.iterdir())
        note = {"version": VERSION, **_identity(asset, size), **credit, "files": files}
        write_text(folder / NOTE, json.dumps(note, indent=2) + "\n")


def _store_originals(folder: Path, name: str, files: dict[str, File]) -> None:
    lacking = [kind for kind in ("Color", "NormalGL", "Roughness") if kind not in files]
    if lacking and not (lacking == ["Roughness"] and "ARM" in files):
        raise UserError(f"it has no {' or '.join(lacking)} map")
    for kind, file in files.items():
        if file.suffix not in _SUFFIXES:
            raise UserError(f"its {kind} map is {file.name}, neither JPEG nor PNG")
        with file.open() as stream:
            write_bytes(folder / f"{name}_{kind}{file.suffix}", stream.read())


def _store_square(folder: Path, name: str, material: Material, side: int) -> None:
    """As JPEG of `side` × `side`. An oblong material is repeated to a square, which keeps its shapes and its wrap."""
    rows, columns = material.size
    down, across = max(1, round(columns / rows)), max(1, round(rows / columns))
    square = material.map(lambda image: image.tile(down, across)).resized((side, side))
    color, metalness = to_metalness(square, authored=True)
    images = {"Color": linear_to_srgb(color), "NormalGL": (square.normal + 1) / 2, "Roughness": square.roughness}
    if torch.any(metalness >= 0.5 / 255):
        images["Metalness"] = metalness
    if "opacity" in square.extras:
        images["Opacity"] = square.extras["opacity"]
    for kind, image in images.items():
        pixels = to_pixels(image, 8)
        Image.fromarray(pixels if len(image) == 3 else pixels[..., 0]).save(
            folder / f"{name}_{kind}.jpg", **_JPEG[kind]
        )


def _identity(asset: Asset, size: int | None) -> dict[str, Any]:
    return {"name": asset.name, "provider": asset.provider, "resolution": asset.resolution, "size": size}


def is_stored(folder: Path, asset: Asset, size: int | None, *, unchanged: bool) -> bool:
    """Whether `folder` holds an earlier download of the same, and no file is missing or empty.

    `unchanged` also compares each file with its checksum, which reads the whole library.
    """

    def is_whole(file: Path) -> bool:
        return written_by(file) == "download" if unchanged else file.is_file() and file.stat().st_size > 0

    try:
        found = read_document(File(folder / NOTE), VERSION)
    except UserError:
        return False
    files = found.get("files")
    whole = isinstance(files, list) and all(is_whole(folder / str(file)) for file in files)
    return whole and all(found.get(key) == value for key, value in _identity(asset, size).items())
