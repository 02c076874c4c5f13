"""Telling whether a run's data is what it was, wherever it lies now."""

import functools
import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from svbrdf.errors import UserError, some_of
from svbrdf.io.capture_search import capture_name, is_lamp_file
from svbrdf.io.captures import read_capture
from svbrdf.io.files import unique_names
from svbrdf.io.lamp_positions import read_lamp_positions
from svbrdf.io.materials import MaterialSource

Fingerprints = dict[str, str]
"""A digest for each name."""

_BLOCKS, _BLOCK_BYTES = 16, 4096


def fingerprints(sources: Sequence[MaterialSource], captures: Sequence[Path] = (), photos: bool = True) -> Fingerprints:
    """Without `photos`, a capture is known by its own file alone, which the captures of one rig may share."""
    digest = functools.cache(_digest)  # The rows of a shard share one file.

    def joined(key: str, files: Sequence[Path]) -> str:
        return hashlib.sha256(ascii([key, *sorted(map(digest, files))]).encode()).hexdigest()[:12]

    found = {source.name: joined(source.key, source.files) for source in sources}
    for name, path in zip(unique_names(map(capture_name, captures)), captures, strict=True):
        found[f"{name}/{path.name}"] = joined("", [path, *(_photos_of(path) if photos else ())])
    return found


def _photos_of(capture: Path) -> list[Path]:
    try:
        return (read_lamp_positions(capture) if is_lamp_file(capture) else read_capture(capture)).files
    except UserError:
        return []  # Reading it will say why.


def changes(before: Fingerprints, after: Fingerprints) -> list[str]:
    """What differs, in words. A material that was only renamed is the same."""
    old, new = Counter(before.values()), Counter(after.values())
    lost, gained = old - new, new - old
    gone = {name for name, digest in before.items() if digest in lost and after.get(name) != digest}
    come = {name for name, digest in after.items() if digest in gained and before.get(name) != digest}
    groups = {"added": come - gone, "changed": come & gone, "removed": gone - come}
    return [f"{some_of(sorted(names), 3)} {verb}" for verb, names in groups.items() if names]


def _digest(file: Path) -> str:
    """Of the length and of blocks from the first byte to the last, since a library may hold terabytes."""
    try:
        length = file.stat().st_size
        found = hashlib.sha256(str(length).encode())
        with file.open("rb", buffering=0) as stream:
            for start in sorted({max(0, length - _BLOCK_BYTES) * i // (_BLOCKS - 1) for i in range(_BLOCKS)}):
                stream.seek(start)
                found.update(stream.read(_BLOCK_BYTES))
    except OSError:
        return "unreadable"  # Decoding it will say why.
    return found.hexdigest()
