"""Finding the materials of a run, and holding some out for validation."""

import logging
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from svbrdf.config import Config
from svbrdf.data.cache import Cached, cache_materials
from svbrdf.errors import UserError
from svbrdf.io.capture_search import split_captures
from svbrdf.io.materials import MaterialSource, find_materials

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Library:
    training: list[Cached]
    validation: list[MaterialSource]
    problems: list[str]
    """What could not be used, and why."""
    captures: list[Path] = field(default_factory=list)
    """Real captures to validate on."""


def open_library(config: Config, every_material: bool = False) -> Library:
    data = config.data
    if not data.paths and data.feed == "files":
        raise UserError("data.feed=files reads photos from strips: give them with --data")
    training, problems = _find(data.paths)
    captures, val = split_captures(data.val)
    if val:
        validation, more = _find(val)
        problems += more
        held = {_identity(source) for source in validation}
        training = [source for source in training if _identity(source) not in held]
        validation = sorted(validation, key=lambda source: _rank(source.name))[: data.val_count]
    else:
        training, validation = hold_out(training, min(data.val_count, int(len(training) * data.val_share)))
    cached, unread = cache_materials(training, data, config.scene.photos[1] if data.feed == "files" else 0)
    problems += unread
    if every_material and problems:
        raise UserError("; ".join(problems))
    if data.paths and not cached:
        reason = problems[0] if problems else "`svbrdf inspect` says what is there"
        raise UserError(f"no material to train on in {', '.join(data.paths)}: {reason}")
    for problem in problems:
        log.warning("left out: %s", problem)
    return Library(cached, validation, problems, captures[: data.val_count])


def hold_out(sources: Sequence[MaterialSource], count: int) -> tuple[list[MaterialSource], list[MaterialSource]]:
    """Split by name alone, so that every seed has the same split. Variants (Metal053B, Metal053C) stay together."""
    assets = defaultdict(list)
    for source in sources:
        assets[re.sub(r"(?<=\d)[A-Z]$", "", source.name)].append(source)
    validation: list[MaterialSource] = []
    for asset in sorted(assets, key=_rank):
        if len(validation) + len(assets[asset]) <= count:
            validation += assets[asset]
    held = {source.name for source in validation}
    return [source for source in sources if source.name not in held], validation


def _find(paths: Sequence[str]) -> tuple[list[MaterialSource], list[str]]:
    if not paths:
        return [], []
    found = find_materials([Path(path) for path in paths])
    if not found.sources and not found.problems:
        raise UserError(f"no material in {', '.join(paths)}: `svbrdf inspect` says what is there")
    return list(found.sources), list(found.problems)


def _identity(source: MaterialSource) -> tuple[object, ...]:
    return source.key, *(file.resolve() for file in source.files)


def _rank(name: str) -> int:
    return zlib.crc32(name.encode("utf-8", "replace"))
