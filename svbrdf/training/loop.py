"""The one training loop: steps until the limit, with logging, validation and saving between them."""

import logging
import math
import signal
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from svbrdf import metrics
from svbrdf.config import Config
from svbrdf.data.library import Library
from svbrdf.errors import UserError, is_out_of_memory
from svbrdf.io.weights import MODEL_FILE
from svbrdf.models import parameter_count
from svbrdf.training.checkpoints import LOG_FOLDER, RunFolder, locked
from svbrdf.training.distributed import World, join_world
from svbrdf.training.divergence import why_diverged
from svbrdf.training.graphs import Terms
from svbrdf.training.monitor import Monitor
from svbrdf.training.starting import initialise, starting_file
from svbrdf.training.trainer import Trainer, new_network
from svbrdf.training.trials import choose_paths, open_paths
from svbrdf.training.validation import Validation, validation_count

log = logging.getLogger(__name__)

MOST_FAILURES = 20


@dataclass(frozen=True)
class TrainResult:
    folder: Path
    steps: int
    minutes: float
    validation: dict[str, float]
    """The last figures for one photo; empty without a validation set."""
    problems: list[str]
    """Files that were left out, and why."""
    signal: int | None
    """What stopped the run before its limit, if anything did."""
    leads: bool
    """False in all processes of a distributed run but the one that writes."""


def run_training(
    config: Config,
    out: Path,
    device: str = "auto",
    *,
    every_material: bool = False,
    inputs: Collection[Path] = (),
    overwrite: bool = False,
) -> TrainResult:
    """Train into `out`, from its checkpoint if it has one. With `every_material`, a bad file is an error."""
    started, train = time.monotonic(), config.train
    if train.steps is None and train.epochs is None and train.minutes is None:
        raise UserError("the run has no limit: give --steps, --epochs or --minutes")
    with join_world(device) as world, _explained_memory_errors(config), ExitStack() as stack:
        if world.leads:
            stack.enter_context(locked(out))
        library = Library(config)
        if every_material or world.size > 1:
            with world.one_first():  # Or each process would decode every material.
                library.read()
        trainer = Trainer(config, new_network(config, world.device), library, world)
        if every_material and library.problems:
            raise UserError("; ".join(library.problems))
        folder = RunFolder(out, trainer, overwrite)
        started -= folder.resume()  # A limit in minutes counts set-up too, and the earlier sittings.
        if world.largest(trainer.step, -trainer.step) != [trainer.step, -trainer.step]:
            raise UserError(f"the processes see different checkpoints: {out} must be on a disk that all share")
        if is_new := folder.saved_step is None:
            folder.trained_on |= initialise(trainer.network, init := starting_file(config))
            trainer.average.load_state_dict(trainer.network.state_dict())
            inputs = [*inputs, init] if init else inputs

        validation = None
        if world.leads:
            folder.write_config(inputs)
            _introduce(trainer)
            monitor = Monitor(out / LOG_FOLDER, config, trainer.step, trainer.progress(time.monotonic() - started))
            validation = Validation(trainer, stack.enter_context(closing(monitor)))
            if is_new and train.init and trainer.real_feed and library.captures:
                validation.on_captures()  # What the run has to beat.
        stop, figures = _steps(trainer, folder, validation, started, stack.enter_context(_caught_signals()))
        minutes = (time.monotonic() - started) / 60
        return TrainResult(out, trainer.step, minutes, figures, library.problems, stop or None, world.leads)


def _steps(
    trainer: Trainer, folder: RunFolder, validation: Validation | None, started: float, signals: list[int]
) -> tuple[int, dict[str, float]]:
    """The signal that stopped them or 0, and the last figures. Only the leading process has a `validation`."""
    train, first, untried = trainer.config.train, trainer.step, open_paths(trainer)
    recent: list[Terms] = []
    figures: dict[str, float] = {}
    saved = validated = time.monotonic()
    failures = 0
    while True:
        now = time.monotonic()
        progress, stop = trainer.world.largest(trainer.progress(now - started), max(signals, default=0))
        ending = progress >= 1 or stop > 0
        if recent and (ending or trainer.step % train.log_steps == 0):
            steps, recent = _on_host(recent, trainer.world), []
            for terms in steps:
                failures = 0 if _is_finite(terms) else failures + 1
            # A run too short for MOST_FAILURES has diverged if all of its second half failed.
            if failures >= min(MOST_FAILURES, (trainer.step - first) / 2 if progress >= 1 else math.inf):
                raise _diverged(trainer, folder, f"the loss or its gradient has not been finite for {failures} steps")
            if validation is not None:
                validation.monitor.record(
                    trainer.step, progress, metrics.average([*filter(_is_finite, steps)] or steps)
                )
        if validation is not None:
            validation.monitor.advance(trainer.step, progress)
            every = train.validate_steps
            due = trainer.step % every == 0 if every else now - validated >= 60 * train.validate_minutes
            due = not stop and (ending or (due and trainer.step > first))
            if ending or due or now - saved >= 60 * train.save_minutes:
                if why := why_diverged(trainer):
                    raise _diverged(trainer, folder, why)
                folder.save(now - started)
                saved = now
            if due:
                folder.save_if_best(figures := validation.run(now - started))
                validated = time.monotonic()
        if ending:
            return int(stop), figures
        if untried and trainer.step >= trainer.settles_at:
            choose_paths(trainer, untried)
            untried = []
        recent.append(trainer.train_step(progress))


def _on_host(recent: list[Terms], world: World) -> list[dict[str, float]]:
    """Each step's terms, as means over the processes. Only this waits for the device."""
    values = iter(world.mean(torch.stack([value for terms in recent for value in terms.values()])).tolist())
    steps = [{name: next(values) for name in terms} for terms in recent]
    if skipped := sum(not _is_finite(terms) for terms in steps):
        log.warning("skipped %d of the last %d steps: the loss or its gradient was not finite", skipped, len(steps))
    return steps


def _is_finite(terms: dict[str, float]) -> bool:
    return math.isfinite(terms["total"] + terms["gradient_norm"])


def _diverged(trainer: Trainer, folder: RunFolder, why: str) -> UserError:
    kept = f"{folder.path / MODEL_FILE} keeps the weights of step {folder.saved_step}, for --init with another --out"
    kept = "Nothing was saved" if folder.saved_step is None else kept
    return UserError(
        f"training diverged by step {trainer.step}: {why}. {kept}. "
        "Lower optimizer.rate and optimizer.muon_rate, or set speed.precision=float32"
    )


def _introduce(trainer: Trainer) -> None:
    config, pool, world, library = trainer.config, trainer.pool, trainer.world, trainer.library
    held_out = validation_count(library, config) + len(library.captures)
    sources = [f"{pool.count} materials"] if pool.count else []
    sources += [f"procedural materials ({pool.procedural_share:.0%} of the samples)"] if pool.procedural_share else []
    if trainer.real_feed is not None:
        real = f"{trainer.real_feed.count} real captures"
        sources = [real] if trainer.real_share == 1 else [*sources, f"{real} ({trainer.real_share:.0%} of the steps)"]
    log.info("Network: %s, %s parameters", config.network.kind, f"{parameter_count(trainer.network):,}")
    log.info("Data: %s; %d held out for validation", " and ".join(sources), held_out)
    device = f"{world.device} × {world.size} processes" if world.size > 1 else world.device
    compiled = ", compiled (some early steps are slow)" if trainer.compiled else ""
    log.info("Device: %s, %s%s", device, "bfloat16" if trainer.bfloat16 else "float32", compiled)
    if config.data.real_share is not None and not library.real:
        log.warning("data.real_share has no effect without real captures in --data")
    if config.train.validate_steps and config.data.paths and not held_out:
        log.warning("nothing is held out, so train.validate_steps scores nothing: give --val, or more data")


@contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the run stops between steps and saves."""
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _explained_memory_errors(config: Config) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise UserError(
            f"out of memory: lower train.batch (now {config.train.batch}), data.size ({config.data.size}), "
            f"scene.photos ({config.scene.photos[1]}) or data.memory_gib ({config.data.memory_gib:g}) with --set"
        ) from error
