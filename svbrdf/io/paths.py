"""Arguments that name one file or several."""

from collections.abc import Iterable
from pathlib import Path

Paths = str | Path | Iterable[str | Path]


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
