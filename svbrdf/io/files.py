"""Where bytes come from: a file on disk, a member of a zip, or a cell of a table."""

import io
import os
import re
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from svbrdf.errors import UserError

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST_NAME = 200
"""In bytes. File systems allow 255, and callers add suffixes."""


@dataclass(frozen=True)
class File:
    """`path` itself, or the `member` inside it: unpacked from a zip, unless `content` already holds it."""

    path: Path
    member: str | None = None
    content: bytes | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return str(self.path) if self.member is None else f"{self.path}/{self.member}"

    @property
    def name(self) -> str:
        return self.path.name if self.member is None else PurePosixPath(self.member).name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """A stream of its own for each call, so that threads can share the File."""
        try:
            if self.content is not None:
                yield io.BytesIO(self.content)
            elif self.member is None:
                with self.path.open("rb") as stream:
                    yield stream
            else:
                with zipfile.ZipFile(self.path) as archive:
                    yield io.BytesIO(_unpack(archive, self.member))
        except OSError as error:
            raise UserError(f"cannot read {self}: {error.strerror or error}") from error
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise UserError(f"{self.path} is a damaged zip ({error}); download it again") from error

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """For a library that takes only paths, and only in UTF-8."""
        if self.member is None and str(self.path).isprintable():
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder, self.open() as stream:
            (copy := Path(folder) / f"copy{self.suffix}").write_bytes(stream.read())
            yield copy


def _unpack(archive: zipfile.ZipFile, member: str) -> bytes:
    try:
        return archive.read(member)
    except (RuntimeError, KeyError) as error:
        raise UserError(f"cannot unpack {member} from {archive.filename} ({error}); unzip it first") from error


def refuse_placeholder(file: File | Path, start: bytes) -> None:
    """Name what a failed download leaves in a file's place, from its first bytes."""
    if not start:
        raise UserError(f"{file} is empty; copy or download it again")
    if start.startswith(b"version https://git-lfs"):
        raise UserError(f"{file} is a Git LFS pointer, not the file itself; run git lfs pull")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise UserError(f"{file} is a web page, not the file itself; download it again")


def is_hidden(name: str) -> bool:
    """Dot files, which include macOS's `._` companions, and what archivers and NAS boxes add."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def walk(root: Path, problems: list[str]) -> Iterator[tuple[Path, list[Path]]]:
    """Each visible folder under `root` with its visible files, sorted, parents first.

    Links are followed, once each. Folders that cannot be listed go into `problems`.
    """

    def report(error: OSError) -> None:
        problems.append(f"cannot read {error.filename}: {error.strerror}")

    seen: set[Path] = set()
    for name, folders, files in os.walk(root, onerror=report, followlinks=True):
        folder = Path(name)
        if (real := folder.resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(child for child in folders if not is_hidden(child))
        yield folder, [folder / file for file in sorted(files) if not is_hidden(file)]


def unique_names(names: Iterable[str]) -> list[str]:
    """Each name made safe as one folder name on any system; repeats get -2, -3 and so on."""
    safe = [_safe_name(name) for name in names]
    wanted = {_folded(name) for name in safe}
    last_number: dict[str, int] = {}
    result = []
    for name in safe:
        key = _folded(name)
        if key in last_number:
            number = last_number[key] + 1
            while f"{key}-{number}" in wanted:
                number += 1
            last_number[key] = number
            name = f"{name}-{number}"
        else:
            last_number[key] = 1
        result.append(name)
    return result


def _safe_name(name: str) -> str:
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]', "_", name)
    name = name.encode()[:_LONGEST_NAME].decode(errors="ignore").strip(". ") or "unnamed"
    return f"_{name}" if _RESERVED_ON_WINDOWS.fullmatch(name) else name


def _folded(name: str) -> str:
    """What macOS and Windows compare."""
    return unicodedata.normalize("NFC", name).casefold()
