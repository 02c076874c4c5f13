"""MatSynth's parquet shards: one material a row, one image file a cell."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from svbrdf.errors import UserError, import_extra
from svbrdf.io.files import File, refuse_placeholder
from svbrdf.io.images.headers import decoder_errors
from svbrdf.io.materials.map_names import name_maps
from svbrdf.io.materials.map_reading import read_set
from svbrdf.io.materials.map_sets import MapSet
from svbrdf.io.materials.sources import MaterialSource, Reading, StoredMaterial

_COLUMNS = ("basecolor", "diffuse", "normal", "roughness", "metallic", "specular", "height", "opacity")


def shard_sources(path: Path) -> list[MaterialSource]:
    """One source a row. Only the shard's footer and its names are read."""
    with _open(path) as shard:
        columns = [column for column in _COLUMNS if column in shard.schema_arrow.names]
        _map_set(path, [File(path, f"{column}.png") for column in columns])
        groups = [shard.metadata.row_group(index).num_rows for index in range(shard.num_row_groups)]
        names = shard.read(["name"])["name"].to_pylist() if "name" in shard.schema_arrow.names else None
    places = [(group, row) for group, rows in enumerate(groups) for row in range(rows)]
    return [
        MaterialSource(
            name=str(names[index]) if names and names[index] else f"{path.stem}_{index + 1}",
            kind="parquet",
            files=(path,),
            key=str(index),
            reader=partial(_read_row, path, columns, group, row, f"row {index + 1}"),
        )
        for index, (group, row) in enumerate(places)
    ]


def _read_row(path: Path, columns: list[str], group: int, row: int, label: str, reading: Reading) -> StoredMaterial:
    with _open(path) as shard:
        # A row at a time, because a row group of 4K maps runs to gigabytes.
        batches = shard.iter_batches(batch_size=1, row_groups=[group], columns=columns, use_threads=False)
        cells = next(batch for index, batch in enumerate(batches) if index == row).to_pylist()[0]
    contents = {column: cell.get("bytes") if isinstance(cell, dict) else cell for column, cell in cells.items()}
    files = [
        File(path, f"{label}/{column}.png", content)
        for column, content in contents.items()
        if isinstance(content, bytes)
    ]
    return read_set(_map_set(f"{path}, {label},", files), reading, y_up=True)


def _map_set(where: Path | str, files: list[File]) -> MapSet:
    sets, _ = name_maps(files)
    chosen = MapSet.choose(sets[0] if sets else [])
    if chosen.missing:
        raise UserError(f"{where} has no {' or '.join(chosen.missing)} image; the columns are {', '.join(_COLUMNS)}")
    return chosen


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    file = File(path)
    with file.open() as stream:
        refuse_placeholder(file, stream.read(64))
        parquet = import_extra("pyarrow.parquet", "parquet", f"{path}: parquet")
        with decoder_errors(file, "parquet"):
            yield parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
