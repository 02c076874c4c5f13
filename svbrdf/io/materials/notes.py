"""What material.json says of a material besides its maps: its real width, and where it came from."""

import json
from dataclasses import dataclass, field
from typing import Any

from svbrdf.errors import UserError
from svbrdf.io.documents import read_document
from svbrdf.io.files import File
from svbrdf.io.materials.folders import DOCUMENT, DOCUMENT_DEPTH, VERSION, WIDTH_KEY
from svbrdf.io.materials.sources import MaterialSource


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
