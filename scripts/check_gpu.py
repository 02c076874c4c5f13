"""Check a GPU: its tests, each fast path against the plain one, and the benchmark, all written to one file.

    python scripts/check_gpu.py [--out gpu-report.md] [--minutes 9.5]

Each stage is a process of its own. One that fails or runs out of time is reported, and the next goes on.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

CHECKOUT = Path(__file__).resolve().parents[1]
BENCHMARK = "scripts/benchmark.py --device cuda --seconds 3 --set speed.compile=false --set speed.cuda_graph=true"
STAGES = {
    "Tests": ("-m pytest -q --slow tests/gpu/test_cuda.py", 0.2),
    "Benchmark": (BENCHMARK, 0.55),
    "Fast paths": ("scripts/check_gpu.py --paths packaged", 1),
}
"""Python's arguments, and the share of the time that is left which the stage may take."""


def compare_paths(name: str, overrides: tuple[str, ...]) -> bool:
    """Prints a row as each path ends, the compiler's last since they take minutes. True if all agree."""
    import torch

    from svbrdf.config import load_config
    from svbrdf.devices import choose_device
    from svbrdf.training.distributed import World
    from svbrdf.training.speed import reason, uses_bfloat16
    from svbrdf.training.trainer import Trainer, new_network
    from svbrdf.training.trials import rehearse

    config, device = load_config(name, overrides), choose_device("cuda")
    trainer = Trainer(config, new_network(config), [], World(device))
    halves = ["bfloat16"] * uses_bfloat16(config, device)
    click.echo(f"`{name}` with {config.scene.photos[0]} photo a sample; torch {torch.__version__}\n")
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
    return agree


def run_stage(arguments: str, seconds: float) -> tuple[str, str]:
    """How it ended, and what it printed."""
    with tempfile.TemporaryFile("w+", errors="replace") as printed:
        command = [sys.executable, "-u", *arguments.split()]
        process = subprocess.Popen(command, cwd=CHECKOUT, stdout=printed, stderr=printed, start_new_session=True)
        try:
            ending = "FAILED" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            ending = "OUT OF TIME"
        finally:
            # The benchmark and the compiler have processes of their own.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        printed.seek(0)
        return ending, printed.read()


@click.command(help=__doc__)
@click.option("--out", type=click.Path(path_type=Path, dir_okay=False), default="gpu-report.md")
@click.option("--minutes", default=9.5, help="For all stages together.")
@click.option("--paths", metavar="CONFIG", help="Only print the fast paths of this config.")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="With --paths: change a setting.")
def main(out: Path, minutes: float, paths: str | None, overrides: tuple[str, ...]) -> None:
    deadline = time.monotonic() + 60 * minutes
    import torch

    if not torch.cuda.is_available():
        raise click.ClickException("PyTorch finds no CUDA GPU")
    if paths:
        raise SystemExit(not compare_paths(paths, overrides))
    report, passed = f"# {torch.cuda.get_device_name()}\n\ntorch {torch.__version__}, CUDA {torch.version.cuda}\n", True
    for title, (arguments, share) in STAGES.items():
        started = time.monotonic()
        ending, printed = run_stage(arguments, share * (deadline - started))
        click.echo(heading := f"{title}: {ending}, in {time.monotonic() - started:.0f} s")
        report += f"\n## {heading}\n\n`python {arguments}`\n\n```\n{printed.strip()}\n```\n"
        out.write_text(report, encoding="utf-8")
        passed &= ending == "passed"
    click.echo(f"Report: {out}")
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
