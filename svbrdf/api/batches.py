"""What the commands that make materials share: finishing and writing one, and going on past a bad input."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from jaxtyping import Float
from torch import Tensor

from svbrdf.edits import Edits
from svbrdf.errors import Message, Option, UserError, as_user_errors, is_out_of_memory, leave_out
from svbrdf.export import FORMATS
from svbrdf.export.targets import ExportResult, check_format, file_names, write_export
from svbrdf.io.atomic import write_bytes
from svbrdf.io.files import unique_names
from svbrdf.io.masks import read_mask
from svbrdf.io.materials.folders import material_files, write_maps
from svbrdf.io.outputs import Inputs, Output, OutputFile, Overwrite
from svbrdf.io.paths import Paths, as_paths
from svbrdf.material import Material
from svbrdf.material.finishing import Finished, apply_pixel_edits, lay_out, mask_array
from svbrdf.material.plausibility import check_base_color
from svbrdf.memory import return_freed_memory
from svbrdf.progress import progress_bar
from svbrdf.report.preview import OVERVIEW_FILE, PREVIEW_FILE, write_preview, write_preview_sheet

log = logging.getLogger(__name__)

Job = TypeVar("Job")


@dataclass(frozen=True)
class Results:
    folders: list[Path]
    """One for each material that was made."""
    exports: list[ExportResult]
    problems: list[str] = field(default_factory=list)
    """One message for each input that gave no material."""
    overview: Path | None = None
    """One picture of all the results of a batch."""
    passed_over: list[Path] = field(default_factory=list)
    """The files in the given folders of photos that are no images, such as videos."""


@dataclass(frozen=True, kw_only=True)
class Finishing:
    """The last steps of a command. Call `output` before the long work, then `finish` and `write`."""

    corners: Sequence[float] | None = None
    """In the pixels of a stored material. Photos are framed before they are mapped."""
    size: int | None = None
    square: bool = False
    tileable: bool = False
    edits: Edits = field(default_factory=Edits)
    formats: Sequence[str] = ()
    """To export, as `export_formats` gives them."""
    overwrite: Overwrite = False
    guid_seed: str | None = None
    """For `write_export`."""

    def __post_init__(self) -> None:
        check_size(self.size)
        self._edits_in_memory  # noqa: B018 (a bad mask is refused before any work)

    @staticmethod
    def of(export: str | Iterable[str] | None = None, **options: Any) -> "Finishing":
        """From the keywords of a command: the fields above, and those of `Edits`."""
        own = {each.name: options.pop(each.name) for each in fields(Finishing) if each.name in options}
        return Finishing(edits=Edits(**options), formats=export_formats(export), **own)

    @property
    def tiles(self) -> bool:
        return self.tileable or self.edits.extend != 1

    @property
    def mask_files(self) -> list[Path]:
        masks = self.edits.heal, self.edits.mask, *(region.mask for region in self.edits.regions)
        return [as_paths(mask)[0] for mask in masks if isinstance(mask, str | Path)]

    @cached_property
    def _edits_in_memory(self) -> Edits:
        return self.edits.with_masks(
            lambda mask, name: read_mask(as_paths(mask)[0]) if isinstance(mask, str | Path) else mask_array(mask, name)
        )

    def output(
        self, folder: Path, *, command: str, subject: Paths, inputs: Paths | Inputs, extra_files: Iterable[str] = ()
    ) -> Output:
        """Raises if the material, one of its exports or one of `extra_files` may not go into `folder`.

        A batch gives one `Inputs` for all its materials, which must hold the `mask_files` too.
        """
        exports = [Path(format, file) for format in self.formats for file in file_names(format, folder.name)]
        files: list[str | Path] = [*material_files(Path()), PREVIEW_FILE, *exports, *extra_files]
        inputs = inputs if isinstance(inputs, Inputs) else [*as_paths(inputs), *self.mask_files]
        return Output(
            folder, files, command=command, subject=subject, inputs=inputs, overwrite=self.overwrite, whole=True
        )

    def framed_edits(self, frame_mask: Callable[[Tensor], Tensor] | None) -> Edits:
        """With masks, which are drawn over the source, as arrays over the maps.

        Where those show only a part of it, `frame_mask` takes an image of the whole, of any size, to that part.
        """
        edits = self._edits_in_memory
        return edits.with_masks(lambda mask, _: frame_mask(mask).clamp(0, 1)) if frame_mask else edits

    def lay_out(
        self, material: Material, frame_mask: Callable[[Tensor], Tensor] | None = None, **facts: Any
    ) -> Finished:
        """`finishing.lay_out`, which explains the `facts`. A crop or a size that the maps have is left as it is."""
        options = {name: getattr(self, name) for name in ("corners", "square", "size", "tileable")}
        return lay_out(material, edits=self.framed_edits(frame_mask), **options, **facts)

    def finish(self, material: Material, width_share: float = 1.0, **facts: Any) -> Finished:
        """In memory. `width_share` is how much of the source's width the maps show, if they are a square of it."""
        edits = replace(self.edits, source_width=self.edits.source_width and self.edits.source_width * width_share)
        finished = apply_pixel_edits(self.lay_out(material, **facts), edits)
        return_freed_memory()
        return finished

    def write(
        self,
        output: Output,
        finished: Finished,
        picture: Float[Tensor, "3 h w"],
        source: Mapping[str, Any],
        *,
        label: str = "photo",
        extra_files: Mapping[str, bytes] | None = None,
    ) -> list[ExportResult]:
        """Write the maps, their preview, the exports and `extra_files`, all or none.

        The preview shows the linear `picture` under `label`. `source` says where the maps came from, and its keys
        win over those that are added here.
        """
        record = {
            "size": self.size,
            "square": self.square,
            "tileable": self.tileable,
            "kept": [round(part, 4) for part in finished.kept],
            "edits": self.edits.changes(),
            **({"healed": finished.healed} if finished.healed else {}),
            "authored": finished.authored,
            "base_color": check_base_color(finished.material, output.folder, authored=finished.authored),
        }
        for format in FORMATS:
            if format not in self.formats and (earlier := output.folder / format).is_dir():  # A scene may link to it.
                log.warning(Message(earlier, " still holds the earlier maps; renew it with ", Option("export", format)))
        material, folder, width = finished.material, output.folder, finished.width_metres
        facts: dict[str, Any] = {
            "name": folder.name,
            "width": width,
            "authored": finished.authored,
            "guid_seed": self.guid_seed,
        }
        with output.writing() as stage:
            write_maps(stage, material, source={**source, **record, **source}, width=width)
            write_preview(stage / PREVIEW_FILE, picture, material, label)
            for name, content in (extra_files or {}).items():
                write_bytes(stage / name, content)
            return [
                write_export(material, each, stage / each, destination=folder / each, **facts) for each in self.formats
            ]


def check_size(size: int | None) -> None:
    Option("size", size).check_range(16, 16384)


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
    made, exports = [], []
    problems: list[str] = []
    for job, folder in zip(
        progress_bar(jobs, f"{unit.title()}s", unit=unit, disable=len(jobs) == 1), folders, strict=True
    ):
        try:
            exports += _explained(make, job, folder)
        except Exception as error:
            if alone:
                raise
            log.debug("%s failed", folder.name, exc_info=True)
            problem = str(error) if isinstance(error, UserError) else f"{folder.name}: a fault in svbrdf: {error!r}"
            leave_out(problems, problem)
        else:
            made.append(folder)
    return made, exports, problems


@as_user_errors()
def _explained(make: Callable[[Job, Path], list[ExportResult]], job: Job, folder: Path) -> list[ExportResult]:
    try:
        return make(job, folder)
    except Exception as error:
        if isinstance(error, UserError) or not is_out_of_memory(error):
            raise
        raise UserError(f"out of memory on {folder.name}: lower ", Option("size")) from error


def write_overview(out: Path, folders: Sequence[Path], *, command: str, inputs: Inputs) -> Path | None:
    """One sheet of a batch's previews. The batch stands without it, so a user's file of that name just stays."""
    if len(folders) < 2:
        return None
    try:
        with as_user_errors():
            output = OutputFile(out / OVERVIEW_FILE, command=command, inputs=inputs)
            with output.writing() as path:
                write_preview_sheet(path, folders)
    except UserError as error:
        log.warning("no overview of the batch: %s", str(error).removesuffix(", or give --overwrite"))
        return None
    return output.path
