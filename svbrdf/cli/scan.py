"""`svbrdf scan`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from svbrdf.cli import options
from svbrdf.cli.finishing import finishing_options, print_results
from svbrdf.cli.problems import fail_if_left_out

if TYPE_CHECKING:
    from svbrdf.api.scan import Scanned


def _ball(context: click.Context, parameter: click.Parameter, text: str | None) -> Path | tuple[float, ...] | None:
    if text is None or Path(text).exists():
        return None if text is None else Path(text)
    return options.Numbers("X,Y,RADIUS, and is no folder", 3).convert(text, parameter, context)


@click.command(short_help="Measure a material from several photos or a video.")
@click.argument("photos", nargs=-1, required=True, type=options.PATH, metavar="PHOTO...|DIR...|VIDEO|FILE.lp")
@options.out("The maps go to OUT/<name>/.")
@options.choice(
    "--setup",
    ["auto", "phone", "lamp", "flatbed"],
    "A hand-held phone with its flash on, a fixed camera and a moved lamp, or a sample turned on a scanner.",
)
@click.option(
    "--role", multiple=True, metavar="PATTERN=ROLE", help="lamp, off, ball, chart, mask, 'left out' and so on."
)
@click.option("--backlit", metavar="PATTERN", help="The photos lit from behind.  [default: by name or look]")
@click.option("--crossed", metavar="PATTERN", help="The photos through crossed polarisers.  [default: by name or look]")
@click.option("--lamps", type=options.PATH, metavar="FILE.lp", help="The lamps' directions, in the photos' order.")
@click.option("--lamp-elevation", type=float, metavar="DEGREES", help="Their height.  [default: 45; flatbed: 55]")
@click.option(
    "--ball", callback=_ball, metavar="X,Y,RADIUS|DIR", help="A mirror ball in the first photo, or its own shots."
)
@options.grey
@click.option(
    "--light-from",
    type=options.Numbers("DEGREES[,DEGREES]..."),
    help="The lamp's side in each photo, or only in the first: 0 is the right, 90 the top.",
)
@options.corners("Crop and straighten a rectangle: its corners in the first photo.")
@finishing_options
@options.fov
@options.photo_encoding
@options.model
@options.device
def command(photos: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Measure a material from several photos or a video of a flat surface. Several folders are several materials.

    Either move a phone over the surface with its flash or torch on, or fix the camera and move a lamp around it.
    """
    from svbrdf.api.batches import Results
    from svbrdf.api.scan import scan

    first = scan(photos, out, **settings)
    results = [first, *first.more]
    for result in results:
        click.echo(f"{result.folder.name}:\n" * (len(results) > 1) + "\n".join(_summary(result)))
    exports = [export for result in results for export in result.exports]
    print_results(Results([result.folder for result in results], exports))
    if any(result.trust.failure for result in results):
        raise click.ClickException("\n  ".join(first.problems))
    fail_if_left_out(first.problems)


def _summary(result: "Scanned") -> list[str]:
    from svbrdf.report.coverage import COVERAGE_FILE

    trust, start = result.trust, "the network alone" if result.setup == "phone" else "flat maps"
    lines = [f"Fitted {len(result.used)} photos, with the {result.setup} set-up, and lights from {result.lights_from}."]
    for role in dict.fromkeys(result.roles.values()):
        lines.append(f"  {role}: " + ", ".join(name for name, own in result.roles.items() if own == role))
    lines += [f"  mirror ball: at {x:.0f}, {y:.0f}, of radius {radius:.0f}" for x, y, radius in result.balls]
    if trust.failure:
        return [*lines, "The scan failed, so do not use its maps."]
    if trust.error is None:
        lines.append("No photo could be left out of the fit to measure its error: take one more.")
    else:
        lines.append(
            f"Error (RMSE) on photos left out of the fit: {trust.error:.3f}; {start}: {trust.error_before:.3f}."
        )
    lines.append(f"The highlight has been on {trust.highlight_share:.0%} of the surface: see {COVERAGE_FILE}.")
    advice = f"To shoot next: {trust.advice}." if trust.advice else "More photos would add little."
    return [*lines, *trust.doubts, advice]
