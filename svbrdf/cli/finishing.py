"""The options and the output that the commands that make materials share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from svbrdf.cli import options
from svbrdf.cli.problems import fail_if_left_out
from svbrdf.edits import SPECS, Spec, read_region
from svbrdf.errors import Option
from svbrdf.export import FORMATS

if TYPE_CHECKING:
    from svbrdf.api.batches import Results


def _edit_option(name: str, spec: Spec) -> Callable[..., Any]:
    if spec.kind == "regions":
        return click.option(
            "--region",
            name,
            type=(options.PATH, str),
            multiple=True,
            metavar="MASK EDITS",
            help=spec.help,
            callback=lambda _, __, regions: [read_region(*words) for words in regions],
        )
    pair = options.Numbers("LOW,HIGH", 2)
    types = {"number": float, "choice": click.Choice(spec.choices), "range": pair, "mask": options.PATH}
    form: dict[str, Any] = (
        {"type": types[spec.kind], "metavar": spec.metavar} if spec.kind in types else {"is_flag": True}
    )
    return click.option(str(Option(name)), default=spec.default, help=spec.help, **form)


_OPTIONS = [
    click.option("--name", help="What to call the material's folder and its exports."),
    click.option("--square", is_flag=True, help="Crop to the central square; with --size 2048, as engines want."),
    click.option("--size", type=int, help="The longer side of the maps, in pixels.  [default: the input's]"),
    click.option("--tileable", is_flag=True, help="Make the maps tile: cut along joints, or mend the seams."),
    *(_edit_option(name, spec) for name, spec in SPECS.items()),
    click.option(
        "--export",
        type=click.Choice(FORMATS, case_sensitive=False),
        multiple=True,
        help="Also export, to OUT/<name>/<format>/. May be repeated.",
    ),
    options.overwrite,
]


def finishing_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def print_results(result: "Results") -> None:
    for folder in result.folders:
        click.echo(click.format_filename(folder))
    for exported in result.exports:
        file = click.format_filename(exported.files[0])
        click.echo(f"{file} (conversion's relight_rmse {exported.relight_error:.4f})")
    if result.overview:
        click.echo(f"overview: {click.format_filename(result.overview)}", err=True)
    fail_if_left_out(result.problems)
