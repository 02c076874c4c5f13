"""MatSynth (Vecchio and Deschaintre 2024), from its parquet shards on the Hugging Face Hub.

Only the columns that are needed are fetched, by byte range, so no shard is ever stored.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from svbrdf.downloading.assets import Asset
from svbrdf.downloading.transfer import Unavailable
from svbrdf.errors import UserError, import_extra, is_out_of_memory
from svbrdf.io.files import File
from svbrdf.progress import progress_bar

NAME = "MatSynth"
REPOSITORY = "gvecchio/MatSynth"
_COLUMNS = {
    "Color": "basecolor",
    "NormalGL": "normal",
    "Roughness": "roughness",
    "Metalness": "metallic",
    "Opacity": "opacity",
}


def assets(names: Sequence[str], split: str) -> Iterator[Asset]:
    """The materials of `split` in the shards' order, up to the last of `names`."""
    hub, unseen = _Hub(), {name.casefold() for name in names}
    for shard in progress_bar(hub.shards(split), "Listing MatSynth", unit="shard", leave=False):
        for group, row, name, metadata in hub.rows(shard):
            yield Asset(
                name=name,
                provider=NAME,
                categories=(metadata["category"],) if metadata.get("category") else (),
                licence=metadata.get("license") or "not stated",
                author=", ".join(metadata.get("authors") or []) or metadata.get("author"),
                page=metadata.get("link"),
                fetch=partial(hub.maps, shard, group, row),
            )
            unseen.discard(name.casefold())
        if names and not unseen:
            return


class _Hub:
    def __init__(self) -> None:
        client = import_extra("huggingface_hub", "matsynth", "downloading MatSynth")
        self._parquet = import_extra("pyarrow.parquet", "matsynth", "downloading MatSynth")
        self._files = client.HfFileSystem(endpoint=os.environ.get("HF_ENDPOINT"), skip_instance_cache=True)
        self._groups: dict[tuple[str, int], Any] = {}
        """The row group that was read last: a row cannot be fetched without its neighbours."""

    def shards(self, split: str) -> list[str]:
        with _hub_errors(REPOSITORY):
            paths = self._files.ls(f"datasets/{REPOSITORY}/data", detail=False)
        shards = sorted(path for path in paths if Path(path).match(f"{split}-*.parquet"))
        if not shards:
            raise UserError(f"{REPOSITORY} has no shards of the split '{split}'; upgrade svbrdf")
        return shards

    def rows(self, shard: str) -> list[tuple[int, int, str, dict[str, Any]]]:
        # The Hub allows 3,000 requests in five minutes, and each field of the metadata would take one of its own.
        with self._open(shard, join_reads=True) as table:
            return [
                (group, row, cells["name"], cells["metadata"] or {})
                for group in range(table.num_row_groups)
                for row, cells in enumerate(_read(table, group, ["name", "metadata"]).to_pylist())
            ]

    def maps(self, shard: str, group: int, row: int, work: Path) -> dict[str, File]:
        if (shard, group) not in self._groups:
            self._groups.clear()
            with self._open(shard) as table:
                self._groups[shard, group] = _read(table, group, list(_COLUMNS.values()))
        (cells,) = self._groups[shard, group].slice(row, 1).to_pylist()
        contents = {name: (cells.get(column) or {}).get("bytes") for name, column in _COLUMNS.items()}
        return {name: File(Path(shard), f"{name}.png", content) for name, content in contents.items() if content}

    @contextmanager
    def _open(self, shard: str, *, join_reads: bool = False) -> Iterator[Any]:
        with _hub_errors(shard), self._files.open(shard, "rb", cache_type="none") as stream:
            yield self._parquet.ParquetFile(stream, pre_buffer=join_reads)


def _read(table: Any, group: int, columns: list[str]) -> Any:
    return table.read_row_group(group, columns, use_threads=False)


@contextmanager
def _hub_errors(what: str) -> Iterator[None]:
    """The client has tried again by then. Its exceptions are those of its HTTP library, which varies by version."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise Unavailable(f"cannot fetch {what} from the Hugging Face Hub ({' '.join(str(error).split())})") from error
