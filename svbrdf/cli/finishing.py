"""The options and the output that the commands that make materials share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from svbrdf.cli import options
from svbrdf.cli.problems import fail_if_left_out
from svbrdf.export import FORMATS

if TYPE_CHECKING:
    from svbrdf.api.edit import Edited
    from svbrdf.api.predict import Predictions

_OPTIONS = [
    click.option("--name", help="What to call the material's folder and its exports."),
    click.option("--square", is_flag=True, help="Crop to the central square; with --size 2048, as engines want."),
    click.option("--size", type=int, help="The longer side of the maps, in pixels.  [default: the input's]"),
    click.option("--tileable", is_flag=True, help="Make the maps tile: even them out, and mend the seams."),
    click.option("--relief", type=float, default=1.0, metavar="FACTOR", help="Multiply the slopes and the height."),
    click.option("--roughness", type=float, default=0.0, metavar="OFFSET", help="Add to the roughness, from -1 to 1."),
    click.option("--brightness", type=float, default=1.0, metavar="FACTOR", help="Multiply the linear base colour."),
    click.option(
        "--metal", type=click.Choice(["auto", "no", "yes"]), default="auto", help="Make it all metal, or none."
    ),
    click.option("--even", is_flag=True, help="Take out broad changes of colour, roughness and slope."),
    click.option("--fine-relief", type=float, default=1.0, metavar="FACTOR", help="Multiply the grain's slopes only."),
    click.option("--coarse-relief", type=float, default=1.0, metavar="FACTOR", help="Multiply the other slopes only."),
    click.option(
        "--roughness-contrast",
        type=float,
        default=1.0,
        metavar="FACTOR",
        help="Above 1, a plain roughness borrows detail from hollows and colour.",
    ),
    click.option("--saturation", type=float, default=1.0, metavar="FACTOR", help="Of the base colour; 0 is grey."),
    click.option("--warmth", type=float, default=0.0, metavar="AMOUNT", help="From -1, bluer, to 1, redder."),
    click.option("--rotate", type=float, default=0.0, metavar="DEGREES", help="Turn anticlockwise, normals included."),
    click.option("--heal", type=options.PATH, metavar="MASK", help="Replace what is white with the surface around it."),
    click.option("--mask", type=options.PATH, metavar="MASK", help="Confine the edits to what is white."),
    click.option("--extend", type=float, default=1.0, metavar="FACTOR", help="Grow a larger tile at the same scale."),
    click.option("--width", type=float, metavar="METRES", help="The result's real width, for the exports."),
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


def print_results(result: "Predictions | Edited") -> None:
    for folder in result.folders:
        click.echo(click.format_filename(folder))
    for exported in result.exports:
        file = click.format_filename(exported.files[0])
        click.echo(f"{file} (conversion's relight_rmse {exported.relight_error:.4f})")
    if overview := getattr(result, "overview", None):
        click.echo(f"overview: {click.format_filename(overview)}", err=True)
    fail_if_left_out(result.problems)
