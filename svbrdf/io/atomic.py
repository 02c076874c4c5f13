"""Writing files so that a reader sees the old content or the new, and never a part."""

import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from svbrdf.errors import UserError

PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary path with the same suffix, which replaces `path` once the block has written it."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from error


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    # A file name that is not UTF-8 reaches the text as lone surrogates.
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def check_writable(folder: Path, option: str = "--out") -> None:
    """Prove that `folder` can be made and written to, so that a bad --out fails before the long work."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists() or path.is_symlink())
        if nearest.exists() and not nearest.is_dir():
            what = "it" if nearest == folder else nearest
            raise UserError(f"cannot write to {folder}: {what} is a file; choose another {option}")
        with tempfile.TemporaryFile(dir=nearest):
            pass
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror}; choose another {option}") from error


def prepare_folder(folder: Path) -> None:
    """Make `folder` and prove it writable."""
    check_writable(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror}; choose another --out") from error


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to go on if one of `outputs` is one of `inputs`."""

    def identity(path: Path) -> tuple[int, int]:
        state = path.stat()
        return state.st_dev, state.st_ino

    existing = {identity(output) for output in outputs if output.exists()}
    for source in inputs if existing else ():
        if source.exists() and identity(source) in existing:
            raise UserError(f"the result would overwrite the input {source}; choose another --out")
