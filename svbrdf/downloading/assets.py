"""A material that a provider offers, and choosing among them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from svbrdf.errors import UserError
from svbrdf.io.files import File

MAPS = ("Color", "NormalGL", "Roughness", "Metalness", "Displacement", "Opacity", "ARM")
"""How the files' names end, whatever the provider calls them. ARM packs occlusion, roughness and metalness."""


@dataclass(frozen=True, kw_only=True)
class Asset:
    name: str
    provider: str
    fetch: Callable[[Path], dict[str, File]] = field(repr=False)
    """Gives the file of each of its MAPS. It works in the given folder, where it goes on from an earlier try."""
    categories: tuple[str, ...] = ()
    licence: str = "CC0 1.0"
    author: str | None = None
    page: str | None = None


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
