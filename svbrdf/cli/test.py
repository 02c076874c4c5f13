from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options
from svbrdf.cli.problems import fail_if_left_out


def _counts(ctx: click.Context, param: click.Parameter, text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"'{text}' is not a list of whole numbers, such as 1,3,5") from None


@click.command("test")
@click.option(
    "--data",
    required=True,
    multiple=True,
    metavar="PATH",
    help="Materials, strips or real captures to test on, or procedural[:COUNT] for generated ones. May be repeated.",
)
@click.option("--out", required=True, type=options.PATH, help="The folder for the report and the maps.")
@options.model
@click.option(
    "--photos",
    default="1",
    show_default=True,
    metavar="N,N...",
    callback=_counts,
    help="The numbers of photos to predict from.",
)
@click.option(
    "--feed",
    type=click.Choice(["auto", "files", "render"]),
    default="auto",
    show_default=True,
    help="Read the strips' photos, or render the standard capture. auto renders where there are none.",
)
@click.option("--intensity", type=float, help="Tell the model the light's intensity.  [default: not told]")
@click.option("--save-strips", type=options.PATH, help="Also save the test set to this folder, as strips.")
@options.photo_encoding
@options.normal_convention
@options.device
def command(data: tuple[str, ...], out: Path, **settings: Any) -> None:
    """Measure a model's error on known materials, or on real captures.

    Writes metrics.json, the predicted maps and a report, index.html.
    """
    from svbrdf.api.test import test
    from svbrdf.report.captures import worse_than_flat
    from svbrdf.report.figures import summary_table

    outcome = test(data, out, **settings)
    tested, intensity = len(outcome.metrics["materials"]), settings["intensity"]
    block = next(iter(outcome.metrics["photos"].values()))
    real = "baseline" in block
    noun = ("capture" if real else "material") + "s" * (tested != 1)
    click.echo(f"Mean error on {tested} {noun} (and its ratio to the flat baseline)")
    click.echo(summary_table(outcome.metrics))
    if real:
        click.echo(f"Over 10% worse than the flat baseline: {', '.join(worse_than_flat(block)) or 'none'}")
    if intensity is not None:
        click.echo(f"The model was given the light's intensity, {intensity:g}.")
    click.echo(f"Report: {click.format_filename(outcome.report)}")
    fail_if_left_out(outcome.problems)
