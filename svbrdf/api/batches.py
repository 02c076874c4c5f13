"""What `predict` and `edit` share: the options that finish a material, and going on past a bad input."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from svbrdf.errors import UserError, is_out_of_memory
from svbrdf.export.targets import ExportResult, check_format
from svbrdf.io.files import unique_names
from svbrdf.io.outputs import Inputs, Output
from svbrdf.io.paths import Paths
from svbrdf.material.edits import Edits
from svbrdf.material.finishing import Finished
from svbrdf.progress import progress_bar
from svbrdf.report.results import export_files, result_files

log = logging.getLogger(__name__)

SIZES = 16, 16384

Job = TypeVar("Job")


@dataclass(frozen=True, kw_only=True)
class Finishing:
    size: int | None
    square: bool
    tileable: bool
    edits: Edits
    formats: list[str]
    overwrite: bool

    def __post_init__(self) -> None:
        check_size(self.size)

    def output(self, folder: Path, *, command: str, subject: Paths, inputs: Inputs) -> Output:
        """Raises if the material, or one of its exports, may not go into `folder`."""
        files = [*result_files(Path()), *export_files(folder.name, self.formats)]
        return Output(
            folder, files, command=command, subject=subject, inputs=inputs, overwrite=self.overwrite, whole=True
        )

    def record(self, finished: Finished) -> dict[str, Any]:
        """For the "source" of material.json."""
        kept = [round(part, 4) for part in finished.kept]
        chosen = {"size": self.size, "square": self.square, "tileable": self.tileable}
        return chosen | {"kept": kept, "edits": self.edits.changes()}


def check_size(size: int | None) -> None:
    if size is not None and not SIZES[0] <= size <= SIZES[1]:
        raise UserError(f"--size {size}: give a longer side from {SIZES[0]} to {SIZES[1]} pixels")


def export_formats(export: str | Iterable[str] | None) -> list[str]:
    """Each once, and without "maps", which the result is already."""
    formats = dict.fromkeys([export] if isinstance(export, str) else export or ())
    for format in formats:
        check_format(format)
    return [format for format in formats if format != "maps"]


def folder_names(names: Sequence[str], name: str | None) -> list[str]:
    """`names`, or the `name` that the user gave in place of the only one."""
    if name is None:
        return list(names)
    if len(names) > 1:
        raise UserError(f"--name names one material, and there would be {len(names)}: give one at a time")
    if not name.strip(". ") or "/" in name or "\\" in name:
        raise UserError(f"--name {name!r}: give a plain name; --out chooses the folder that it goes into")
    return unique_names([name])


def run_batch(
    jobs: Sequence[Job],
    folders: Sequence[Path],
    make: Callable[[Job, Path], list[ExportResult]],
    unit: str,
    *,
    alone: bool,
) -> tuple[list[Path], list[ExportResult], list[str]]:
    """The folders that were made, their exports, and why the others were not. The fault of a job `alone` is raised."""
    made, exports, problems = [], [], []
    for job, folder in zip(
        progress_bar(jobs, f"{unit.title()}s", unit=unit, disable=len(jobs) == 1), folders, strict=True
    ):
        try:
            exports += make(job, folder)
        except Exception as error:
            if not isinstance(error, UserError) and not is_out_of_memory(error):
                raise
            problem = str(error) if isinstance(error, UserError) else f"out of memory on {folder.name}: lower --size"
            if alone:
                raise UserError(problem) from error
            log.warning("left out %s", problem)
            problems.append(problem)
        else:
            made.append(folder)
    return made, exports, problems
