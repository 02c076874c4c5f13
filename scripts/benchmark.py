"""Each tuned path beside its plain baseline, and their ratio. Training is at 256 × 256 with one photo a sample.

    python scripts/benchmark.py [--device cuda] [--set speed.cuda_graph=true] [--seconds 10] [--only training]

Each group of measurements has a process of its own, so that its start-up and peak memory are its own.
"""

import functools
import math
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import benchmark_app
import benchmark_commands
import benchmark_scan
import click
from whole_commands import apart, first_step_seconds, new_process, write_photo

Figures = dict[str, float]
SMALL, LARGE = (256, 256), (3024, 4032)
TURNS = 9
GROUPS = "training", "prediction", "predict", "scan", "edit", "app", "first-steps"
"""All but the first two run on the CPU."""
EXISTING = click.Path(exists=True, resolve_path=True, path_type=Path)


def seconds_per_call(function: Callable[[], object], device: Any, seconds: float, warm_ups: int = 1) -> float:
    import torch

    def wait() -> None:
        if device.type != "cpu":
            torch.accelerator.synchronize()

    for _ in range(warm_ups):
        function()
    wait()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        function()
        calls += 1
    wait()
    return (time.perf_counter() - start) / calls


def peak_gib(device: Any) -> float:
    """Of the GPU when it is the device, else of the process."""
    import torch

    if device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 2**30
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def loss_pass(loss: Callable[[Any], Any], target: Any) -> Callable[[], None]:
    predicted = target.map(lambda image: image.flip(0).clone().requires_grad_())
    return lambda: loss(predicted).backward()


def plain_training(device_name: str, seconds: float) -> Figures:
    started = time.perf_counter()
    from baseline import BATCH, Baseline

    from svbrdf.devices import choose_device

    device = choose_device(device_name)
    baseline = Baseline(device)
    baseline.step()
    figures = {"start": time.perf_counter() - started}
    figures["step"] = figures["loop"] = seconds_per_call(baseline.step, device, seconds, 0) / BATCH
    figures["memory"] = peak_gib(device)
    figures["feed"] = seconds_per_call(baseline.feed, device, seconds / 5) / BATCH
    target = baseline.feed()[1]
    figures["loss"] = (
        seconds_per_call(loss_pass(lambda ours: baseline.loss(ours, target), target), device, seconds / 5) / BATCH
    )
    return figures


def tuned_training(device_name: str, seconds: float, name: str, overrides: list[str]) -> Figures:
    started = time.perf_counter()
    import dataclasses

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    import svbrdf
    from svbrdf.compiling import compiling
    from svbrdf.config import load_config
    from svbrdf.data.library import Library
    from svbrdf.devices import choose_device
    from svbrdf.losses import draw_probes, material_loss
    from svbrdf.memory import keep_freed_memory
    from svbrdf.training.distributed import World
    from svbrdf.training.speed import is_worth_compiling
    from svbrdf.training.trainer import Trainer, new_network

    keep_freed_memory()
    device, overrides = choose_device(device_name), ["data.size=256", "scene.photos=1", *overrides]
    config = load_config(name, overrides)
    if config.speed.compile == "auto":  # A run would compile over its first steps.
        overrides += [f"speed.compile={device.type == 'cpu' and is_worth_compiling(config, config.train.steps)}"]
    config = load_config(name, overrides := [*overrides, "train.quick_start=false"])
    batch = config.train.batch
    trainer = Trainer(config, new_network(config), Library(config), World(device))
    trainer.train_step(0)["total"].item()
    figures = {"start": time.perf_counter() - started}
    figures["step"] = (
        seconds_per_call(lambda: trainer.train_step(0), device, seconds, 4 if config.speed.cuda_graph else 1) / batch
    )
    figures["memory"] = peak_gib(device)

    @compiling(device, math.inf if trainer.compiled else 0)
    def feed() -> Any:
        return trainer.feed(trainer.draws(), 1)

    figures["feed"] = seconds_per_call(feed, device, seconds / 5) / batch

    sample, loss = feed(), compiling(device, math.inf if trainer.compiled else 0)(material_loss)
    whole = dataclasses.replace(config.loss, kind="render", pixels=0)
    for key, settings in (("loss", whole), ("default loss", config.loss)):

        def total(ours: Any, settings: Any = settings) -> Any:
            probes = draw_probes(trainer.draws(), settings, config.data.size)
            return loss(ours, sample.material, sample.points, probes, settings)["total"]

        figures[key] = seconds_per_call(loss_pass(total, sample.material), device, seconds / 5) / batch

    # The real loop, with its logging and saving; the first third of it is warm-up.
    steps = max(2, round(seconds / 2 / (figures["step"] * batch)))
    overrides += [f"train.log_steps={steps}", "data.val_count=0"]
    with tempfile.TemporaryDirectory() as folder:
        svbrdf.train(folder, name, overrides, steps=3 * steps, device=device_name)
        rates = EventAccumulator(str(Path(folder) / "tensorboard")).Reload().Scalars("train/samples_per_second")[1:]
    figures["loop"] = sum(1 / rate.value for rate in rates) / len(rates)
    return figures


@functools.cache
def plain_predictor(device_name: str) -> Callable[[Any], object]:
    import torch

    from svbrdf.config import load_config
    from svbrdf.devices import choose_device
    from svbrdf.models import build_network
    from svbrdf.render import surface_points

    device = choose_device(device_name)
    network = build_network(load_config("paper-2019").network).to(device).eval()
    points = surface_points(SMALL, device)[None]
    return torch.no_grad()(lambda photos: network(photos[None].to(device), points).material.to("cpu"))


@functools.cache
def tuned_predictor(device_name: str) -> Callable[[Any], object]:
    from svbrdf import Predictor
    from svbrdf.memory import keep_freed_memory

    keep_freed_memory()
    return Predictor.load(None, device_name)


def prediction(
    predictor: Callable[[str], Any], device_name: str, size: tuple[int, int], seconds: float, warm_ups: int
) -> Figures:
    """The photo is noise, some of it clipped, so that the work on a highlight is timed too."""
    import torch

    from svbrdf.devices import choose_device

    device, predict = choose_device(device_name), predictor(device_name)
    photos = torch.rand(1, 3, *size, generator=torch.Generator().manual_seed(0))
    return {"time": seconds_per_call(lambda: predict(photos), device, seconds, warm_ups), "memory": peak_gib(device)}


def row(label: str, plain: float | None, tuned: float, scale: float = 1, rate: bool = False) -> None:
    """Figures come as costs, so the ratio is always baseline over tuned."""
    shown = ["" if cost is None else f"{1 / cost if rate else cost * scale:.4g}" for cost in (plain, tuned)]
    click.echo(f"| {label:58} | {shown[0]:>9} | {shown[1]:>9} | {f'{plain / tuned:.1f}' if plain else '':>6} |")


def report_training(device: str, seconds: float, configs: tuple[str, ...], overrides: list[str]) -> None:
    plain = apart(plain_training, device, seconds)
    tuned = {name: apart(tuned_training, device, seconds, name, overrides) for name in configs}
    first = tuned[configs[0]]
    row("Feed, ms a sample", plain["feed"], first["feed"], 1000)
    row("Rendering loss on all pixels, with backward, ms a sample", plain["loss"], first["loss"], 1000)
    row("The maps' whole loss, with backward, ms a sample", plain["loss"], first["default loss"], 1000)
    for name, figures in tuned.items():
        row(f"`{name}`: step, samples a second", plain["step"], figures["step"], rate=True)
        row(f"`{name}`: whole loop, samples a second", plain["loop"], figures["loop"], rate=True)
        row(f"`{name}`: feed, % of a step", None, figures["feed"] / figures["step"], 100)
        row(f"`{name}`: peak memory, GiB", plain["memory"], figures["memory"])
        row(f"`{name}`: start to the end of the first step, s", plain["start"], figures["start"])


def report_prediction(device: str, seconds: float) -> None:
    """The two take turns, so that a machine whose speed drifts slows both alike."""
    with new_process() as slow, new_process() as fast:
        turns = [
            [
                process.submit(prediction, predictor, device, SMALL, seconds / 5, 1).result()["time"]
                for process, predictor in ((slow, plain_predictor), (fast, tuned_predictor))
            ]
            for _ in range(TURNS)
        ]
    turns.sort(key=lambda pair: pair[0] / pair[1])
    for label, (plain, tuned) in (("median", turns[TURNS // 2]), ("worst", turns[0])):
        row(f"Prediction at 256², s: {label} of {TURNS} turns", plain, tuned)
    large = apart(prediction, tuned_predictor, device, LARGE, seconds / 3, 0)
    by_area = statistics.median(plain for plain, _ in turns) * math.prod(LARGE) / math.prod(SMALL)
    row("Prediction at 12 MP, s (baseline: scaled by area)", by_area, large["time"])
    row("Prediction at 12 MP, peak memory, GiB", None, large["memory"])


def report_first_steps() -> None:
    for name in ("smoke", "cpu", "default", "packaged", "packaged-daylight"):
        row(f"`train --config {name}`: first step, cold, s", None, first_step_seconds(name, "--device", "cpu"))


@click.command(help=__doc__)
@click.option("--device", default="auto")
@click.option("--config", "configs", multiple=True, default=("default", "compact"), help="For the training rows.")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a setting of the tuned paths.")
@click.option("--seconds", default=10.0, help="How long to time a training step for.")
@click.option("--only", type=click.Choice(GROUPS), help="Leave out the other rows.")
@click.option("--photo", type=EXISTING, help="In place of a made one of 12 megapixels.")
@click.option("--against", type=EXISTING, help="Another checkout, as the baseline of `predict` and the edits.")
def main(
    device: str,
    configs: tuple[str, ...],
    overrides: tuple[str, ...],
    seconds: float,
    only: str | None,
    photo: Path | None,
    against: Path | None,
) -> None:
    click.echo(
        f"| {'':58} | {'Baseline':>9} | {'Tuned':>9} | {'Ratio':>6} |\n|{'-' * 60}|{'-' * 10}:|{'-' * 10}:|{'-' * 7}:|"
    )
    wanted = [only] if only else GROUPS[:2] if device.startswith("cuda") else GROUPS
    with tempfile.TemporaryDirectory() as folder:
        large = photo or Path(folder, "photo.jpg")
        if photo is None and {"predict", "app"}.intersection(wanted):
            apart(write_photo, large, LARGE)
        reports: dict[str, Callable[[], None]] = {
            "training": lambda: report_training(device, seconds, configs, list(overrides)),
            "prediction": lambda: report_prediction(device, seconds),
            "predict": lambda: benchmark_commands.report_predict(row, against, large),
            "scan": lambda: benchmark_scan.report(row),
            "edit": lambda: benchmark_commands.report_editing(row, against),
            "app": lambda: benchmark_app.report(row, large),
            "first-steps": report_first_steps,
        }
        for group in wanted:
            reports[group]()


if __name__ == "__main__":
    main()
