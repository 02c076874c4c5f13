from pathlib import Path
from typing import Any

import click

from svbrdf.cli import options
from svbrdf.cli.problems import fail_if_left_out


@click.command("test")
@click.option(
    "--data",
    required=True,
    multiple=True,
    metavar="PATH",
    help="Materials, strips, captures or lamp sets, or procedural[:COUNT] for generated ones. May be repeated.",
)
@options.out("The folder for the report and the maps.")
@click.option(
    "--model",
    multiple=True,
    metavar="[NAME=]MODEL",
    help="A run folder, a weights file or packaged. Runs that share a NAME are pooled.  [default: packaged]",
)
@options.code
@click.option(
    "--predictions",
    multiple=True,
    metavar="NAME=DIR[:HOW]",
    help="Another method's maps, in DIR/<material's name>/. HOW: linear or gamma22 albedo, alpha for roughness.",
)
@click.option("--no-model", is_flag=True, help="Score only the --predictions.")
@click.option(
    "--photos",
    default="1",
    show_default=True,
    type=options.Numbers("N,N,...", kind=int),
    help="The numbers of photos to predict from.",
)
@click.option("--size", type=int, help="The side at which maps and photos are scored.  [default: 256]")
@click.option("--fit", is_flag=True, help="After each model, add what scan makes of the same photos.")
@click.option("--metrics", default="", metavar="KEY,...", help="The columns of the tables.  [default: all]")
@click.option("--figure", default="", metavar="NAME,...", help="Draw these materials' results into figure.png.")
@options.choice(
    "--feed",
    ["auto", "files", "render"],
    "Read the strips' photos, or render photos. auto renders where there are none, or for --light or --scene.",
)
@options.choice("--light", ["flash", "daylight"], "daylight tests on the standard daylight photo.")
@options.choice(
    "--direction",
    ["unknown", "told", "both"],
    "Whether the model is told where the daylight comes from. both gives a column to each.",
)
@click.option(
    "--scene", metavar="NAME", help="Take the photos in a training scene: phone, paper-2019, package.module:name."
)
@options.overrides
@click.option("--seed", type=int, help="Decides the scene's photos.  [default: 0]")
@click.option("--relight", metavar="PATH|skies", help="Also score under these HDR panoramas, or under made-up skies.")
@click.option("--intensity", type=float, help="Tell the model the light's intensity.  [default: not told]")
@click.option("--lpips", is_flag=True, help="Also measure LPIPS. Needs the lpips extra.")
@click.option("--save-strips", type=options.PATH, help="Also save the test set to this folder, as strips.")
@click.option("--save-photos", type=options.PATH, help="Also save the photos to this folder, for another method.")
@options.photo_encoding
@options.normal_convention
@options.channel_order
@options.overwrite
@options.device
def command(data: tuple[str, ...], out: Path, model: tuple[str, ...], no_model: bool, **settings: Any) -> None:
    """Measure and compare methods, on known materials or on real captures.

    Writes metrics.json, results.csv, table.tex, the predicted maps and a report, index.html.
    """
    from svbrdf.api.test import test
    from svbrdf.report.tables import terminal_summary

    if model and no_model:
        raise click.UsageError("give --model or --no-model, not both")
    outcome = test(data, out, model=model if model or no_model else None, **settings)
    click.echo(terminal_summary(outcome.metrics))
    click.echo(f"Report: {click.format_filename(outcome.report)}")
    fail_if_left_out(outcome.problems)
