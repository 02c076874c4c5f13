"""Make a run's weights the packaged ones of their kind, in float16.

python scripts/package_weights.py RUN [--normals RUN] [--mean-with MODEL]
"""

import dataclasses
from pathlib import Path

import click

from svbrdf.config.networks import CompactConfig
from svbrdf.io.weights import read_weights, write_weights
from svbrdf.models import build_network, kind_of


@click.command(help=__doc__)
@click.argument("run", type=click.Path(exists=True, path_type=Path))
@click.option("--normals", type=click.Path(exists=True, path_type=Path), help="Take the second U-Net from this run.")
@click.option("--mean-with", type=click.Path(exists=True, path_type=Path), help="The weights that RUN started from.")
@click.option("--out", type=click.Path(path_type=Path), help="Write this file instead.")
def main(run: Path, normals: Path | None, mean_with: Path | None, out: Path | None) -> None:
    weights = read_weights(run)
    if mean_with is not None:
        start = read_weights(mean_with)
        if start.network != weights.network:
            raise click.UsageError(f"{mean_with} is another network than {run}")
        means = {name: (tensor + start.tensors.get(name, tensor)) / 2 for name, tensor in weights.tensors.items()}
        weights = dataclasses.replace(weights, tensors=means)
    if normals is not None:
        other = read_weights(normals)
        if not isinstance(other.network, CompactConfig) or other.network.normals != "paired":
            raise click.UsageError(f"{normals} has no second U-Net")
        second = {name: tensor for name, tensor in other.tensors.items() if name.startswith("relief.")}
        assert isinstance(weights.network, CompactConfig)
        network = dataclasses.replace(weights.network, normals="paired", relief_widths=other.network.relief_widths)
        weights = dataclasses.replace(weights, network=network, tensors=weights.tensors | second)
        build_network(network).load_state_dict(weights.tensors)
    if (out := out or kind_of(weights.network).weights) is None:
        raise click.UsageError(f"the package holds no weights of the kind {weights.network.kind}: give --out")
    halved = {name: tensor.half() for name, tensor in weights.tensors.items()}
    write_weights(out, dataclasses.replace(weights, tensors=halved))
    click.echo(f"{out}: {out.stat().st_size / 2**20:.1f} MiB")


if __name__ == "__main__":
    main()
