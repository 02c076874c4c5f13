"""Arguments that name one file or several."""

from collections.abc import Iterable
from pathlib import Path

from svbrdf.errors import UserError

Paths = str | Path | Iterable[str | Path]


def as_paths(paths: Paths) -> list[Path]:
    listed = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    for path in listed:
        if "\0" in str(path):
            raise UserError(f"the path {str(path)!r} holds a NUL character, which no file name can")
    return listed
