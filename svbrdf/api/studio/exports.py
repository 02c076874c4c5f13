"""Running a material's command, into a folder of the user's or into a zip."""

import hashlib
import os
import re
import shutil
import threading
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from svbrdf.api.studio.commands import Command
from svbrdf.api.studio.jobs import Jobs
from svbrdf.api.studio.replacing import files_at_risk
from svbrdf.api.studio.settings import Values, read_settings
from svbrdf.api.studio.shelf import SOURCES, Shelf
from svbrdf.errors import UserError
from svbrdf.io.files import is_hidden
from svbrdf.prediction.predictor import Predictor

_ZIPS_KEPT = 3


class Exports:
    """The page sends the settings that it shows, so an export is that, whatever another tab has saved since."""

    def __init__(self, shelf: Shelf, jobs: Jobs, predictor: Predictor, network: Values) -> None:
        """`network` has the options with which a command would load `predictor`."""
        self._shelf, self._jobs, self._predictor, self._network = shelf, jobs, predictor, network
        self._queue = threading.Lock()
        self._zips: list[Path] = []

    def command(self, id: str, settings: Values, out: str) -> dict[str, str]:
        return {"command": self._command(id, settings).line(self._out(out))}

    def at_risk(self, id: str, settings: Values, out: str) -> list[str]:
        """The user's files that `to_folder` would replace."""
        files = files_at_risk(self._command(id, settings), self._out(out), self._shelf.folder(id) / SOURCES)
        return list(map(str, files))

    def to_folder(self, id: str, settings: Values, out: str, replace: Sequence[str] = ()) -> dict[str, str]:
        """`replace` is what the user agreed to of `at_risk`. The job's result is the "folder", and the "replaced"."""
        folder = self._out(out)

        def work() -> dict[str, Any]:
            replaced = self.at_risk(id, settings, out)
            if unasked := [file for file in replaced if file not in replace]:
                raise UserError(f"Nothing was saved, since it would replace {', '.join(unasked)}. Please save again.")
            made = self._command(id, settings, overwrite=bool(replaced)).run(folder, self._predictor)
            self._shelf.remember_out(folder)
            return {"folder": str(made), "replaced": replaced}

        return {"job": self._jobs.start(work, self._queue)}

    def to_zip(self, id: str, settings: Values) -> dict[str, str]:
        """The job's result is for `zip_file`."""
        command = self._command(id, settings)
        return {"job": self._jobs.start(lambda: self._zipped(id, command), self._queue)}

    def zip_file(self, id: str) -> Path:
        if (path := next((path for path in self._zips if path.parent.name == id), None)) is None:
            raise UserError("That zip is no longer there. Please export again.")
        return path

    def close(self) -> None:
        for path in self._zips:
            shutil.rmtree(path.parent, ignore_errors=True)

    def _zipped(self, id: str, command: Command) -> str:
        out = self._shelf.new_scratch()
        try:
            folder = command.run(out, self._predictor)
            _settle_guids(folder / "unity", id)
            path = self._shelf.new_scratch() / f"{folder.name}.zip"
            with zipfile.ZipFile(path, "w") as archive:
                for file in sorted(folder.rglob("*")):
                    if file.is_file() and not is_hidden(file.name):
                        archive.write(file, file.relative_to(out))
        finally:
            shutil.rmtree(out)
        self._zips.append(path)
        if len(self._zips) > _ZIPS_KEPT:
            shutil.rmtree(self._zips.pop(0).parent, ignore_errors=True)
        return path.parent.name

    def _command(self, id: str, settings: Values, overwrite: bool = False) -> Command:
        item = self._shelf.read(id)
        network = {} if item.kind == "material" else self._network
        return Command.of(self._shelf, item, read_settings(settings), overwrite=overwrite, **network)

    def _out(self, out: str) -> Path:
        if not (folder := Path(out.strip()).expanduser()).is_absolute():
            raise UserError(f"Give the folder's whole path, such as {Path.home() / 'Materials'}")
        if folder.resolve().is_relative_to(self._shelf.root):
            raise UserError(f"{folder} is part of the app's shelf: choose another folder")
        return folder


def _settle_guids(folder: Path, id: str) -> None:
    """Unity finds a texture by its GUID, so each zip of a material must give the same ones.

    The command takes them from the earlier export in its folder, and a zip has none.
    """
    for meta in folder.glob("*.meta"):
        (old,) = re.findall(rb"^guid: (\w+)", meta.read_bytes(), re.MULTILINE)
        new = hashlib.sha256(f"{id} {meta.name}".encode()).hexdigest()[:32].encode()
        for file in (meta, *folder.glob("*.mat")):
            file.write_bytes(file.read_bytes().replace(old, new))


def subfolders(path: str) -> dict[str, Any]:
    """For choosing where to save: the nearest folder that exists, its parent, and the folders in it by name."""
    given = Path.home() / Path(path.strip()).expanduser()
    folder = next((each for each in (given, *given.parents) if os.path.isdir(each)), Path.home())  # noqa: PTH112
    inside = [each for each in folder.iterdir() if not is_hidden(each.name) and os.path.isdir(each)]  # noqa: PTH112
    return {
        "path": str(folder),
        "parent": str(folder.parent) if folder.parents else None,
        "folders": [[each.name, str(each)] for each in sorted(inside, key=lambda each: each.name.casefold())],
    }
