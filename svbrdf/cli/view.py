from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options


@click.command("view")
@click.argument("material", type=options.PATH)
@click.option("--out", required=True, type=options.PATH, metavar="FILE.html", help="The page to write.")
@click.option(
    "--max-size",
    default=2048,
    show_default=True,
    help="Larger maps are reduced to this longer side, in pixels. At most 4096.",
)
@options.normal_convention
@options.channel_order
@options.overwrite
def command(material: Path, out: Path, **settings: Any) -> None:
    """Write a web page that relights a material and previews edits.

    The page is one file and works offline. MATERIAL is a material folder, a library download or a strip.
    """
    from svbrdf.api.view import view

    click.echo(click.format_filename(view(material, out, **settings)))
