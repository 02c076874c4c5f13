from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from svbrdf.cli import options

if TYPE_CHECKING:
    from svbrdf.config import Config
    from svbrdf.training.loop import TrainResult


@click.command(short_help="Train a network.")
@click.option("--out", type=options.PATH, help="The run folder. The same command again resumes it.")
@click.option(
    "--data",
    type=options.PATH,
    multiple=True,
    help="Materials, strips, real captures, lamp sets or results of scan.  [default: procedural]",
)
@click.option(
    "--val",
    type=options.PATH,
    multiple=True,
    help="Validation materials, or real captures.  [default: held out of --data]",
)
@click.option(
    "--config",
    default="default",
    show_default=True,
    help="A YAML file, or default, packaged, cpu, smoke, paper-2019...",
)
@options.overrides
@options.steps
@click.option("--epochs", type=float, help="Stop after so many passes through the materials.")
@options.minutes
@options.seed
@click.option("--init", help="Start from this run folder or weights file, or from 'packaged' or 'compact'.")
@options.code
@options.channel_order
@options.overwrite
@options.dry_run
@options.device
def command(out: Path | None, dry_run: bool, device: str, overwrite: bool, **settings: Any) -> None:
    """Train a network on materials that are cropped, mixed and photographed on the fly, or on real captures."""
    if out is None and not dry_run:
        raise click.UsageError("Missing option '--out'.")
    from svbrdf.api.train import resolve_config, train

    if out is None or dry_run:
        print_settings(resolve_config(**settings), device)
    else:
        print_result(train(out, device=device, overwrite=overwrite, **settings))


def print_settings(config: "Config", device: str) -> None:
    from svbrdf.config import to_yaml
    from svbrdf.devices import choose_device
    from svbrdf.models import parameter_count
    from svbrdf.training.trainer import new_network

    click.echo(f"{to_yaml(config)}# {parameter_count(new_network(config, choose_device(device))):,} parameters")


def print_result(result: "TrainResult") -> None:
    """Exits as a shell expects of a program that a signal stopped."""
    if result.leads:
        for problem in result.problems:
            click.echo(f"Left out: {problem}", err=True)
        ending = "Stopped and saved" if result.signal else "Trained"
        click.echo(f"{ending}: {result.steps} step{'s' * (result.steps != 1)} in {result.minutes:.1f} minutes")
        click.echo(f"Model: {result.folder / 'model.safetensors'}")
        if (best := result.folder / "best.safetensors").exists():
            click.echo(f"Best in validation: {best}")
        click.echo(f"Curves and pictures: tensorboard --logdir {result.folder}")
        if result.signal:
            click.echo("Run the same command to resume.")
    if result.signal:
        raise SystemExit(128 + result.signal)
