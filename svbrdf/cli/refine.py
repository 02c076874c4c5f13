"""`svbrdf refine`"""

from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options
from svbrdf.cli.finishing import finishing_options


def _indices(context: click.Context, parameter: click.Parameter, text: str | None) -> list[int]:
    try:
        return [] if text is None else [int(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"'{text}' is not a list of photo numbers, such as 2,7") from None


@click.command("refine")
@click.argument("capture", nargs=-1, required=True, type=options.PATH, metavar="CAPTURE.json|PHOTO...")
@click.option("--out", type=options.PATH, required=True, help="The folder for the maps.")
@options.model
@click.option(
    "--hold-out",
    metavar="I,J,...",
    callback=_indices,
    help="Photos, counted from 0, to keep out of the fit and measure the error on.",
)
@click.option("--steps", type=click.IntRange(min=1), default=50, show_default=True, help="Steps of optimisation.")
@click.option(
    "--keep",
    type=float,
    metavar="SHARE",
    help="How much of the fit's change to keep, from 0 to 1.  [default: what best predicts photos left out in turn]",
)
@finishing_options
@options.device
def command(capture: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Fit a material to aligned flash photos, starting from the network's.

    Without a capture file that gives the lights' positions, they are estimated.
    """
    from svbrdf.api.refine import refine

    result = refine(capture, out, **settings)
    click.echo(f"{'RMSE (sRGB)':<16}{'network':>9}{'refined':>9}")
    for name, errors in (("fitted photos", result.fitted), ("held-out photos", result.held_out)):
        if errors is not None:
            click.echo(f"{name:<16}{errors.network:>9.4f}{errors.refined:>9.4f}")
    click.echo(f"Kept {result.kept:.0%} of the fit's change.")
    click.echo(result.folder)
    for exported in result.exports:
        click.echo(click.format_filename(exported.files[0]))
