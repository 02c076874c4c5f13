"""`svbrdf edit`"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from svbrdf.api.batches import Finishing, Results, folder_names, run_batch, write_overview
from svbrdf.api.stored import for_editing, step_record
from svbrdf.devices import check_memory
from svbrdf.errors import UserError
from svbrdf.export.targets import ExportResult
from svbrdf.io.atomic import check_writable
from svbrdf.io.files import unique_names
from svbrdf.io.materials import MaterialSource, NormalConvention, find_materials
from svbrdf.io.outputs import Inputs, written_by
from svbrdf.io.paths import Paths, as_paths
from svbrdf.material import fit_size
from svbrdf.material.tileable import check_tileable
from svbrdf.report.preview import relit


def edit(
    materials: Paths,
    out: str | Path,
    *,
    name: str | None = None,
    normal_convention: NormalConvention = "auto",
    channel_order: str | None = None,
    **options: Any,
) -> Results:
    """Write an edited copy of each material into a folder of its name in `out`. Folders are searched.

    A material that cannot be edited is logged and listed in the result, and the rest go on. When it is the only
    one, its fault is raised instead. The `options` are those of docs/edit.md, such as `tileable=True` or `relief=2`.
    """
    finishing = Finishing.of(**options)
    (out,) = as_paths(out)
    sources, unread = _find(as_paths(materials), out, channel_order)
    folders = [out / stem for stem in folder_names([source.name for source in sources], name)]
    check_writable(out)
    inputs = Inputs([*(file for source in sources for file in source.files), *finishing.mask_files])
    homes = {file.resolve().parent for source in sources if source.kind == "download" for file in source.files}

    def make(source: MaterialSource, folder: Path) -> list[ExportResult]:
        if folder.resolve() in homes:
            raise UserError(f"{folder} holds a material that is being edited: choose another --out, or a --name")
        return _edit_one(source, folder, finishing, inputs, normal_convention)

    made, exports, problems = run_batch(sources, folders, make, "material", alone=len(sources) == 1 and not unread)
    return Results(made, exports, [*unread, *problems], write_overview(out, made, command="edit", inputs=inputs))


def _find(paths: list[Path], out: Path, channel_order: str | None) -> tuple[list[MaterialSource], list[str]]:
    """The materials, and why what else was given is none. Earlier results in a searched folder are passed over."""
    out, given = out.resolve(), {path.resolve() for path in paths}
    sources: dict[tuple[tuple[Path, ...], str], MaterialSource] = {}
    problems = []
    for path in paths:
        try:
            found = find_materials(path, channel_order=channel_order)
        except UserError as error:
            problems.append(str(error))
            continue
        sources |= {(tuple(file.resolve() for file in source.files), source.key): source for source in found.sources}
        problems += found.problems
        if not found.sources and not found.problems:
            problems.append(f"{path} holds no material: give a material folder, a library download or a strip")

    def is_earlier_result(file: Path) -> bool:
        searched = any(out != path and out.is_relative_to(path) for path in given)
        return searched and file.parent.parent == out and file.parent not in given and written_by(file) == "edit"

    wanted = [source for (files, _), source in sources.items() if not is_earlier_result(files[0])]
    if not wanted:
        raise UserError("\n".join(problems[:5]) or "give at least one material")
    # The search has numbered any source that was sorted after its own result.
    freed = {source.name for source in sources.values()} - {source.name for source in wanted}
    names = unique_names(
        stem if (stem := source.name.removesuffix("-2")) in freed else source.name for source in wanted
    )
    return [replace(source, name=name) for source, name in zip(wanted, names, strict=True)], problems


def _edit_one(
    source: MaterialSource, folder: Path, finishing: Finishing, inputs: Inputs, normal_convention: NormalConvention
) -> list[ExportResult]:
    output = finishing.output(folder, command="edit", subject=source.files[0], inputs=inputs)
    source.name_unused()
    stored = source.read(normal_convention=normal_convention)
    given = stored.material.size
    cropped = (min(given), min(given)) if finishing.square else given
    rows, columns = fit_size(cropped, finishing.size or max(cropped))
    check_memory(4 * 14 * rows * columns, f"{source.name} at {columns} × {rows}")
    if finishing.tiles:
        check_tileable(min(cropped, (rows, columns), key=min), source.name)
    record = step_record("edit", stored, source)
    record |= {"corners": finishing.corners and list(map(float, finishing.corners))}
    finished = finishing.finish(**for_editing(stored, source))
    return finishing.write(output, finished, relit(stored.material), record, label="before")
