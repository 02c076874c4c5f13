"""Our material.json: what it says of a material besides the four maps, and the steps that made it."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from svbrdf.io.documents import read_document, validated
from svbrdf.io.files import File
from svbrdf.io.materials.folders import DOCUMENT_DEPTH, EXTRA_NAME, VERSION

MAX_STEPS = 100
"""So that the record stays small after any number of edits."""
_STEP_DEPTH = 8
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
    """Surface units between black and white."""
    extras: dict[Annotated[str, StringConstraints(pattern=f"^{EXTRA_NAME.pattern}$")], Extra] = {}
    source: Any = None

    @property
    def steps(self) -> list[dict[str, Any]]:
        """Newest first."""
        return _steps(self.source)

    def as_earlier(self) -> dict[str, Any]:
        """For the record of a new step: "from" is the step before it, and "before" the older ones, the first too."""
        last, *older = self.steps or [{}]
        older[MAX_STEPS - 2 : -1] = []
        return {key: value for key, value in (("from", last), ("before", older)) if value}


def notes_in(document: File | None) -> Notes:
    return validated(Notes, read_document(document, VERSION, DOCUMENT_DEPTH), document) if document else Notes()


def is_our_document(file: File) -> bool:
    """Other programs write a material.json too. One that cannot be parsed counts as ours, to be reported."""
    try:
        with file.open() as stream:
            document = json.load(stream)
    except (ValueError, RecursionError):
        return True
    return isinstance(document, dict) and (type(document.get("version")) is int or "height_range" in document)


def _steps(source: Any) -> list[dict[str, Any]]:
    """Version 0.1.0 nested each step in the "from" of the next."""
    if not source or not isinstance(source, dict):
        return []
    own = {key: value for key, value in source.items() if key not in ("from", "before")}
    older = source["before"] if isinstance(source.get("before"), list) else []
    return [_pruned(own), *_steps(source.get("from")), *(_pruned(step) for step in older if isinstance(step, dict))]


def _pruned(value: Any, depth: int = _STEP_DEPTH) -> Any:
    """Another program's record may be nested so deeply that ours would not be read back."""
    if isinstance(value, dict):
        return {key: _pruned(item, depth - 1) for key, item in value.items()} if depth else None
    if isinstance(value, list):
        return [_pruned(item, depth - 1) for item in value] if depth else None
    return value
