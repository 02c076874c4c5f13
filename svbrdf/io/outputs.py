"""The one rule for all that a command writes.

A command run again may replace its own earlier output: a file that the same command made from the same subject, and
that nobody has changed since. It replaces anything else only with --overwrite, and one of its inputs never.

Make an `Output` before the long work: that refuses, and writes nothing. Then write into the hidden folder that
`writing` gives, with any writer. The files are put in place when the block ends, and not at all if it raises.

    output = OutputFile(out, command="view", subject=material, inputs=source.files, overwrite=overwrite)
    page = ...
    with output.writing() as path:
        write_text(path, page)

Who wrote what is kept in the hidden file `RECORD` in the output's folder. It holds relative names and digests, so it
moves with the folder and tells nobody a path. A file with no record is the user's.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from svbrdf.errors import Advice, Option, UserError
from svbrdf.io.atomic import check_writable, elsewhere, write_text
from svbrdf.io.documents import check_version
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.staging import exclusively, names_in, place, staging

RECORD = ".svbrdf.json"
VERSION = 1

Overwrite = bool | Collection[Path]
"""Whether files that are not a command's own earlier output may be replaced, or which of them."""


class WouldReplace(UserError):
    """`files` are all those that the command may replace or remove only with the user's consent."""

    def __init__(self, folder: Path, objections: dict[str, str], option: str) -> None:
        self.files = [folder / name for name in objections]
        first, *more = objections
        others = f", as would {', '.join(more)}" if more else ""
        cause = f"{folder / first} {objections[first]}, and would be overwritten{others}"
        super().__init__(cause, ": ", elsewhere(option), Advice(", or give ", Option("overwrite")))


@dataclass(frozen=True)
class _Stamp:
    command: str
    subject: str
    sha256: str


_Record = dict[str, list[_Stamp]]
"""By file name. A file that is being replaced has two stamps, so that it is known whenever the command is killed."""


class Inputs:
    """Files that a command reads, under whatever name or link. A batch makes one, for all of its outputs."""

    def __init__(self, paths: Paths) -> None:
        self._paths = {_identity(path): path for path in as_paths(paths) if path.exists()}

    def protect(self, target: Path, option: str) -> None:
        if target.exists() and (source := self._paths.get(_identity(target))):
            raise UserError(f"the result would overwrite the input {source}; ", elsewhere(option))


class Output:
    """What a command is about to write into `folder`. Making one raises a UserError if the rule forbids it.

    `files` and `subfolders` are relative to `folder`. An earlier file among them that is not written again is removed.
    The first of `files` is put in place last. A file that was not announced obeys the rule too, but is refused late.
    `subject` is the paths that the result is *of*; other settings may change from run to run.
    `whole` replaces the folder in one step. Where it holds other files too, which always stay, the old files all go
    before any new one comes. `option` is the flag that the messages tell the user to change.
    """

    def __init__(
        self,
        folder: str | Path,
        files: Iterable[str | Path] = (),
        *,
        command: str,
        subject: Paths = (),
        subfolders: Iterable[str | Path] = (),
        inputs: Paths | Inputs = (),
        overwrite: Overwrite = False,
        whole: bool = False,
        option: str = "--out",
    ) -> None:
        (self.folder,) = as_paths(folder)
        self._files, self._subfolders = _relative(files), _relative(subfolders)
        subjects = as_paths(subject)
        places = sorted({os.fsencode(os.path.realpath(path)) for path in subjects})
        self._command, self._subject = command, hashlib.sha256(b"\0".join(places)).hexdigest()[:16]
        self._inputs = Inputs(subjects), inputs if isinstance(inputs, Inputs) else Inputs(inputs)
        self._overwrite, self._whole, self._option = overwrite, whole, option
        for each in (self.folder, *(self.folder / name for name in self._subfolders)):
            check_writable(each, option)
        with exclusively():
            self._outgoing([], _read_record(self.folder))

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """An empty folder that stands for `folder`."""
        with staging(self.folder, whole=self._whole) as stage:
            yield stage
            stamps = {name: self._stamp(stage / name) for name in names_in(stage) if name != RECORD}
            names = list(dict.fromkeys([*(name for name in self._files if name in stamps), *stamps]))
            with exclusively():
                # Another command, or the user, may have written here during the work.
                record = _read_record(self.folder)
                outgoing = self._outgoing(names, record)
                gone = set(outgoing)
                after = {name: old for name, old in record.items() if name not in gone and self._exists(name)}
                after |= {name: [stamp] for name, stamp in stamps.items()}
                _write_record(stage, after)
                if self.folder.exists():
                    both = {name: [*record.get(name, []), stamps[name]] for name in names}
                    _write_record(self.folder, record | both)
                removed = outgoing if self._whole else [name for name in outgoing if name not in stamps]
                place(stage, self.folder, [RECORD, *names], removed)

    def _outgoing(self, written: list[str], record: _Record) -> list[str]:
        """The files that are there and have to go. Raises if one may not."""
        named = dict.fromkeys(name for name in (*self._files, *written) if self._exists(name))
        inside = [
            f"{subfolder}/{name}"
            for subfolder in self._subfolders
            if (self.folder / subfolder).is_dir()
            for name in names_in(self.folder / subfolder)
            if not Path(name).name.startswith(".")
        ]
        present = list(dict.fromkeys([*named, *inside]))
        for name in present:
            if name in named and (self.folder / name).is_dir():
                raise UserError(f"cannot write {self.folder / name}: it is a folder; ", elsewhere(self._option))
            for inputs in self._inputs:
                inputs.protect(self.folder / name, self._option)
        objections = {name: why for name in present if (why := self._objection(name, record.get(name, [])))}
        allowed = self._overwrite
        if objections and allowed is not True and not {self.folder / name for name in objections} <= set(allowed or ()):
            raise WouldReplace(self.folder, objections, self._option)
        return [name for name in present if name in named or name not in objections]

    def _objection(self, name: str, stamps: list[_Stamp]) -> str | None:
        """Why the file is not this command's own earlier output."""
        path = self.folder / name
        if path.is_file() and not path.stat().st_size:
            return None  # As mktemp leaves it: there is nothing to lose.
        if not stamps or not path.is_file():
            return "is not on record as a result of svbrdf"
        now = self._stamp(path)
        if now in stamps:
            return None
        if not (makers := [stamp.command for stamp in stamps if stamp.sha256 == now.sha256]):
            return "has been changed since svbrdf wrote it"
        return "was made from another input" if now.command in makers else f"is a result of `svbrdf {makers[-1]}`"

    def _stamp(self, path: Path) -> _Stamp:
        return _Stamp(self._command, self._subject, _digest(path))

    def _exists(self, name: str) -> bool:
        return os.path.lexists(self.folder / name)


class OutputFile:
    """An `Output` of one file. `options` are those of `Output`."""

    def __init__(self, path: str | Path, **options: Any) -> None:
        (self.path,) = as_paths(path)
        self._output = Output(self.path.parent, [self.path.name], **options)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """A path of the same name, which stands for `path`."""
        with self._output.writing() as folder:
            yield folder / self.path.name


def written_by(file: Path) -> str | None:
    """The command that wrote `file` as it is now, if one did: for telling earlier results from inputs."""
    file = Path(os.path.realpath(file))
    for folder in file.parents if file.is_file() else ():
        if stamps := _read_record(folder).get(file.relative_to(folder).as_posix()):
            digest = _digest(file)
            return next((stamp.command for stamp in stamps if stamp.sha256 == digest), None)
    return None


def _read_record(folder: Path) -> _Record:
    """A record that is absent or damaged vouches for no file."""
    try:
        document = json.loads((folder / RECORD).read_bytes())
        if document["version"] == VERSION:
            return {name: [_Stamp(**stamp) for stamp in stamps] for name, stamps in document["files"].items()}
        newer = document["version"] > VERSION
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return {}
    if newer:
        check_version(folder / RECORD, document["version"], VERSION)
    return {}


def _write_record(folder: Path, record: _Record) -> None:
    files = {name: [asdict(stamp) for stamp in dict.fromkeys(stamps)] for name, stamps in sorted(record.items())}
    write_text(folder / RECORD, json.dumps({"version": VERSION, "files": files}) + "\n")


def _relative(names: Iterable[str | Path]) -> list[str]:
    paths = [Path(name) for name in names]
    assert not any(path.is_absolute() for path in paths), "an Output's names are relative to its folder"
    return [path.as_posix() for path in paths]


def _identity(path: Path) -> tuple[int, int]:
    state = path.stat()
    return state.st_dev, state.st_ino


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
