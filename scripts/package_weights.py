"""Make a run's weights the packaged ones of their kind, in float16, unless a figure of the model card is clearly worse.

DATA holds the model card's sets: materials/test, and captures or lamps. Each figure is printed for the old weights and
the new. It is clearly worse if it moved by over 2%, and the 95% interval of the paired difference excludes zero.
"""

import dataclasses
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import svbrdf
from svbrdf.cli import options
from svbrdf.config.networks import CompactConfig
from svbrdf.evaluation.summaries import BY_MEDIAN, NEGLIGIBLE, Table, differences, means, verdict
from svbrdf.io.weights import Weights, read_weights, write_weights
from svbrdf.models import build_network, kind_of

_COLOR_MAP = {"scene": "daylight", "overrides": ["scene.even=1", "scene.phone=0"]}
_FLASH: list[tuple[str, dict[str, Any]]] = [("captures", {"photos": (1, 7)}), ("materials/test", {"photos": (1, 3, 5)})]
TESTS: dict[str, list[tuple[str, dict[str, Any]]]] = {
    "two-scale": _FLASH,
    "compact": _FLASH,
    "daylight": [
        ("materials/test", {"light": "daylight"}),
        ("materials/test", {"light": "daylight", "direction": "told"}),
        ("materials/test", _COLOR_MAP),
        ("lamps", {"direction": "told"}),
    ],
    "lamps": [("materials/test", {"scene": "lamps", "photos": (4, 12)}), ("lamps", {"photos": 4})],
}
"""For each kind, the sets and the arguments of `svbrdf.test`."""
_TOLERANCE = 0.02


def as_errors(table: Table) -> Table:
    """A ratio is best at 1, so it is judged by how far its logarithm is from 0."""
    return {
        name: own | {f"{key}_error": abs(math.log(own[key] + NEGLIGIBLE)) for key in BY_MEDIAN if key in own}
        for name, own in table.items()
    }


def compare(old: Path, new: Path, data: Path, kind: str) -> Iterator[str]:
    """Prints every figure, and yields those that are clearly worse."""
    for folder, arguments in TESTS[kind]:
        with tempfile.TemporaryDirectory() as out:
            methods = svbrdf.test(data / folder, out, model={"old": old, "new": new}, **arguments).metrics["methods"]
        for count in methods["new"]["photos"]:
            title = f"{folder}, {arguments | {'photos': int(count)}}"
            click.echo(title)
            olds, news = (as_errors(methods[name]["photos"][count]["materials"]) for name in ("old", "new"))
            old_means, new_means = (means(list(table.values())) for table in (olds, news))
            for key, difference in differences(news, olds).items():
                before, after = old_means[key], new_means[key]
                word = verdict(key, difference) if abs(after - before) > _TOLERANCE * abs(before) else "about the same"
                click.echo(f"  {key:24} {before:8.4f} → {after:8.4f}  {word}")
                if word == "worse":
                    yield f"{key} on {title}"


def assembled(run: Path, normals: Path | None, mean_with: Path | None) -> Weights:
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
    return dataclasses.replace(weights, tensors={name: tensor.half() for name, tensor in weights.tensors.items()})


@click.command(help=__doc__)
@click.argument("run", type=options.PATH)
@click.argument("data", type=options.PATH)
@click.option("--normals", type=options.PATH, help="Take the second U-Net from this run.")
@click.option("--mean-with", type=options.PATH, help="The weights that RUN started from.")
@click.option("--dry-run", is_flag=True, help="Only compare.")
def main(run: Path, data: Path, normals: Path | None, mean_with: Path | None, dry_run: bool) -> None:
    weights = assembled(run, normals, mean_with)
    if (packaged := kind_of(weights.network).weights) is None:
        raise click.UsageError(f"the package holds no weights of the kind {weights.network.kind}")
    with tempfile.TemporaryDirectory() as folder:
        write_weights(candidate := Path(folder) / packaged.name, weights)
        if worse := list(compare(packaged, candidate, data, weights.network.kind)):
            raise click.ClickException("not packaged, since these are clearly worse:\n" + "\n".join(worse))
    if not dry_run:
        write_weights(packaged, weights)
        click.echo(f"{packaged}: {packaged.stat().st_size / 2**20:.1f} MiB")


if __name__ == "__main__":
    main()
