"""An RTI `.lp` file: a count, and then for each photo its name and the direction to its lamp."""

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.errors import UserError
from svbrdf.io.files import File

MAX_BYTES = 2**20
_DEEPEST = 16
"""The most folders of a listed path that are looked for."""


@dataclass(frozen=True)
class LampPositions:
    files: list[Path]
    directions: Float[Tensor, "n 3"]
    """Of unit length."""


def read_lamp_positions(path: Path, photos: Sequence[Path] = ()) -> LampPositions:
    """Every photo that the file names must exist. A dome's file names none of the `photos`, and is in their order."""
    names, directions = read_directions(path)
    found = [_find(path.absolute().parent, name) for name in names]
    if len(photos) == len(names) and not any(found):
        return LampPositions(list(photos), directions)
    for index, (name, file) in enumerate(zip(names, found, strict=True)):
        if file is None:
            raise UserError(f"{path}: {name[-200:]} was not found; put the photos beside the .lp file")
        if found.index(file) < index:
            raise UserError(f"{path}: {file} is listed twice; each lamp needs a photo of its own")
    return LampPositions(list(filter(None, found)), directions)


def read_directions(path: Path) -> tuple[list[str], Float[Tensor, "n 3"]]:
    """The names as they are written, and unit vectors."""
    content = File(path).read(MAX_BYTES, "an .lp file")
    text = content.decode(json.detect_encoding(content), "replace")
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    if not lines or not lines[0][1].lstrip("0").isdecimal():
        raise UserError(f"{path} must start with the number of photos, and then have a line `FILE X Y Z` for each")
    if lines[0][1].lstrip("0") != str(len(lines) - 1):
        raise UserError(f"{path} announces {lines[0][1][:20]} photos and lists {len(lines) - 1}; mend its first line")
    rows = {number: line.rsplit(maxsplit=3) for number, line in lines[1:]}
    directions = [_direction(f"{path}, line {number}", row[1:]) for number, row in rows.items()]
    return [row[0].strip('"') for row in rows.values()], torch.tensor(directions)


def lamp_text(names: Sequence[str], directions: Float[Tensor, "n 3"]) -> str:
    """The content of an `.lp` file."""
    rows = zip(names, directions.tolist(), strict=True)
    return f"{len(names)}\n" + "".join(
        f"{' '.join(name.splitlines())} {x:.6f} {y:.6f} {z:.6f}\n" for name, (x, y, z) in rows
    )


def _direction(where: str, numbers: list[str]) -> list[float]:
    try:
        x, y, z = (float(number.replace(",", ".")) for number in numbers)
    except ValueError:
        raise UserError(f"{where}: write a file's name and three numbers, as in `a.jpg 0.5 0 0.87`") from None
    length = math.hypot(x, y, z)
    if not 0 < length < math.inf:
        raise UserError(f"{where}: {x:g} {y:g} {z:g} is no direction")
    return [x / length, y / length, z / length]


def _find(folder: Path, name: str) -> Path | None:
    """The path is often that of another machine, so its last parts are looked for here, and beside this folder."""
    path = PureWindowsPath(name)
    parts = path.parts[bool(path.anchor) :][-_DEEPEST:]
    places = [folder / Path(*parts[first:]) for first in range(len(parts))]
    places += [folder.parent / Path(*parts[first:]) for first in range(len(parts) - 1)] + [folder / name]
    places += [folder.parent / "jpeg-exports" / path.name]
    for place in places:
        if os.path.isfile(place):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
            return place
    # Windows ignores case, and a letter of one of its code pages has been read as U+FFFD.
    pattern = re.compile(re.escape(path.name).replace("\ufffd", "."), re.IGNORECASE)
    for parent in filter(os.path.isdir, (place.parent for place in places)):
        if len(alike := [file for file in parent.iterdir() if pattern.fullmatch(file.name)]) == 1:
            return alike[0]
    return None
