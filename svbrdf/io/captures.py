"""capture.json: aligned photos, and where the light and the camera were for each."""

import difflib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import torch
from jaxtyping import Float
from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from torch import Tensor

from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.io.atomic import write_text
from svbrdf.io.documents import read_document
from svbrdf.io.files import File
from svbrdf.render import standard

VERSION = 1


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


_Number = Annotated[float, Field(strict=True, gt=-1e18, lt=1e18)]
"""Its square still fits in float32."""
_Positive = Annotated[_Number, Field(gt=0)]
_MEANINGS = {
    "photos": "a list of one or more photos, each with 'file', 'light' and 'camera'",
    "file": "a file name in quotes",
    "light": "three numbers with z above the surface, as in [0, 0, 2.75]",
    "camera": "three numbers with z above the surface, as in [0, 0, 2.75]",
    "encoding": "srgb, gamma22 or linear",
    "intensity": "a number above 0, or three of them",
}


class _Photo(BaseModel, extra="forbid"):
    file: str = Field(min_length=1)
    light: tuple[_Number, _Number, _Positive] | None = None
    camera: tuple[_Number, _Number, _Positive] | None = None


class _Document(BaseModel, extra="forbid"):
    version: float = VERSION
    encoding: Annotated[Encoding, BeforeValidator(lambda value: str(value).strip().lower())] | None = None
    intensity: _Positive | tuple[_Positive, _Positive, _Positive] | None = None
    photos: list[_Photo] = Field(min_length=1)


def read_capture(path: str | Path, *, need_positions: bool = True) -> Capture:
    """Read a capture file, or the capture.json in a folder. Every photo that it names must exist.

    Without `need_positions`, a file in which no photo has a light or a camera is read too.
    """
    path = Path(path) / "capture.json" if Path(path).is_dir() else Path(path)
    try:
        document = _Document.model_validate(read_document(File(path), VERSION))
    except ValidationError as error:
        raise UserError(f"{path}{_mistake(error)}") from None
    photos, intensity = document.photos, torch.tensor(document.intensity).expand(3) if document.intensity else None
    files = [_photo_path(path, photo.file) for photo in photos]
    if not need_positions and not any(photo.light or photo.camera for photo in photos):
        return Capture.unplaced(files, document.encoding, intensity)
    for number, photo in enumerate(photos, 1):
        if not (photo.light and photo.camera):
            raise UserError(f"{path}, photo {number}: '{'camera' if photo.light else 'light'}' is missing")
    lights, cameras = torch.tensor([(photo.light, photo.camera) for photo in photos]).unbind(1)
    return Capture(files, lights, cameras, document.encoding, intensity)


def _mistake(error: ValidationError) -> str:
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = first["loc"]
    where, key = (f", photo {int(place[1]) + 1}", place[2]) if place[0] == "photos" and place[2:] else ("", place[0])
    if first["type"] != "extra_forbidden":
        return f"{where}: '{key}' must be {_MEANINGS[str(key)]}"
    close = difflib.get_close_matches(str(key).lower(), _MEANINGS, 1)
    return f"{where}: unknown key '{key}'" + "".join(f"; did you mean '{each}'?" for each in close)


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


def _photo_path(capture: Path, name: str) -> Path:
    # JSON reads the \t of "shots\top.jpg" as a tab, which no file name holds.
    for character, letter in zip("\b\f\n\r\t", "bfnrt", strict=True):
        name = name.replace(character, f"/{letter}")
    file = capture.parent / name.replace("\\", "/")
    if not file.is_file():
        raise UserError(f"{capture}: {file} does not exist; paths are relative to the capture file")
    return file
