"""Make a run's weights the packaged ones, in float16.

python scripts/package_weights.py RUN
"""

import dataclasses
from pathlib import Path

import click

from svbrdf.io.weights import PACKAGED, read_weights, write_weights


@click.command(help=__doc__)
@click.argument("run", type=click.Path(exists=True, path_type=Path))
def main(run: Path) -> None:
    weights = read_weights(run)
    halved = {name: tensor.half() for name, tensor in weights.tensors.items()}
    write_weights(PACKAGED, dataclasses.replace(weights, tensors=halved))
    click.echo(f"{PACKAGED}: {PACKAGED.stat().st_size / 2**20:.1f} MiB")


if __name__ == "__main__":
    main()
