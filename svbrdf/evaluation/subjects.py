"""What `svbrdf test` runs on: the materials or captures that --data names, not yet decoded."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from svbrdf.color import Encoding
from svbrdf.data.fingerprints import Fingerprints, fingerprints
from svbrdf.data.procedural import held_out_materials
from svbrdf.errors import UserError
from svbrdf.evaluation import lamp_sets
from svbrdf.evaluation.captures import REFERENCE_NORMAL, RealCase
from svbrdf.evaluation.lamp_sets import LampCase, tested_lamps
from svbrdf.evaluation.materials import Case
from svbrdf.evaluation.photography import Photography
from svbrdf.io.capture_search import capture_name, is_lamp_file
from svbrdf.io.captures import read_capture
from svbrdf.io.files import unique_names
from svbrdf.io.materials import MaterialSource, NormalConvention, find_materials
from svbrdf.material import Material
from svbrdf.render import Scene

logger = logging.getLogger(__name__)

Feed = Literal["auto", "files", "render"]
PROCEDURAL_COUNT = 32
MAX_PROCEDURAL_PIXELS = 1000 * 256**2
"""They are held together, at 40 bytes a pixel."""


@dataclass(frozen=True)
class Subject:
    name: str
    """Unique in the test, and usable as a file name."""
    files: tuple[Path, ...]
    load: Callable[[], Case | RealCase]
    fingerprint: Callable[[], Fingerprints] = dict
    """As a run would record it, had it trained on this."""


def find_subjects(
    data: Sequence[str | Path],
    *,
    photos: int,
    side: int,
    feed: Feed,
    photography: Photography,
    photo_encoding: Encoding | None,
    normal_convention: NormalConvention,
    channel_order: str | None = None,
    environments: Sequence[Scene] = (),
) -> tuple[list[Subject], list[str]]:
    """The subjects, and a message for each file that is no material. All can give `photos` photos."""
    counts = [_procedural_count(entry, MAX_PROCEDURAL_PIXELS // max(side, 256) ** 2) for entry in data]
    paths = [Path(entry) for entry, count in zip(data, counts, strict=True) if count is None]
    found = find_materials(paths, channel_order=channel_order)
    procedural = max((count or 0 for count in counts), default=0)

    feeds = [_choose_feed(source.name, source.photo_count, feed, photos, photography) for source in found.sources]
    if procedural:
        _choose_feed("a procedural material", 0, feed, photos, photography)
    if "files" in feeds and (procedural or "render" in feeds):
        logger.warning("the means mix stored photos with rendered ones; --feed render treats all alike")
    names = unique_names([*(s.name for s in found.sources), *(f"procedural-{i:03}" for i in range(procedural))])
    places = {name: place for place, name in enumerate(sorted(names))}

    def rendered(material: Material, name: str) -> Case:
        return replace(
            Case.rendered(material, photos, side, photography, name, places[name]), environments=environments
        )

    def load(source: MaterialSource, feed: Feed, name: str) -> Case:
        stored = source.read(normal_convention=normal_convention, photo_encoding=photo_encoding)
        if feed == "render":
            return rendered(stored.material, name)
        assert stored.photos is not None
        case = Case.from_photos(stored.material, stored.photos[:photos], side, flash=not photography.daylight)
        return replace(case, environments=environments)

    subjects = [
        Subject(name, source.files, partial(load, source, chosen, name), partial(fingerprints, [source]))
        for name, source, chosen in zip(names, found.sources, feeds, strict=False)
    ]
    if procedural:
        made = held_out_materials(procedural, side)
        subjects += [Subject(name, (), partial(rendered, made[i], name)) for i, name in enumerate(names[-procedural:])]
    return subjects, found.problems


def capture_subjects(paths: Sequence[Path], photos: int, side: int) -> tuple[list[Subject], list[str]]:
    """The captures or lamp sets that have `photos` photos, and a message for each other one."""
    subjects, problems = [], []
    for name, path in zip(unique_names(map(capture_name, paths)), paths, strict=True):
        lamps = is_lamp_file(path)
        try:
            files = (tested_lamps(path) if lamps else read_capture(path)).files
            if photos > len(files):
                raise UserError(f"--photos {photos}: it has only {len(files)}; ask for fewer")
        except UserError as error:
            problems.append(f"{name}: {error}")
            continue
        names = (lamp_sets.REFERENCE_NORMAL, lamp_sets.REFERENCE_MASK) if lamps else (REFERENCE_NORMAL,)
        reference = [path.parent / each for each in names if (path.parent / each).exists()]
        load = partial((LampCase if lamps else RealCase).load, path, side)
        subjects.append(Subject(name, (path, *files, *reference), load, partial(fingerprints, [], [path])))
    return subjects, problems


def _choose_feed(name: str, stored: int, feed: Feed, photos: int, photography: Photography) -> Feed:
    if feed == "files" and not stored:
        raise UserError(f"--feed files: {name} has no photos; use --feed render or --feed auto")
    if feed == "files" or (feed == "auto" and stored and photography.is_standard):
        if photos > stored:
            raise UserError(f"--photos {photos}: {name} has only {stored}; ask for fewer, or use --feed render")
        return "files"
    photography.check_count(photos, name)
    return "render"


def _procedural_count(entry: str | Path, most: int) -> int | None:
    """COUNT of the text "procedural[:COUNT]". A Path, or "./procedural", is always a place on disk."""
    match = re.fullmatch(r"procedural(?::(.*))?", entry) if isinstance(entry, str) else None
    if match is None:
        return None
    if match[1] is None:
        if Path(entry).exists():
            logger.warning("testing on generated materials; write --data ./procedural for that folder")
        return min(PROCEDURAL_COUNT, most)
    if not (match[1].isdecimal() and 1 <= int(match[1]) <= most):
        raise UserError(f"--data {entry}: the count must be a whole number from 1 to {most}")
    return int(match[1])
