"""What `svbrdf test` runs on: the materials that --data names, each with its feed, not yet decoded."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from svbrdf.color import Encoding
from svbrdf.data.procedural import held_out_materials
from svbrdf.errors import UserError
from svbrdf.evaluation.materials import Case
from svbrdf.io.files import unique_names
from svbrdf.io.materials import MaterialSource, NormalConvention, find_materials
from svbrdf.render import standard

logger = logging.getLogger(__name__)

Feed = Literal["auto", "files", "render"]
PROCEDURAL_COUNT = 32
MAX_PROCEDURAL_COUNT = 1000
"""They are held together, at 2.6 MB each."""


@dataclass(frozen=True)
class Subject:
    name: str
    """Unique in the test, and usable as a file name."""
    files: tuple[Path, ...]
    load: Callable[[], Case]


def find_subjects(
    data: Sequence[str | Path],
    *,
    photos: int,
    feed: Feed,
    photo_encoding: Encoding | None,
    normal_convention: NormalConvention,
) -> tuple[list[Subject], list[str]]:
    """The subjects, and a message for each file that is no material. All can give `photos` photos."""
    counts = [_procedural_count(entry) for entry in data]
    paths = [Path(entry) for entry, count in zip(data, counts, strict=True) if count is None]
    found = find_materials(paths)
    procedural = max((count or 0 for count in counts), default=0)

    feeds = [_choose_feed(source.name, source.photo_count, feed, photos) for source in found.sources]
    if procedural:
        _choose_feed("a procedural material", 0, feed, photos)
    if "files" in feeds and (procedural or "render" in feeds):
        logger.warning("the means mix stored photos with rendered ones; --feed render treats all alike")

    def load(source: MaterialSource, feed: Feed) -> Case:
        stored = source.read(normal_convention=normal_convention, photo_encoding=photo_encoding)
        if feed == "render":
            return Case.rendered(stored.material, photos)
        assert stored.photos is not None
        return Case.from_photos(stored.material, stored.photos[:photos])

    subjects = [
        Subject(source.name, source.files, partial(load, source, chosen))
        for source, chosen in zip(found.sources, feeds, strict=True)
    ]
    if procedural:
        subjects += _procedural_subjects(procedural, photos)
    names = unique_names(subject.name for subject in subjects)
    return [replace(s, name=name) for s, name in zip(subjects, names, strict=True)], found.problems


def _choose_feed(name: str, stored: int, feed: Feed, photos: int) -> Feed:
    if feed == "files" and not stored:
        raise UserError(f"--feed files: {name} has no photos; use --feed render or --feed auto")
    if feed != "render" and stored:
        if photos > stored:
            raise UserError(f"--photos {photos}: {name} has only {stored}; ask for fewer, or use --feed render")
        return "files"
    if photos > (most := len(standard.FLASH_POSITIONS)):
        raise UserError(f"--photos {photos}: {name} gets the standard capture, which has {most}; ask for fewer")
    return "render"


def _procedural_count(entry: str | Path) -> int | None:
    """COUNT of the text "procedural[:COUNT]". A Path, or "./procedural", is always a place on disk."""
    match = re.fullmatch(r"procedural(?::(.*))?", entry) if isinstance(entry, str) else None
    if match is None:
        return None
    if match[1] is None:
        if Path(entry).exists():
            logger.warning("testing on generated materials; write --data ./procedural for that folder")
        return PROCEDURAL_COUNT
    if not (match[1].isdecimal() and 1 <= int(match[1]) <= MAX_PROCEDURAL_COUNT):
        raise UserError(f"--data {entry}: the count must be a whole number from 1 to {MAX_PROCEDURAL_COUNT}")
    return int(match[1])


def _procedural_subjects(count: int, photos: int) -> list[Subject]:
    materials = held_out_materials(count, standard.SIZE)
    return [Subject(f"procedural-{i:03}", (), partial(Case.rendered, materials[i], photos)) for i in range(count)]
