"""Finding the materials and real captures of a run, and holding some out for validation."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from svbrdf.config import Config, DataConfig
from svbrdf.data.cache import Cached, cache_material
from svbrdf.data.fingerprints import Fingerprints, fingerprints
from svbrdf.errors import UserError, leave_out, warn_left_out
from svbrdf.io.capture_search import capture_name, find_captures, scan_folder
from svbrdf.io.files import real_path
from svbrdf.io.materials import MaterialSource, find_materials
from svbrdf.progress import progress_bar

_FEWEST_TO_HOLD_OUT = 4
_MOST_WORKERS = 8
"""Each holds a whole material as floats: 0.7 GiB at 4K."""


class Library:
    """`training` and `validation` are materials, and `real` and `captures` the captures for the same two uses.

    A training material is decoded when it is first asked for. `problems` says what could not be used, and why.
    """

    def __init__(self, config: Config) -> None:
        data, self._config = config.data, config
        if not data.paths and data.feed == "files":
            raise UserError("data.feed=files reads photos from strips: give them with --data")
        if not data.paths and not data.val and data.val_feed == "files":
            raise UserError("data.val_feed=files reads photos from strips: give them with --val")
        training, real, problems = find_data(data.paths, data)
        validation, captures, more = find_data(data.val, data)
        self.real, self.captures = _hold_out_captures(real, captures, data)
        if validation or more:
            held = set(map(_identity, validation))
            self.training = [source for source in training if _identity(source) not in held]
            self.validation = sorted(validation, key=lambda source: _rank(source.name))[: data.val_count]
        else:
            self.training, self.validation = hold_out(training, _count_to_hold_out(len(training), data))
        self.problems = problems + more
        if data.paths and not self.training and not self.real:
            raise self.nothing_to_train_on()
        for problem in self.problems:
            warn_left_out(problem)
        self._decoded: dict[int, Cached | None] = {}

    def fingerprints(self) -> dict[str, Fingerprints]:
        # Stored runs know their validation captures without the photos.
        validation = fingerprints(self.validation, self.captures, photos=False)
        return {"training": fingerprints(self.training, self.real), "validation": validation}

    def read(self, indices: Sequence[int] | None = None) -> list[Cached]:
        """Those of these training materials, or of all, that can be read."""
        indices = range(len(self.training)) if indices is None else indices
        new = [index for index in dict.fromkeys(indices) if index not in self._decoded]
        # The decoders and torch release the interpreter's lock, so threads run side by side.
        with ThreadPoolExecutor(min(_MOST_WORKERS, os.cpu_count() or 1)) as workers:
            results = workers.map(lambda index: cache_material(self.training[index], self._config), new)
            bar = progress_bar(results, "Reading materials", total=len(new), leave=False, delay=3)
            for result, index in zip(bar, new, strict=True):
                self._decoded[index] = None if isinstance(result, str) else result
                if isinstance(result, str):
                    leave_out(self.problems, result)
        if len(self._decoded) == len(self.training) > 0 and not any(self._decoded.values()):
            raise self.nothing_to_train_on()
        return [material for index in indices if (material := self._decoded[index])]

    def nothing_to_train_on(self) -> UserError:
        reason = self.problems[0] if self.problems else "`svbrdf inspect` says what is there"
        return UserError(f"no material to train on in {', '.join(self._config.data.paths)}: {reason}")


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
        known = set(found.photos.values())
        problems = [text for text in problems if text not in known and not text.startswith(references)]
    elif paths and not sources and not problems:
        advice = "`svbrdf scan` makes one of photos, and " * bool(found.photos)
        raise UserError(f"no material or capture in {', '.join(paths)}: {advice}`svbrdf inspect` says what is there")
    return sources, list(captures.values()), problems


def _identity(source: MaterialSource) -> tuple[object, ...]:
    return source.key, *(file.resolve() for file in source.files)


def _rank(name: str) -> int:
    return zlib.crc32(name.encode("utf-8", "replace"))
