"""CPU time to find the materials in one flat folder and in one zip, at two sizes of library.

python scripts/benchmark_search.py [--sets 10000]
"""

import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import click
import torch

from svbrdf.io.images import encode_image
from svbrdf.io.materials import find_materials

ENDINGS = ("_1K_Color", "_1K_NormalGL", "_1K_Roughness", "_1K_AmbientOcclusion", "")
"""The last is a preview, whose header is read."""
READ = 100


def write_library(folder: Path, sets: int) -> None:
    """`folder`/flat and `folder`/all.zip hold the same files."""
    content = encode_image(torch.tensor([0.5, 0.5, 1.0])[:, None, None].expand(3, 4, 4))
    (folder / "flat").mkdir()
    with zipfile.ZipFile(folder / "all.zip", "w") as archive:
        for name in (f"Tiles{index:05}{ending}.png" for index in range(sets) for ending in ENDINGS):
            (folder / "flat" / name).write_bytes(content)
            archive.writestr(name, content)


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(path: Path, sets: int) -> str:
    sources = []
    finding = seconds(lambda: sources.extend(find_materials(path).sources))
    assert len(sources) == sets
    reading = seconds(lambda: [source.read() for source in sources[:READ]]) / min(sets, READ)
    return f"{sets} sets in {path.name}: {finding:.2f} s to find, {reading * 1000:.1f} ms to read one"


@click.command(help=__doc__)
@click.option("--sets", default=10000, type=click.IntRange(10))
def main(sets: int) -> None:
    for count in (sets // 10, sets):
        with tempfile.TemporaryDirectory() as folder:
            write_library(Path(folder), count)
            for name in ("flat", "all.zip"):
                click.echo(measure(Path(folder) / name, count))


if __name__ == "__main__":
    main()
