"""A material that a provider offers, and choosing among them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from svbrdf.errors import UserError
from svbrdf.io.files import File
from svbrdf.material import Material

MAPS = ("Color", "NormalGL", "Roughness", "Metalness", "Displacement", "Opacity", "ARM")
"""How the files' names end, whatever the provider calls them. ARM packs occlusion, roughness and metalness."""


@dataclass(frozen=True, kw_only=True)
class Asset:
    name: str
    provider: str
    fetch: Callable[[Path], dict[str, File] | Material] | None
    """Gives the file of each of its MAPS, or the material. It works in the given folder, where it goes on from an
    earlier try. None where only a person can fetch it."""
    resolution: str | None = None
    categories: tuple[str, ...] = ()
    licence: str = "CC0 1.0"
    author: str | None = None
    page: str | None = None


def named(assets: Iterable[Asset], names: Collection[str], where: str, problems: list[str]) -> Iterator[Asset]:
    """Case does not count. A name that no asset has goes into `problems`."""
    lacking = {name.casefold(): name for name in names}
    yield from (asset for asset in assets if lacking.pop(asset.name.casefold(), None))
    problems += [f"{name}: {where} has no material of that name" for name in lacking.values()]


def in_categories(assets: Iterable[Asset], categories: Collection[str]) -> Iterator[Asset]:
    """Case, spaces and punctuation do not count. A category that no asset has is an error, which lists the others."""
    wanted = {_plain(category) for category in categories}
    seen: dict[str, str] = {}
    for asset in assets:
        own = {_plain(category): category for category in asset.categories}
        seen |= own
        if not wanted or wanted & own.keys():
            yield asset
    if unknown := [category for category in categories if _plain(category) not in seen]:
        raise UserError(f"no category '{unknown[0]}': use one of {', '.join(sorted(seen.values())) or 'none'}")


def _plain(category: str) -> str:
    return re.sub(r"\W|_", "", category).casefold()
