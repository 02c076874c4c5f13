"""The lists of materials behind the packaged weights, and those of them that only a person can fetch."""

import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from svbrdf.errors import UserError
from svbrdf.io.materials import MaterialSource

SETS = ("train-set", "test-set")
SIZE = 512
WITHOUT_API = {"3dtextures.me": "https://3dtextures.me", "cgbookcase": "https://www.cgbookcase.com"}


def names_by_provider(name: str) -> dict[str, list[str]]:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())[name]


def find_fetched(name: str, fetched: Sequence[MaterialSource]) -> MaterialSource | None:
    """The one called `name` among those that the user fetched, such as Bark01_1K for Bark_01."""
    matches = [source for source in fetched if _key(source.name) == _key(name)]
    if len(matches) > 1:
        raise UserError(f"both {matches[0].files[0]} and {matches[1].files[0]} could be it: keep one in --from")
    return matches[0] if matches else None


def _key(name: str) -> str:
    """Up to the end of the first number. The lists say cgbookcase_ where a name would clash with another provider's."""
    stem = re.split(r"(?<=\d)(?!\d)", name.casefold().removeprefix("cgbookcase_"))[0]
    return re.sub(r"\W|_", "", stem)
