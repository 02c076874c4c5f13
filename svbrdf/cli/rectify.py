"""`svbrdf rectify`"""

from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options
from svbrdf.cli.problems import fail_if_left_out


@click.command("rectify")
@click.argument("photos", type=options.PATH, nargs=-1, required=True, metavar="PHOTO|DIR...")
@options.out("The folder for the photos and capture.json.")
@click.option("--size", type=int, help="The results' longer side.  [default: 1024; with --corners, as in the photo]")
@options.fov
@options.corners("For one photo with no frame: a rectangle's corners in pixels.")
@click.option("--keep-exposure", is_flag=True, help="Do not even out exposure, white balance and dark corners.")
@options.photo_encoding
@options.overwrite
def command(photos: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Align photos of the marker frame into a capture, for `refine`."""
    from svbrdf.api.rectify import rectify

    result = rectify(photos, out, **settings)
    click.echo(result.capture)
    fail_if_left_out(result.left_out.values())
