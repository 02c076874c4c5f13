"""Reading our material.json: what it says of a material besides the four maps."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

from svbrdf.io.documents import read_document, validated
from svbrdf.io.files import File
from svbrdf.io.materials.folders import DOCUMENT, DOCUMENT_DEPTH, EXTRA_NAME, VERSION
from svbrdf.io.materials.sources import MaterialSource

_Level = Annotated[float, Field(gt=-1e30, lt=1e30)]


class Extra(BaseModel):
    channels: int = Field(ge=1)
    black: _Level
    white: _Level


class Notes(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    width_metres: float | None = Field(default=None, gt=1e-30, lt=1e30)
    """Across the image's columns."""
    height_range: float | None = Field(default=None, ge=0, lt=1e30)
    extras: dict[Annotated[str, StringConstraints(pattern=f"^{EXTRA_NAME.pattern}$")], Extra] = {}
    source: dict[str, Any] = {}

    @field_validator("source", mode="before")
    @classmethod
    def _ignore_other_sources(cls, source: Any) -> Any:
        return source if isinstance(source, dict) else {}


def is_our_document(file: File) -> bool:
    """Other programs write a material.json too. One that cannot be parsed counts as ours, to be reported."""
    try:
        with file.open() as stream:
            document = json.load(stream)
    except (ValueError, RecursionError):
        return True
    return isinstance(document, dict) and (type(document.get("version")) is int or "height_range" in document)


def notes_in(document: File) -> Notes:
    return validated(Notes, read_document(document, VERSION, DOCUMENT_DEPTH), document)


def read_notes(material: MaterialSource) -> Notes:
    """Empty for a material with no material.json of ours."""
    path = next((file for file in material.files if file.name == DOCUMENT), None)
    return Notes() if path is None else notes_in(File(path))
