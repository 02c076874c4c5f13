"""Where bytes come from: a file on disk, a member of a zip, or a cell of a table."""

import functools
import io
import itertools
import os
import re
import shutil
import tempfile
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from svbrdf.errors import UserError

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST_NAME = 200
"""In bytes. File systems allow 255, and callers add suffixes."""
MAX_UNPACKED = 1 << 30
"""Bytes of one zip member, which is unpacked in memory. An 8K float EXR fits."""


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
        return self.path.name if self.member is None else member_parts(self.member)[-1]

    @property
    def stem(self) -> str:
        return os.path.splitext(self.name)[0]  # noqa: PTH122 (a search asks this of every file, and Path is slow)

    @property
    def suffix(self) -> str:
        return self.name[len(self.stem) :].lower()

    def beside(self, name: str) -> "File":
        if self.member is None:
            return File(self.path.with_name(name))
        return File(self.path, self.member.removesuffix(self.name) + name)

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
                yield _unpack(self.path, self.member)
        except OSError as error:
            raise UserError(f"cannot read {self}: {error.strerror or error}") from error

    def read(self, limit: int, what: str) -> bytes:
        """All of a small file. `what` names its format, for the refusal of one above `limit` bytes."""
        with self.open() as stream:
            content = stream.read(limit + 1)
        if len(content) > limit:
            raise UserError(f"{self} is larger than {limit >> 20} MiB, the limit for {what}; is it the right file?")
        refuse_placeholder(self, content[:64])
        return content

    @contextmanager
    def on_disk(self, stream: IO[bytes]) -> Iterator[Path]:
        """For a library that takes only paths, and only in UTF-8. `stream` is this file, open."""
        if self.member is None and str(self.path).isprintable():
            yield self.path
            return
        with ExitStack() as stack:
            try:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                copy = folder / f"copy{self.suffix if self.suffix[1:].isalnum() else ''}"
                stream.seek(0)
                with copy.open("wb") as target:
                    shutil.copyfileobj(stream, target)
            except OSError as error:
                raise UserError(
                    f"cannot make a temporary copy of {self}: {error.strerror}; set TMPDIR to a folder with room"
                ) from error
            yield copy


def zip_members(path: Path) -> list[str]:
    """The visible files in a zip, sorted."""
    with File(path).open() as stream:
        refuse_placeholder(path, stream.read(64))
        with _zip_errors(path):
            members = {name: member_parts(name) for name in _archive(path).namelist()}
    return sorted(name for name, parts in members.items() if parts[-1] and not any(map(is_hidden, parts)))


def member_parts(member: str) -> list[str]:
    """Some Windows programs separate a zip's folders with backslashes."""
    return member.replace("\\", "/").removeprefix("./").split("/")


def _unpack(path: Path, member: str) -> IO[bytes]:
    with _zip_errors(path):
        archive = _archive(path)
        if (size := archive.getinfo(member).file_size) > MAX_UNPACKED:
            raise UserError(
                f"{member} in {path} unpacks to {size / 2**30:.1f} GiB, above the limit of"
                f" {MAX_UNPACKED >> 30} GiB for a file in a zip; unzip it first"
            )
        with archive.open(member) as packed:
            # In pieces, so that a member that lies about its size is not inflated whole.
            shutil.copyfileobj(packed, content := io.BytesIO())
    content.seek(0)
    return content


def _archive(path: Path) -> zipfile.ZipFile:
    state = path.stat()
    return _open_archive(path, (os.getpid(), state.st_dev, state.st_ino, state.st_size, state.st_ctime_ns))


@functools.lru_cache(maxsize=8)
def _open_archive(path: Path, version: tuple[int, ...]) -> zipfile.ZipFile:
    """Kept open, because opening reads the list of all members. A changed file or a forked process opens anew."""
    return zipfile.ZipFile(path)


@contextmanager
def _zip_errors(path: Path) -> Iterator[None]:
    """zipfile and its decompressors meet damage with exceptions of every type."""
    try:
        yield
    except (UserError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except RuntimeError as error:  # A password, or a compression that Python lacks.
        raise UserError(f"cannot unpack {path} ({error}); unzip it first") from error
    except Exception as error:
        raise UserError(f"{path} is a damaged zip ({str(error) or 'it ends early'}); download it again") from error


def real_path(path: Path) -> Path:
    """As `Path.resolve`, which raises on a loop of links."""
    return Path(os.path.realpath(path))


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
        if (real := real_path(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(child for child in folders if not is_hidden(child))
        yield folder, [folder / file for file in sorted(files) if not is_hidden(file)]


def natural_order(name: object) -> list[str | int]:
    """A sorting key that puts 2 before 10, and ignores case."""
    parts = re.split(r"(\d{1,30})", str(name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def unique_names(names: Iterable[str]) -> list[str]:
    """Each name made safe as one folder name on any system; repeats get -2, -3 and so on."""
    safe = [_safe_name(name) for name in names]
    wanted = {_folded(name) for name in safe}
    numbers: dict[str, Iterator[int]] = {}
    for index, name in enumerate(safe):
        if (key := _folded(name)) in numbers:
            safe[index] += next(f"-{number}" for number in numbers[key] if f"{key}-{number}" not in wanted)
        numbers.setdefault(key, itertools.count(2))
    return safe


def _safe_name(name: str) -> str:
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]', "_", name)
    name = name.encode()[:_LONGEST_NAME].decode(errors="ignore").strip(". ") or "unnamed"
    return f"_{name}" if _RESERVED_ON_WINDOWS.fullmatch(name) else name


def _folded(name: str) -> str:
    """What macOS and Windows compare."""
    return unicodedata.normalize("NFC", name).casefold()
