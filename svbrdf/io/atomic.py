"""Writing files so that a reader sees the old content or the new, and never a part."""

import os
import tempfile
import uuid
from pathlib import Path

from svbrdf.errors import Message, Option, UserError

PARTIAL_PREFIX = ".partial-"


def write_bytes(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:12]}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(path: Path, text: str) -> None:
    # A file name that is not UTF-8 reaches the text as lone surrogates.
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def check_writable(folder: Path, option: str = "--out") -> None:
    """Prove that `folder` can be made and written to, so that a bad --out fails before the long work."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists() or path.is_symlink())
        if nearest.exists() and not nearest.is_dir():
            what = "it" if nearest == folder else nearest
            raise UserError(f"cannot write to {folder}: {what} is a file; ", elsewhere(option))
        with tempfile.TemporaryFile(dir=nearest):
            pass
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror}; ", elsewhere(option)) from error


def elsewhere(option: str) -> Message:
    """The way out of a refusal to write where `option` says."""
    return Message("choose another ", Option(option.removeprefix("--")))
