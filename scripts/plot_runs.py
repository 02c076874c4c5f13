"""Plot the validation relight_rmse of runs against their wall time. Needs matplotlib.

python scripts/plot_runs.py RUN... --out plot.png
"""

from pathlib import Path

import click
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


@click.command(help=__doc__)
@click.argument("runs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path))
def main(runs: tuple[Path, ...], out: Path) -> None:
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for run in runs:
        events = EventAccumulator(str(run / "tensorboard")).Reload()
        minutes, errors = (
            [e.value for e in events.Scalars(tag)] for tag in ("train/minutes", "validation/relight_rmse")
        )
        axes.plot(minutes, errors, marker="o", markersize=4, label=run.name)
        click.echo(f"{run.name}: {errors[-1]:.4f} after {minutes[-1]:.1f} minutes")
    flat = events.Scalars("validation_flat_baseline/relight_rmse")[-1].value
    axes.axhline(flat, color="grey", linestyle="--", label="flat baseline")
    axes.set(xlabel="minutes", ylabel="validation relight_rmse", xlim=(0, None), ylim=(0, None))
    axes.legend()
    figure.savefig(out, dpi=110)


if __name__ == "__main__":
    main()
