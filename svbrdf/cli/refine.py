"""`svbrdf refine`"""

from pathlib import Path

import click

from svbrdf.cli import options


def _indices(context: click.Context, parameter: click.Parameter, text: str | None) -> list[int]:
    try:
        return [] if text is None else [int(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"'{text}' is not a list of photo numbers, such as 2,7") from None


@click.command("refine")
@click.argument("capture", nargs=-1, required=True, type=options.PATH, metavar="CAPTURE.json|PHOTO...")
@click.option("--out", type=options.PATH, required=True, help="The folder for the maps.")
@options.model
@click.option(
    "--hold-out",
    metavar="I,J,...",
    callback=_indices,
    help="Photos, counted from 0, to keep out of the fit and measure the error on.",
)
@click.option("--size", type=click.IntRange(min=1), help="The maps' longer side.  [default: the photos']")
@click.option("--steps", type=click.IntRange(min=1), default=100, show_default=True, help="Steps of optimisation.")
@click.option(
    "--keep",
    type=float,
    metavar="SHARE",
    help="How much of the fit's change to keep, from 0 to 1.  [default: what best predicts photos left out in turn]",
)
@options.overwrite
@options.device
def command(
    capture: tuple[Path, ...],
    out: Path,
    model: Path | None,
    hold_out: list[int],
    size: int | None,
    steps: int,
    keep: float | None,
    overwrite: bool,
    device: str,
) -> None:
    """Fit a material to aligned flash photos, starting from the network's.

    Without a capture file that gives the lights' positions, they are estimated.
    """
    from svbrdf.api.refine import refine

    result = refine(
        capture,
        out,
        model=model,
        hold_out=hold_out,
        size=size,
        steps=steps,
        keep=keep,
        overwrite=overwrite,
        device=device,
    )
    click.echo(f"{'RMSE (sRGB)':<16}{'network':>9}{'refined':>9}")
    for name, errors in (("fitted photos", result.fitted), ("held-out photos", result.held_out)):
        if errors is not None:
            click.echo(f"{name:<16}{errors.network:>9.4f}{errors.refined:>9.4f}")
    click.echo(f"Kept {result.kept:.0%} of the fit's change.")
    click.echo(result.folder)
