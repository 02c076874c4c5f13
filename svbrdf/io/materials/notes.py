"""What material.json says of a material besides its maps: its real width, and where it came from."""

import json
from dataclasses import dataclass, field
from typing import Any

from svbrdf.errors import UserError
from svbrdf.io.documents import read_document
from svbrdf.io.files import File
from svbrdf.io.materials.folders import DOCUMENT, DOCUMENT_DEPTH, VERSION
from svbrdf.io.materials.sources import MaterialSource

WIDTH_KEY = "width_metres"


@dataclass(frozen=True)
class Notes:
    width_metres: float | None = None
    """Across the image's columns."""
    source: dict[str, Any] = field(default_factory=dict)


def read_notes(material: MaterialSource) -> Notes:
    """Empty for a material with no material.json of ours."""
    path = next((file for file in material.files if file.name == DOCUMENT), None)
    if path is None:
        return Notes()
    document = read_document(File(path), VERSION, DOCUMENT_DEPTH)
    width, source = document.get(WIDTH_KEY), document.get("source")
    if width is not None and not (type(width) in (int, float) and 1e-30 < width < 1e30):
        raise UserError(f"{path}: '{WIDTH_KEY}' must be a length in metres above 0, not {json.dumps(width)[:40]}")
    return Notes(width and float(width), source if isinstance(source, dict) else {})


def with_width(contents: dict[str, bytes], width_metres: float | None) -> dict[str, bytes]:
    """The files from `encode_material`, with the real width in their material.json."""
    if width_metres is None:
        return contents
    document = json.loads(contents[DOCUMENT])
    document = {"version": document.pop("version"), WIDTH_KEY: width_metres, **document}
    return contents | {DOCUMENT: (json.dumps(document, indent=2) + "\n").encode()}
