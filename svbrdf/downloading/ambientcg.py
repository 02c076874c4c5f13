"""ambientCG, through version 2 of its API: https://docs.ambientcg.com/api/v2/full_json/"""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from svbrdf.downloading.assets import MAPS, Asset
from svbrdf.downloading.transfer import get_file, get_json
from svbrdf.errors import UserError
from svbrdf.io.files import File, zip_members

NAME = "ambientCG"
PAGE = 100


class _Entry(BaseModel):
    assetId: str
    displayCategory: str | None = None
    downloadFolders: Any = None


class _Page(BaseModel):
    numberOfResults: int
    foundAssets: list[_Entry]


def assets(names: Sequence[str], resolution: str) -> Iterator[Asset]:
    """Those of `names` that exist, or all materials."""
    filters = [{"id": ",".join(names[start : start + PAGE])} for start in range(0, len(names), PAGE)]
    for chosen in filters or [{}]:
        for entry in _entries(chosen):
            yield Asset(
                name=entry.assetId,
                provider=NAME,
                resolution=resolution,
                categories=(entry.displayCategory,) if entry.displayCategory else (),
                page=f"https://ambientcg.com/view?id={entry.assetId}",
                fetch=partial(_fetch, entry, resolution),
            )


def _entries(chosen: dict[str, str]) -> Iterator[_Entry]:
    url = os.environ.get("SVBRDF_AMBIENTCG_URL", "https://ambientcg.com").rstrip("/") + "/api/v2/full_json"
    query = {"type": "Material", "sort": "Alphabet", "include": "displayData,downloadData", **chosen}
    offset = 0
    while True:
        page = get_json(url, _Page, **query, limit=PAGE, offset=offset)
        yield from page.foundAssets
        offset += len(page.foundAssets)
        if not page.foundAssets or offset >= page.numberOfResults:
            return


def _fetch(entry: _Entry, resolution: str, work: Path) -> dict[str, File]:
    try:
        listed = entry.downloadFolders["default"]["downloadFiletypeCategories"]["zip"]["downloads"]
        # The API's makers ask for downloadLink, which counts the download and then redirects.
        zips = {item["attribute"]: (str(item["downloadLink"]), int(item["size"])) for item in listed}
    except (KeyError, TypeError, ValueError):
        raise UserError("ambientCG lists no zip of it") from None
    kinds = [kind for kind in (f"{resolution.upper()}-JPG", f"{resolution.upper()}-PNG") if kind in zips]
    if not kinds:
        raise UserError(f"it comes only as {', '.join(zips)}: choose another --resolution")
    url, size = zips[kinds[0]]
    get_file(url, path := work / f"{kinds[0]}-{size}.zip", size)
    files = [File(path, member) for member in zip_members(path)]
    return {name: file for file in files for name in MAPS if file.stem.endswith(f"_{name}")}
