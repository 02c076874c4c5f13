"""Telling real captures from materials, among the paths that a user gave."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from svbrdf.io.files import real_path, walk
from svbrdf.io.materials.folders import DOCUMENT
from svbrdf.io.materials.search import find_materials

logger = logging.getLogger(__name__)

CAPTURE_FILE = "capture.json"
Entry = TypeVar("Entry", bound=str | Path)


def split_captures(entries: Sequence[Entry], *, lamps: bool = False) -> tuple[list[Path], list[Entry]]:
    """The capture files that `entries` name, and the entries that stand for materials.

    A folder stands for the captures in it unless it holds a material. With `lamps`, `.lp` files count as captures.
    """
    captures: dict[Path, Path] = {}
    others = []
    for entry in entries:
        path, found = Path(entry), []
        if path.is_file() and (
            (path.suffix.lower() == ".json" and path.name != DOCUMENT) or (lamps and is_lamp_file(path))
        ):
            found = [path]
        elif path.is_dir():
            found = [
                file
                for _, files in walk(path, [])
                for file in files
                if file.name == CAPTURE_FILE or (lamps and is_lamp_file(file))
            ]
            if found and find_materials(path).sources:
                logger.warning("using the materials in %s; for its captures, name each %s", path, CAPTURE_FILE)
                found = []
        captures |= {real_path(file): file for file in found}
        if not found:
            others.append(entry)
    return list(captures.values()), others


def is_lamp_file(path: Path) -> bool:
    return path.suffix.lower() == ".lp"


def capture_name(path: Path) -> str:
    return real_path(path).parent.name if path.name == CAPTURE_FILE or is_lamp_file(path) else path.stem
