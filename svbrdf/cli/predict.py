from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options
from svbrdf.cli.problems import fail_if_left_out
from svbrdf.export import FORMATS


@click.command(short_help="Turn flash photos into materials.")
@click.argument("photos", nargs=-1, required=True, type=options.PATH, metavar="PHOTO|DIR...")
@click.option("--out", required=True, type=options.PATH, help="Each photo's maps go to OUT/<its stem>/.")
@options.model
@click.option("--together", is_flag=True, help="The photos are aligned shots of one surface, in any order.")
@options.size
@click.option("--tileable", is_flag=True, help="Make the maps wrap at their borders.")
@click.option("--patch-highlight", is_flag=True, help="Copy texture from elsewhere to where the flash hid it.")
@click.option("--export", type=click.Choice(FORMATS), help="Also export, to OUT/<stem>/<format>/.")
@click.option("--intensity", type=float, help="Fix the albedo scale: at 24, white shows as white at the centre.")
@click.option("--fov", type=float, help="Degrees across the longer side.  [default: from EXIF, else estimated]")
@options.photo_encoding
@options.device
def command(photos: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Turn photos of a flat surface, taken with flash, into normal, diffuse, roughness, specular and height maps."""
    from svbrdf.api.predict import predict

    result = predict(photos, out, **settings)
    for folder in result.folders:
        click.echo(click.format_filename(folder))
    for exported in result.exports:
        click.echo(
            f"{click.format_filename(exported.files[0])} (conversion's relight_rmse {exported.relight_error:.4f})"
        )
    fail_if_left_out(result.problems)
