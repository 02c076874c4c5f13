"""Finding the materials and real captures of a run, and holding some out for validation."""

import logging
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from svbrdf.config import Config, DataConfig
from svbrdf.data.cache import Cached, cache_materials
from svbrdf.data.fingerprints import Fingerprints, fingerprints
from svbrdf.errors import UserError
from svbrdf.io.capture_search import capture_name, find_captures, scan_folder
from svbrdf.io.files import real_path
from svbrdf.io.materials import MaterialSource, find_materials

log = logging.getLogger(__name__)

_FEW = 32
"""So many materials are read at once, even by a run that could start without them."""
_FEWEST_TO_HOLD_OUT = 4


class Unread:
    """Materials that are decoded when they are first asked for. What fails is added to `problems`."""

    def __init__(self, sources: list[MaterialSource], config: Config, problems: list[str]) -> None:
        self._sources, self._config, self._problems = sources, config, problems
        self._read: dict[int, Cached | None] = {}

    def __len__(self) -> int:
        return len(self._sources)

    def read(self, indices: Sequence[int]) -> list[Cached]:
        """The next material stands in for one that cannot be read."""
        self._decode(indices, progress=False)
        return [self._readable_from(index) for index in indices]

    def read_all(self) -> list[Cached]:
        self._decode(range(len(self)), progress=True)
        if self._sources:
            self._readable_from(0)
        return [material for index in range(len(self)) if (material := self._read[index])]

    def _readable_from(self, start: int) -> Cached:
        for step in range(len(self)):
            self._decode([index := (start + step) % len(self)], progress=False)
            if material := self._read[index]:
                return material
        raise UserError(_nothing_to_train_on(self._config.data.paths, self._problems))

    def _decode(self, indices: Sequence[int], progress: bool) -> None:
        if new := [index for index in dict.fromkeys(indices) if index not in self._read]:
            results = cache_materials([self._sources[index] for index in new], self._config, progress)
            for index, result in zip(new, results, strict=True):
                self._read[index] = None if isinstance(result, str) else result
                if isinstance(result, str):
                    log.warning("left out: %s", result)
                    self._problems.append(result)


@dataclass(frozen=True)
class Library:
    training: list[Cached] | Unread
    validation: list[MaterialSource]
    problems: list[str]
    """What could not be used, and why."""
    captures: list[Path] = field(default_factory=list)
    """Real captures to validate on."""
    sources: list[MaterialSource] = field(default_factory=list)
    """Of `training`."""
    real: list[Path] = field(default_factory=list)
    """Real captures to train on."""

    def fingerprints(self) -> dict[str, Fingerprints]:
        # Stored runs know their validation captures without the photos.
        validation = fingerprints(self.validation, self.captures, photos=False)
        return {"training": fingerprints(self.sources, self.real), "validation": validation}


def open_library(config: Config, every_material: bool = False, *, unread: bool = False) -> Library:
    """With `every_material`, a bad file is an error. With `unread`, a large library is left for the pool to decode."""
    data = config.data
    if not data.paths and data.feed == "files":
        raise UserError("data.feed=files reads photos from strips: give them with --data")
    if not data.paths and not data.val and data.val_feed == "files":
        raise UserError("data.val_feed=files reads photos from strips: give them with --val")
    training, real, problems = find_data(data.paths, data)
    validation, captures, more = find_data(data.val, data)
    real, captures = _hold_out_captures(real, captures, data)
    problems += more
    if validation or more:
        held = {_identity(source) for source in validation}
        training = [source for source in training if _identity(source) not in held]
        validation = sorted(validation, key=lambda source: _rank(source.name))[: data.val_count]
    else:
        training, validation = hold_out(training, _count_to_hold_out(len(training), data))
    if data.paths and not training and not real:
        raise UserError(_nothing_to_train_on(data.paths, problems))
    for problem in problems:
        log.warning("left out: %s", problem)
    materials = Unread(training, config, problems)
    later = unread and not every_material and len(training) > _FEW and (data.procedural < 1 or data.feed == "files")
    library = Library(materials if later else materials.read_all(), validation, problems, captures, training, real)
    if every_material and problems:
        raise UserError("; ".join(problems))
    return library


def _nothing_to_train_on(paths: Sequence[str], problems: list[str]) -> str:
    reason = problems[0] if problems else "`svbrdf inspect` says what is there"
    return f"no material to train on in {', '.join(paths)}: {reason}"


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


def _count_to_hold_out(total: int, data: DataConfig) -> int:
    least = int(data.val_share > 0 and total >= _FEWEST_TO_HOLD_OUT)
    return min(max(int(total * data.val_share), least), data.val_count)


def _hold_out_captures(real: list[Path], given: list[Path], data: DataConfig) -> tuple[list[Path], list[Path]]:
    """Whole captures, by name alone: crops or photos of one surface on both sides would flatter the figures."""
    if not given:
        given = sorted(real, key=lambda path: _rank(capture_name(path)))[: _count_to_hold_out(len(real), data)]
    held = set(map(real_path, given))
    return [path for path in real if real_path(path) not in held], given[: data.val_count]


def find_data(paths: Sequence[str], data: DataConfig) -> tuple[list[MaterialSource], list[Path], list[str]]:
    """The materials, the captures and lamp sets, and what looked like a material and cannot be used."""
    captures: dict[Path, Path] = {}
    others = []
    for path in map(Path, paths):
        inside = find_captures(path)
        others += [] if inside == [path] else [path]
        captures |= {
            real_path(file): file for file in inside if data.scans == "photos" or file == path or not scan_folder(file)
        }
    found = find_materials(others, channel_order=data.channel_order)
    scans = set(map(scan_folder, captures))
    sources = [source for source in found.sources if real_path(source.files[0]).parent not in scans]
    problems = list(found.problems)
    if captures:
        # A capture's photos and reference normals are no failed materials.
        references = tuple(str(file.with_name("reference_normal")) for file in captures.values())
        problems = [text for text in problems if text not in found.about_photos and not text.startswith(references)]
    elif paths and not sources and not problems:
        advice = "`svbrdf scan` makes one of photos, and " * bool(found.photos)
        raise UserError(f"no material or capture in {', '.join(paths)}: {advice}`svbrdf inspect` says what is there")
    return sources, list(captures.values()), problems


def _identity(source: MaterialSource) -> tuple[object, ...]:
    return source.key, *(file.resolve() for file in source.files)


def _rank(name: str) -> int:
    return zlib.crc32(name.encode("utf-8", "replace"))
