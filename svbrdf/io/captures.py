"""capture.json: aligned photos, and where the light and the camera were for each."""

import difflib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.io.atomic import write_text
from svbrdf.io.documents import read_document
from svbrdf.io.files import File
from svbrdf.render import standard

VERSION = 1
_PHOTO_KEYS = ("file", "light", "camera")
_LARGEST_NUMBER = 1e18
"""Its square still fits in float32."""


@dataclass(frozen=True)
class Capture:
    files: list[Path]
    lights: Float[Tensor, "n 3"]
    cameras: Float[Tensor, "n 3"]
    encoding: Encoding | None = None
    intensity: Float[Tensor, "3"] | None = None
    placed: bool = True
    """False where nobody recorded the positions. `lights` and `cameras` then hold the standard one."""

    @property
    def has_lamp(self) -> bool:
        """Whether the light moves under a fixed camera, as no flash does."""
        return bool((self.cameras == self.cameras[0]).all() and (self.lights != self.lights[0]).any())

    @staticmethod
    def unplaced(files: list[Path], encoding: Encoding | None = None, intensity: Tensor | None = None) -> "Capture":
        above = torch.tensor(standard.FLASH_POSITIONS[0]).expand(len(files), 3)
        return Capture(files, above, above, encoding, intensity, placed=False)


def read_capture(path: str | Path, *, need_positions: bool = True) -> Capture:
    """Read a capture file, or the capture.json in a folder. Every photo that it names must exist.

    Without `need_positions`, a file in which no photo has a light or a camera is read too.
    """
    path = Path(path) / "capture.json" if Path(path).is_dir() else Path(path)
    document = read_document(File(path), VERSION)
    _check_keys(str(path), document, ("version", "encoding", "intensity", "photos"), required=("photos",))
    if not isinstance(document["photos"], list) or not document["photos"]:
        raise UserError(f"{path}: 'photos' must be a list of one or more photos")

    placed = need_positions or any(isinstance(p, dict) and p.keys() & {"light", "camera"} for p in document["photos"])
    files, lights, cameras = [], [], []
    for number, photo in enumerate(document["photos"], 1):
        where = f"{path}, photo {number}"
        if not isinstance(photo, dict):
            raise UserError(f"{where}: must be an object with 'file', 'light' and 'camera'")
        _check_keys(where, photo, _PHOTO_KEYS, required=_PHOTO_KEYS if placed else ("file",))
        files.append(_photo_path(where, path.parent, photo["file"]))
        if placed:
            lights.append(_position(where, "light", photo["light"]))
            cameras.append(_position(where, "camera", photo["camera"]))
    encoding, intensity = _encoding(path, document.get("encoding")), _intensity(path, document.get("intensity"))
    if not placed:
        return Capture.unplaced(files, encoding, intensity)
    return Capture(files, torch.tensor(lights), torch.tensor(cameras), encoding, intensity)


def write_capture(path: str | Path, capture: Capture) -> None:
    """Write `capture` with one photo a line, and paths relative to the file."""
    write_text(Path(path), capture_text(capture, Path(path).parent))


def capture_text(capture: Capture, folder: Path) -> str:
    """The content of a capture file in `folder`."""

    def numbers(values: Tensor) -> list[float]:
        return [float(f"{value:.7g}") for value in values.flatten().tolist()]

    head: dict[str, Any] = {"version": VERSION}
    if capture.encoding is not None:
        head["encoding"] = capture.encoding
    if capture.intensity is not None:
        head["intensity"] = numbers(capture.intensity.expand(3))
    photos = []
    for file, light, camera in zip(capture.files, capture.lights, capture.cameras, strict=True):
        relative = Path(os.path.relpath(Path(file).resolve(), folder.resolve())).as_posix()
        photo = {"file": relative, "light": numbers(light), "camera": numbers(camera)}
        photos.append(f"  {json.dumps(photo, ensure_ascii=False)}")
    return json.dumps(head).removesuffix("}") + ',\n "photos": [\n' + ",\n".join(photos) + "\n ]}\n"


def _check_keys(where: str, given: dict[str, Any], known: Sequence[str], required: Sequence[str]) -> None:
    for key in given:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, 1)
            hint = f"did you mean '{close[0]}'?" if close else f"the keys are {', '.join(known)}"
            raise UserError(f"{where}: unknown key '{key}'; {hint}")
    for key in required:
        if key not in given:
            raise UserError(f"{where}: '{key}' is missing")


def _photo_path(where: str, folder: Path, name: Any) -> Path:
    if not isinstance(name, str) or not name:
        raise UserError(f"{where}: 'file' must be a file name in quotes")
    # JSON reads the \t of "shots\top.jpg" as a tab, which no file name holds.
    for character, letter in zip("\b\f\n\r\t", "bfnrt", strict=True):
        name = name.replace(character, f"/{letter}")
    file = folder / name.replace("\\", "/")
    if not file.is_file():
        raise UserError(f"{where}: {file} does not exist; paths are relative to the capture file")
    return file


def _three_numbers(value: Any) -> list[float] | None:
    if not isinstance(value, list) or len(value) != 3:
        return None
    if all(type(item) in (int, float) and abs(item) < _LARGEST_NUMBER for item in value):
        return [float(item) for item in value]
    return None


def _position(where: str, key: str, value: Any) -> list[float]:
    position = _three_numbers(value)
    if position is None:
        raise UserError(f"{where}: '{key}' must be three numbers, as in [0, 0, 2.75], not {json.dumps(value)}")
    if position[2] <= 0:
        raise UserError(f"{where}: '{key}' has z = {position[2]:g}; it must be above the surface, at z > 0")
    return position


def _encoding(path: Path, value: Any) -> Encoding | None:
    if value is None:
        return None
    for encoding in get_args(Encoding):
        if str(value).strip().lower() == encoding:
            return encoding
    raise UserError(f"{path}: 'encoding' must be srgb, gamma22 or linear, not {json.dumps(value)}")


def _intensity(path: Path, value: Any) -> Tensor | None:
    if value is None:
        return None
    rgb = _three_numbers(value if isinstance(value, list) else [value] * 3)
    if rgb is None or min(rgb) <= 0:
        raise UserError(f"{path}: 'intensity' must be a number above 0 or three of them, not {json.dumps(value)}")
    return torch.tensor(rgb)
