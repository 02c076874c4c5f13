"""`svbrdf refine`"""

from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options
from svbrdf.cli.finishing import finishing_options


@click.command("refine")
@click.argument("capture", nargs=-1, required=True, type=options.PATH, metavar="CAPTURE.json|PHOTO...")
@options.out("The folder for the maps.")
@options.model
@click.option(
    "--hold-out",
    type=options.Numbers("I,J,...", kind=int),
    default=(),
    help="Photos, counted from 0, to keep out of the fit and measure the error on.",
)
@click.option("--steps", default=50, show_default=True, help="Steps of optimisation.")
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
