"""Each fast path of a config against the plain one, on a GPU. The exit status is 1 unless all agree.

python scripts/check_fast_paths.py CONFIG [--set KEY=VALUE]
"""

import click

from svbrdf.config import load_config
from svbrdf.data.library import Library
from svbrdf.devices import choose_device
from svbrdf.training.distributed import World
from svbrdf.training.speed import reason, uses_bfloat16
from svbrdf.training.trainer import Trainer, new_network
from svbrdf.training.trials import rehearse


@click.command(help=__doc__)
@click.argument("name", metavar="CONFIG")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE")
def main(name: str, overrides: tuple[str, ...]) -> None:
    """Prints a row as each path ends, the compiler's last since they take minutes."""
    config, device = load_config(name, overrides), choose_device("cuda")
    trainer = Trainer(config, new_network(config), Library(config), World(device))
    halves = ["bfloat16"] * uses_bfloat16(config, device)
    click.echo(f"`{name}` with {config.scene.photos[0]} photo a sample\n")
    click.echo("| Paths | Samples a second | Gradient's error | Agrees |\n|---|--:|--:|---|")
    plain, agree = None, True
    rows = [[], halves, ["graphed"], [*halves, "graphed"], ["compiled"], [*halves, "compiled", "graphed"]]
    for paths in dict.fromkeys(map(tuple, rows)):
        label = " + ".join(paths) or "plain"
        try:
            outcome = rehearse(trainer, {path: path in paths for path in ("bfloat16", "compiled", "graphed")})
        except RuntimeError as error:
            if plain is None:
                raise
            click.echo(f"| {label} | | | {reason(error)} |")
            agree = False
            continue
        plain = plain or outcome
        rate, same = config.train.batch / outcome.seconds, outcome.agrees_with(plain)
        click.echo(f"| {label} | {rate:.0f} | {outcome.gradient_error(plain):.1e} | {'yes' if same else 'NO'} |")
        agree &= same
    raise SystemExit(not agree)


if __name__ == "__main__":
    main()
