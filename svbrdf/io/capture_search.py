"""Telling real captures from materials, among the paths that a user gave."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from svbrdf.errors import UserError
from svbrdf.io.captures import read_capture
from svbrdf.io.files import real_path, walk
from svbrdf.io.materials.folders import DOCUMENT
from svbrdf.io.materials.search import find_materials

logger = logging.getLogger(__name__)

CAPTURE_FILE = "capture.json"
SCAN_CAPTURE = "capture"
"""The subfolder of a result of `scan` that holds its aligned photos."""
SCAN_LAMPS = "lamps.lp"
"""The file of such a result that holds the directions of its lamps."""
Entry = TypeVar("Entry", bound=str | Path)


def split_captures(entries: Sequence[Entry], *, lamps: bool = False) -> tuple[list[Path], list[Entry]]:
    """The capture files that `entries` name, and the entries that stand for materials.

    A folder stands for the captures in it unless it holds a material. With `lamps`, `.lp` files count as captures.
    """
    captures: dict[Path, Path] = {}
    others = []
    for entry in entries:
        path = Path(entry)
        found = [file for file in find_captures(path) if lamps or not is_lamp_file(file)]
        if found and path.is_dir() and find_materials(path).sources:
            logger.warning("using the materials in %s; for its captures, name each %s", path, CAPTURE_FILE)
            found = []
        captures |= {real_path(file): file for file in found}
        if not found:
            others.append(entry)
    return list(captures.values()), others


def find_captures(path: Path) -> list[Path]:
    """The capture files and `.lp` files in a folder and its subfolders, or `path` itself if it is one."""
    if path.is_dir():
        files = (file for _, files in walk(path, []) for file in files)
        return [file for file in files if file.name == CAPTURE_FILE or (is_lamp_file(file) and not _is_scans(file))]
    named = (path.suffix.lower() == ".json" and path.name != DOCUMENT) or is_lamp_file(path)
    return [path] if named and path.is_file() else []


def _is_scans(lamp_file: Path) -> bool:
    return lamp_file.name == SCAN_LAMPS and (lamp_file.parent / DOCUMENT).is_file()


def scan_folder(capture: Path) -> Path | None:
    """The result of `scan` that `capture` is part of, if any."""
    folder = real_path(capture).parent
    return folder.parent if folder.name == SCAN_CAPTURE and (folder.parent / DOCUMENT).is_file() else None


def is_lamp_set(path: Path) -> bool:
    """Of a capture file or an `.lp` file. Why one cannot be read is left for its reader to say."""
    with suppress(UserError):
        return is_lamp_file(path) or read_capture(path).has_lamp
    return False


def is_lamp_file(path: Path) -> bool:
    return path.suffix.lower() == ".lp"


def capture_name(path: Path) -> str:
    if scan := scan_folder(path):
        return scan.name
    return real_path(path).parent.name if path.name == CAPTURE_FILE or is_lamp_file(path) else path.stem
