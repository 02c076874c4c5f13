"""`svbrdf frame`"""

from pathlib import Path

import click

from svbrdf.cli import options


@click.command("frame")
@options.out("A .pdf or .png file.")
@options.choice("--paper", ["a4", "letter"], "Of the sheet.")
@click.option(
    "--window",
    type=float,
    default=120,
    show_default=True,
    help="Side of the square that the maps show, in mm.",
)
@options.overwrite
def command(out: Path, paper: str, window: float, overwrite: bool) -> None:
    """Write a printable marker frame, for `rectify`.

    Print it on matte paper, cut out the inner square, and lay it flat on the surface.
    """
    from svbrdf.api.frame import frame

    click.echo(frame(out, paper=paper, window=window, overwrite=overwrite))
