"""Poly Haven, through its public API: https://github.com/Poly-Haven/Public-API"""

import logging
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError

from svbrdf.downloading.assets import Asset
from svbrdf.downloading.transfer import get_file, get_json
from svbrdf.errors import UserError
from svbrdf.io.files import File

logger = logging.getLogger(__name__)

NAME = "Poly Haven"
_KEYS = {
    "NormalGL": "nor_gl",
    "Roughness": "rough",
    "Metalness": "metal",
    "Displacement": "displacement",
    "Opacity": "alpha",
}


class _Entry(BaseModel):
    category: str | None = None
    """A path, such as Brick & Block/Clay Brick."""
    categories: list[str] = []
    authors: dict[str, Any] = {}


class _Download(BaseModel):
    url: str
    size: int
    md5: str = Field(pattern="^[0-9a-f]{32}$")


def assets(names: Sequence[str], resolution: str) -> Iterator[Asset]:
    """All textures, whatever the `names`: the list comes whole, with no pages."""
    logger.info("Powered by Poly Haven")  # The API's terms ask for this credit.
    for name, entry in sorted(get_json(f"{_api()}/assets", dict[str, _Entry], type="textures").items()):
        yield Asset(
            name=name,
            provider=NAME,
            resolution=resolution,
            categories=(*(entry.category.split("/") if entry.category else ()), *entry.categories),
            author=", ".join(entry.authors) or None,
            page=f"https://polyhaven.com/a/{name}",
            fetch=partial(_fetch, name, resolution),
        )


def _api() -> str:
    return os.environ.get("SVBRDF_POLYHAVEN_URL", "https://api.polyhaven.com").rstrip("/")


def _fetch(name: str, resolution: str, work: Path) -> dict[str, File]:
    listed = get_json(f"{_api()}/files/{quote(name, safe='')}", dict[str, dict[str, Any]])
    tree = {key.lower(): sizes for key, sizes in listed.items()}
    # Some textures come in several colours, as col_1, col_2 and so on.
    colors = sorted(key for key in tree if key.startswith(("diff", "col", "albedo")))
    keys = {"Color": "diffuse" if "diffuse" in tree or not colors else colors[0], **_KEYS}
    if "rough" not in tree:
        keys["ARM"] = "arm"
    files = {}
    for target, key in keys.items():
        if key not in tree:
            continue
        if resolution not in tree[key]:
            raise UserError(f"it comes only at {', '.join(tree[key])}: choose another --resolution")
        try:
            suffix = next(suffix for suffix in ("jpg", "png") if suffix in tree[key][resolution])
            item = _Download.model_validate(tree[key][resolution][suffix])
        except (StopIteration, TypeError, ValidationError):
            raise UserError(f"Poly Haven lists no JPEG or PNG of its {key} map") from None
        get_file(item.url, path := work / f"{target}-{item.md5[:8]}.{suffix}", item.size, item.md5)
        files[target] = File(path)
    return files
