"""`svbrdf predict`"""

from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options
from svbrdf.cli.finishing import finishing_options, print_results


@click.command(short_help="Turn photos into materials.")
@click.argument("photos", nargs=-1, required=True, type=options.PATH, metavar="PHOTO|DIR...")
@options.out("Each photo's maps go to OUT/<its stem>/.")
@options.model
@click.option("--together", is_flag=True, help="The photos are aligned shots of one surface, in any order.")
@options.choice("--light", ["auto", "flash", "daylight"], "What lit the photo. Daylight is any light but a flash.")
@click.option("--light-from", type=float, metavar="DEGREES", help="For daylight: 0 is the photo's right, 90 its top.")
@options.corners("Crop and straighten a rectangle: its corners in pixels.")
@options.grey
@finishing_options
@click.option(
    "--patch-highlight/--no-patch-highlight",
    default=None,
    help="Heal the flash's whole highlight, or none of it.  [default: what it clipped; with --tileable, all]",
)
@click.option("--every-pixel", is_flag=True, help="Run the network at full size on over 4 megapixels. Slower.")
@click.option("--intensity", type=float, help="Fix the albedo scale: at 24, white shows as white at the centre.")
@options.fov
@options.photo_encoding
@options.device
def command(photos: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Turn flash or daylight photos of a flat surface into normal, diffuse, roughness, specular and height maps."""
    from svbrdf.api.predict import predict

    print_results(predict(photos, out, **settings))
