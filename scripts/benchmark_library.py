"""Step rate and peak memory on a library that just fits in `data.memory_gib`, and on one ten times as large.

python scripts/benchmark_library.py [--materials 200] [--size 256]
"""

import os
import shutil
import tempfile
from pathlib import Path

import click
from benchmark import Figures, peak_gib
from whole_commands import apart


def write_library(folder: Path, count: int, size: int) -> Figures:
    """`folder`/1 holds `count` materials. `folder`/10 links to each ten times, and each link is decoded anew."""
    from svbrdf import write_material
    from svbrdf.data.procedural import held_out_materials

    materials = held_out_materials(count, size)
    for index in range(count):
        write_material(folder / "1" / str(index), materials[index])
    for copy in range(10):
        shutil.copytree(folder / "1", folder / "10" / str(copy), copy_function=os.link)
    return {}


def train(folder: Path, library: str, memory_gib: float, steps: int, device: str) -> Figures:
    import torch
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    import svbrdf

    settings = {"data.memory_gib": memory_gib, "data.procedural": 0, "data.val_count": 0, "scene.photos": 1}
    settings |= {"data.refresh_steps": steps // 4, "train.log_steps": steps // 4, "train.quick_start": False}
    run = folder / f"run-{library}"
    svbrdf.train(run, "cpu", settings, data=folder / library, steps=steps, device=device)
    rates = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("train/samples_per_second")[1:]
    return {
        "rate": len(rates) / sum(1 / rate.value for rate in rates),
        "memory": peak_gib(torch.device("cpu")),
    }


@click.command(help=__doc__)
@click.option("--materials", default=200)
@click.option("--size", default=256)
@click.option("--steps", default=80, help="The shard changes three times in the timed part of these.")
@click.option("--device", default="auto")
def main(materials: int, size: int, steps: int, device: str) -> None:
    memory_gib = materials * size**2 * 13.4 / 2**30
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SVBRDF_CACHE"] = str(Path(folder) / "cache")
        apart(write_library, Path(folder), materials, size)
        for times in (1, 10):
            figures = apart(train, Path(folder), str(times), memory_gib, steps, device)
            click.echo(
                f"{materials * times} materials: {figures['rate']:.1f} samples/s, peak {figures['memory']:.2f} GiB"
            )


if __name__ == "__main__":
    main()
