from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options

POSITION = options.Numbers("X,Y,Z", 3)
GREY_OR_RGB = options.Numbers("V|R,G,B", 1, 3)


@click.command("render")
@click.argument("material", type=options.PATH)
@options.out(".png, .jpg or .tif; or linear .exr or .npy.")
@click.option("--light", type=POSITION, help="The light's position.  [default: at the camera, as a flash]")
@click.option("--camera", type=POSITION, default="0,0,2.75", show_default=True, help="The camera's position.")
@click.option("--intensity", type=GREY_OR_RGB, help="Of the light.  [default: 24, or pi with --directional]")
@click.option("--directional", is_flag=True, help="--light is the direction towards a distant light.")
@click.option("--cone", type=float, help="Aim the light at the centre; it halves this many degrees off axis.")
@click.option("--ambient", type=GREY_OR_RGB, default="0", help="Radiance of an even light from all around.")
@click.option("--exposure", type=float, default=1.0, show_default=True, help="A factor on the radiance.")
@click.option("--white-balance", type=GREY_OR_RGB, default="1", help="A factor on each channel.")
@click.option("--noise", type=float, default=0.0, help="Standard deviation of noise added in linear light.")
@click.option("--seed", type=int, default=0, show_default=True, help="Of the noise.")
@click.option(
    "--encoding",
    type=click.Choice(["srgb", "gamma22", "linear"]),
    help="The curve of a .png, .jpg or .tif.  [default: srgb]",
)
@click.option("--bits", type=click.Choice([8, 16]), default=8, show_default=True, help="Of a .png or .tif.")
@options.normal_convention
@options.channel_order
@options.overwrite
@options.device
def command(material: Path, out: Path, **settings: Any) -> None:
    """Render a material under one light.

    MATERIAL is a material folder, a library download or a strip. Its longer side spans -1 to 1, with +X
    right, +Y up and +Z towards the camera.
    """
    from svbrdf.api.render import render_material

    render_material(material, out, **settings)
    click.echo(out)
