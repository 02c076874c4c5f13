"""`svbrdf app`"""

from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options


@click.command("app", short_help="Go from photo to exported material in your browser.")
@click.argument("paths", nargs=-1, type=options.PATH, metavar="[PHOTO|VIDEO|MATERIAL...]")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: 0, any free one]")
@click.option("--browser/--no-browser", default=True, help="Open the page, or only print its address.")
@click.option(
    "--shelf", type=options.PATH, help="Where your materials are kept.  [default: SVBRDF_SHELF, else your data folder]"
)
@options.model
@options.device
def command(paths: tuple[Path, ...], **settings: Any) -> None:
    """Open a local web app to frame, finish, export and keep materials. It works offline.

    One photo is predicted, and several photos or a video are scanned.
    """
    from svbrdf.app.server import run_app

    run_app(paths, **settings)
