"""Which of the user's files a save would replace, so that the page can ask about exactly those."""

import filecmp
import os
import tempfile
from pathlib import Path

from svbrdf.api.studio.commands import Command
from svbrdf.capture.keeping import KEPT_FILES
from svbrdf.errors import UserError
from svbrdf.export.targets import write_export
from svbrdf.io.materials import find_material
from svbrdf.io.outputs import Output
from svbrdf.io.staging import names_in
from svbrdf.material import Material
from svbrdf.report.coverage import COVERAGE_FILE
from svbrdf.report.results import result_files


def files_at_risk(command: Command, out: Path, sources: Path) -> list[Path]:
    """Those that the command would replace or remove only with --overwrite. Raises if one is an original.

    The command reads the shelf's copies in `sources`, and a browser does not say where a file came from. So the
    originals are known by their content.
    """
    folder = out / command.options["name"]
    if not folder.is_dir():
        return []
    maps = find_material(command.inputs[0]).files if command.name == "edit" else ()
    subject = (maps or command.inputs)[0]

    def is_at_risk(name: str | Path) -> bool:
        try:
            Output(folder, [name], command=command.name, subject=subject)
        except UserError:
            return True
        return False

    written = [name for name in _written(command) if os.path.lexists(folder / name)]
    Output(folder, written, command=command.name, overwrite=True)  # Raises what no consent would mend.
    at_risk = [folder / name for name in written if is_at_risk(name)]
    # As in `edit`: new maps beside those of a download would change how its folder is read.
    beside = [folder / file.name for file in maps if is_at_risk(file.name)]
    copies = [sources / name for name in names_in(sources)]
    for file in filter(Path.is_file, at_risk + beside):
        if any(filecmp.cmp(file, copy, shallow=False) for copy in copies):
            raise UserError(f"{file} is an original of this material: choose another folder, or rename the material")
    return at_risk


def _written(command: Command) -> list[Path]:
    """What the command may write or remove, relative to the material's folder."""
    names = result_files(Path()) + [Path(name) for name in (COVERAGE_FILE, *KEPT_FILES) if command.name == "scan"]
    # A format names its files only as it makes them, so each is tried on a tiny material.
    with tempfile.TemporaryDirectory() as trial:
        for format in command.options.get("export", ()):
            export = write_export(Material.uniform((16, 16)), format, Path(trial, format), name=command.options["name"])
            names += [file.relative_to(trial) for file in export.files]
    return names
