"""`svbrdf export`"""

from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options
from svbrdf.export import FORMATS

# Relighting errors: too small to print, and five levels of an 8-bit picture.
_EXACT, _VISIBLE = 1e-4, 0.02


@click.command("export", short_help="Write a material for Blender or an engine, or a model as ONNX.")
@click.argument("material", type=options.PATH, required=False)
@click.option(
    "--format", required=True, type=click.Choice([*FORMATS, "onnx"], case_sensitive=False), help="The target."
)
@options.out("The folder to write into.")
@click.option("--name", help="What to call the files.  [default: the material's name]")
@click.option("--specular", is_flag=True, help="For gltf and usd: keep the specular map in place of metalness.")
@click.option("--tileable", is_flag=True, help="Make the maps wrap at their edges.")
@options.normal_convention
@options.channel_order
@options.code
@options.device
@options.overwrite
def command(material: Path | None, format: str, out: Path, **settings: Any) -> None:
    """Write MATERIAL (our folder, a library download or a strip) as another program reads it.

    With --format onnx, MATERIAL is a run folder or a weights file; leave it out for the packaged weights.
    """
    if format == "onnx":
        for setting in ("name", "specular", "tileable"):
            if settings[setting]:
                raise click.UsageError(f"--{setting} is for materials: drop it with --format onnx")
        from svbrdf.api.export_model import export_model

        click.echo(click.format_filename(export_model(material, out, overwrite=settings["overwrite"])))
        return
    if material is None:
        raise click.UsageError(f"--format {format} needs a MATERIAL: a folder of maps or a strip")

    from svbrdf.api.export import export_material

    result = export_material(material, format, out, **settings)
    for path in result.files:
        click.echo(click.format_filename(path))
    exact = " (exact)" if result.relight_error < _EXACT else ""
    click.echo(f"Relighting error of the conversion: {result.relight_error:.4f}{exact}")
    if result.relight_error > _VISIBLE and not settings["specular"]:
        click.echo("Metalness fits this material loosely; gltf and usd are closer with --specular.", err=True)
