"""The lists of materials behind the packaged weights, and those of them that only a person can fetch."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import yaml

from svbrdf.downloading import ambientcg, polyhaven
from svbrdf.downloading.assets import Asset, named
from svbrdf.errors import UserError
from svbrdf.io.materials import MaterialSource
from svbrdf.material import Material

SETS = ("train-set", "test-set")
SIZE = 512
WITHOUT_API = {"3dtextures.me": "https://3dtextures.me", "cgbookcase": "https://www.cgbookcase.com"}


def names_by_provider(name: str) -> dict[str, list[str]]:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())[name]


def assets(name: str, only: Sequence[str], fetched: Sequence[MaterialSource], problems: list[str]) -> Iterator[Asset]:
    """Of the set `name`, all or `only` some. Among those that the user `fetched`, Bark01_1K serves for Bark_01."""
    wanted = {each.casefold() for each in only}
    for provider, listed in names_by_provider(name).items():
        listed = [each for each in listed if not wanted or each.casefold() in wanted]
        if provider in WITHOUT_API:
            for each in listed:
                matches = [source for source in fetched if _key(source.name) == _key(each)]
                fetch = partial(_read, matches) if matches else None
                yield Asset(name=each, provider=provider, page=WITHOUT_API[provider], fetch=fetch)
        elif listed:
            offered = (ambientcg if provider == ambientcg.NAME else polyhaven).assets(listed, "1k")
            yield from named(offered, listed, provider, problems)


def _read(matches: list[MaterialSource], work: Path) -> Material:
    if len(matches) > 1:
        raise UserError(f"both {matches[0].files[0]} and {matches[1].files[0]} could be it: keep one in --from")
    return matches[0].read().material


def _key(name: str) -> str:
    """Up to the end of the first number. The lists say cgbookcase_ where a name would clash with another provider's."""
    stem = re.split(r"(?<=\d)(?!\d)", name.casefold().removeprefix("cgbookcase_"))[0]
    return re.sub(r"\W|_", "", stem)
