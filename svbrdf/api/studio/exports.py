"""Running a material's command, into a folder of the user's or into a zip."""

import filecmp
import os
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from svbrdf.api.studio.commands import Command
from svbrdf.api.studio.jobs import Jobs
from svbrdf.api.studio.settings import Values, read_settings
from svbrdf.api.studio.shelf import SOURCES, Shelf
from svbrdf.errors import UserError
from svbrdf.io.files import is_hidden
from svbrdf.io.outputs import WouldReplace, written_by
from svbrdf.prediction.predictor import Predictor

_ZIPS_KEPT = 3


class Exports:
    """The page sends the settings that it shows, so an export is that, whatever another tab has saved since."""

    def __init__(self, shelf: Shelf, jobs: Jobs, predictor: Predictor, network: Values) -> None:
        """`network` has the options with which a command would load `predictor`."""
        self._shelf, self._jobs, self._predictor, self._network = shelf, jobs, predictor, network
        self._zips: list[Path] = []

    def command(self, id: str, settings: Values, out: str) -> dict[str, str]:
        return {"command": self._command(id, settings).line(self._out(out))}

    def to_folder(self, id: str, settings: Values, out: str, replace: Sequence[Path] = ()) -> dict[str, str]:
        """The job's result is the "folder", or else the user's files that are "at_risk".

        To go on, the page asks the user, and comes again with those files as `replace`.
        """
        folder, command = self._out(out), self._command(id, settings)
        item, target = self._shelf.read(id), folder / command.options["name"]

        def work() -> dict[str, Any]:
            # New maps beside those of a download would change how its folder is read.
            beside = [target / name for name in item.files if item.kind == "material" and not written_by(target / name)]
            self._protect_originals(id, [*replace, *beside])
            try:
                made = command.run(folder, self._predictor, overwrite=replace)
            except WouldReplace as refusal:
                self._protect_originals(id, refusal.files)
                return {"at_risk": list(map(str, refusal.files))}
            self._shelf.remember_out(folder)
            return {"folder": str(made)}

        return self._jobs.start(work, "export")

    def to_zip(self, id: str, settings: Values) -> dict[str, str]:
        """The job's result is for `zip_file`."""
        command = self._command(id, settings)
        return self._jobs.start(lambda: self._zipped(id, command), "export")

    def zip_file(self, id: str) -> Path:
        if (path := next((path for path in self._zips if path.parent.name == id), None)) is None:
            raise UserError("That zip is no longer there. Please export again.")
        return path

    def close(self) -> None:
        for path in self._zips:
            shutil.rmtree(path.parent, ignore_errors=True)

    def _zipped(self, id: str, command: Command) -> str:
        with self._shelf.passing_scratch() as out:
            folder = command.run(out, self._predictor, guid_seed=id)
            path = self._shelf.new_scratch() / f"{folder.name}.zip"
            with zipfile.ZipFile(path, "w") as archive:
                for file in sorted(folder.rglob("*")):
                    if file.is_file() and not is_hidden(file.name):
                        archive.write(file, file.relative_to(out))
        self._zips.append(path)
        if len(self._zips) > _ZIPS_KEPT:
            shutil.rmtree(self._zips.pop(0).parent, ignore_errors=True)
        return path.parent.name

    def _command(self, id: str, settings: Values) -> Command:
        item = self._shelf.read(id)
        network = {} if item.kind == "material" else self._network
        return Command.of(self._shelf, item, read_settings(settings), **network)

    def _protect_originals(self, id: str, files: Sequence[Path]) -> None:
        """A browser does not say where a file came from, so an original is known by its copy on the shelf."""
        copies = [copy for copy in (self._shelf.folder(id) / SOURCES).rglob("*") if copy.is_file()]
        for file in filter(Path.is_file, files):
            if any(filecmp.cmp(file, copy, shallow=False) for copy in copies):
                raise UserError(
                    f"{file} is an original of this material: choose another folder, or rename the material"
                )

    def _out(self, out: str) -> Path:
        if not (folder := Path(out.strip()).expanduser()).is_absolute():
            raise UserError(f"Give the folder's whole path, such as {Path.home() / 'Materials'}")
        if folder.resolve().is_relative_to(self._shelf.root):
            raise UserError(f"{folder} is part of the app's shelf: choose another folder")
        return folder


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
