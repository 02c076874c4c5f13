"""`svbrdf edit`"""

from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options
from svbrdf.cli.finishing import finishing_options, print_results


@click.command("edit", short_help="Adjust materials, resize them, and make them tile.")
@click.argument("materials", nargs=-1, required=True, type=options.PATH, metavar="MATERIAL|DIR...")
@options.out("Each material goes to OUT/<its name>/.")
@options.corners("Crop to these pixels. With --tileable, the tile is cut there.")
@finishing_options
@options.normal_convention
@options.channel_order
def command(materials: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Write an edited copy of each MATERIAL: our folder, a library download or a strip. The source stays as it is."""
    from svbrdf.api.edit import edit

    print_results(edit(materials, out, **settings))
