"""The one training loop: steps until the limit, with logging, validation and saving between them."""

import logging
import math
import signal
import statistics
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from svbrdf.config import Config
from svbrdf.config.networks import encoder_of
from svbrdf.data.library import Library, Unread, open_library
from svbrdf.errors import UserError, is_out_of_memory
from svbrdf.io.capture_search import is_lamp_set
from svbrdf.io.weights import MODEL_FILE, read_weights
from svbrdf.models import kind_of, parameter_count
from svbrdf.training.checkpoints import LOG_FOLDER, STATE_FILE, Checkpoint, RunFolder, initialise
from svbrdf.training.clock import Clock
from svbrdf.training.distributed import World, join_world, quiet_unless_leading
from svbrdf.training.divergence import why_diverged
from svbrdf.training.monitor import Monitor
from svbrdf.training.optimizer import rate_factor
from svbrdf.training.real.reading import RealPhotos, read_real_photos
from svbrdf.training.speed import wants_compiling
from svbrdf.training.trainer import Trainer, new_network
from svbrdf.training.trials import choose_paths, open_paths
from svbrdf.training.validation import validation_count

log = logging.getLogger(__name__)

PACKAGED_INIT = "packaged"
MOST_FAILURES = 20


@dataclass(frozen=True, kw_only=True)
class TrainResult:
    folder: Path
    steps: int
    minutes: float
    validation: dict[str, float] = field(default_factory=dict)
    """The last figures for one photo; empty without a validation set."""
    problems: list[str] = field(default_factory=list)
    """Files that were left out, and why."""
    signal: int | None = None
    """What stopped the run before its limit, if anything did."""
    leads: bool = True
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
    with ExitStack() as stack:
        world, init = stack.enter_context(join_world(device)), _starting_point(config)
        inputs = [*inputs, *([Path(init), Path(init) / MODEL_FILE] if init else [])]
        folder = RunFolder(out, config, inputs, overwrite)
        stack.enter_context(folder if world.leads else quiet_unless_leading())
        stack.enter_context(_explained_memory_errors(config))
        with world.one_first():
            library = open_library(config, every_material, unread=train.quick_start)
            if world.size > 1 and isinstance(library.training, Unread):
                library.training.read_all()  # Or each process would decode every material.
        captures = _real_photos(library, config, every_material)
        checkpoint, network = folder.resume(library.fingerprints()), new_network(config, world.device)
        config_output = folder.claim() if world.leads else None
        if checkpoint is None:
            if train.init is None or encoder_of(read_weights(init).network) != encoder_of(config.network):
                network.fetch_pretrained()
            if train.init is not None:
                folder.trained_on |= initialise(network, init).trained_on

        compiled = config.speed.compile is True
        trainer = Trainer(config, network, library.training, world, compiled, train.quick_start, captures)
        if trainer.real_steps.share == 1 and all(map(is_lamp_set, library.real)):
            folder.scene = "daylight"  # Or prediction would expect a flash.
        steps = train.steps if train.epochs is None else trainer.steps_for(train.epochs)
        if config.speed.compile == "auto" and wants_compiling(config, world.device, steps):
            trainer.compile_soon()
        if checkpoint is not None:
            _restore(trainer, checkpoint, out)
        if world.largest(trainer.step, -trainer.step) != [trainer.step, -trainer.step]:
            raise UserError(f"the processes see different checkpoints: {out} must be on a disk that all share")

        clock, monitor = Clock(started, steps, train.minutes, checkpoint), None
        if world.leads:
            _introduce(trainer, library)
            if config_output is not None:
                folder.write_config(config_output)
            monitor = Monitor(out / LOG_FOLDER, config, trainer.step, min(1, clock.progress(trainer.step)), library)
            stack.enter_context(closing(monitor))
            if captures and library.captures and checkpoint is None and train.init is not None:
                monitor.validate_captures(trainer)  # What the run has to beat.
        stopped, validation = _steps(trainer, clock, folder, monitor, stack.enter_context(_caught_signals()))
        return TrainResult(
            folder=out,
            steps=trainer.step,
            minutes=clock.seconds() / 60,
            validation=validation,
            problems=library.problems,
            signal=stopped,
            leads=world.leads,
        )


def _real_photos(library: Library, config: Config, every_one: bool) -> list[RealPhotos]:
    captures = read_real_photos(library.real, config.data, library.problems)
    if library.problems and (every_one or (library.real and not captures and not library.training)):
        raise UserError("; ".join(library.problems))
    if config.data.real_share is not None and not library.real:
        log.warning("data.real_share has no effect without real captures in --data")
    if config.train.validate_steps and config.data.paths and not library.validation and not library.captures:
        log.warning("nothing is held out, so train.validate_steps scores nothing: give --val, or more data")
    return captures


def _starting_point(config: Config) -> str | Path | None:
    if config.train.init != PACKAGED_INIT:
        return config.train.init
    return kind_of(config.network).weights


def _restore(trainer: Trainer, checkpoint: Checkpoint, out: Path) -> None:
    try:
        trainer.load_state_dict(checkpoint.tensors, checkpoint.step)
    except (RuntimeError, ValueError, LookupError) as error:
        if is_out_of_memory(error):
            raise
        raise UserError(
            f"{out / STATE_FILE} does not fit the network: it is damaged, or the network's code has changed. "
            f"Start a new run from its weights, with --init {out} and another --out"
        ) from error
    log.info("Resuming %s at step %d", out, trainer.step)


def _steps(
    trainer: Trainer, clock: Clock, folder: RunFolder, monitor: Monitor | None, signals: list[int]
) -> tuple[int | None, dict[str, float]]:
    config, world, first = trainer.config, trainer.world, trainer.step
    recent: list[dict[str, Tensor]] = []
    saved = validated = clock.seconds()
    untried = open_paths(trainer, clock.steps)
    while True:
        progress, stop = world.largest(clock.progress(trainer.step), max(signals, default=0))
        ending = progress >= 1 or stop > 0
        if recent and (ending or trainer.step % config.train.log_steps == 0):
            means, failures = _means(recent, world), int(trainer.failures.item())
            # A run too short for MOST_FAILURES has diverged if all of its second half failed.
            if failures >= min(MOST_FAILURES, (trainer.step - first) / 2 if progress >= 1 else math.inf):
                raise _diverged(trainer, folder, f"the loss or its gradient has not been finite for {failures} steps")
            if monitor is not None:
                rate = config.optimizer.rate * rate_factor(config.optimizer, trainer.step, min(progress, 1))
                monitor.record(trainer.step, means, rate)
            recent = []
        if monitor is not None:
            monitor.advance(trainer.step, progress)
            now, every = clock.seconds(), config.train.validate_steps
            due = trainer.step % every == 0 if every else now - validated >= 60 * config.train.validate_minutes
            due = due and trainer.step > first
            # Save before the first validation: best.safetensors without a state would look like a user's file.
            if ending or now - saved >= 60 * config.train.save_minutes or (due and folder.saved_step is None):
                if why := why_diverged(trainer):
                    raise _diverged(trainer, folder, why)
                folder.save(Checkpoint(trainer.state_dict(), trainer.step, now))
                saved = now
            if due and not ending:
                _validate(trainer, folder, monitor, now)
                validated = clock.seconds()
        if ending:
            break
        if untried and trainer.step >= trainer.settles_at:
            choose_paths(trainer, untried)
            untried = []
        recent.append(trainer.train_step(progress))

    folder.finish_saving()
    if stop or monitor is None:
        return int(stop) or None, {}
    return None, _validate(trainer, folder, monitor, clock.seconds())


def _diverged(trainer: Trainer, folder: RunFolder, why: str) -> UserError:
    folder.finish_saving()
    kept = "Nothing was saved"
    if folder.saved_step is not None:
        kept = (
            f"{folder.path / MODEL_FILE} keeps the weights of step {folder.saved_step}, for --init with another --out"
        )
    return UserError(
        f"training diverged by step {trainer.step}: {why}. {kept}. "
        "Lower optimizer.rate and optimizer.muon_rate, or set speed.precision=float32"
    )


def _means(recent: list[dict[str, Tensor]], world: World) -> dict[str, float]:
    """Each term's mean over the steps that have it, without failed ones. Only this waits for the device."""
    values = world.mean(torch.stack([value for terms in recent for value in terms.values()])).cpu()
    kept: dict[str, list[float]] = {name: [] for terms in recent for name in terms}
    for terms, row in zip(recent, values.split([len(terms) for terms in recent]), strict=True):
        named = dict(zip(terms, row.tolist(), strict=True))
        for name, value in named.items() if math.isfinite(named["total"] + named["gradient_norm"]) else ():
            kept[name].append(value)
    if skipped := len(recent) - len(kept["total"]):
        log.warning("skipped %d of the last %d steps: the loss or its gradient was not finite", skipped, len(recent))
    return {name: statistics.fmean(each or [math.nan]) for name, each in kept.items()}


def _validate(trainer: Trainer, folder: RunFolder, monitor: Monitor, seconds: float) -> dict[str, float]:
    figures = monitor.validate(trainer, seconds)
    # Rank by real captures where there are some.
    folder.save_if_best(
        trainer.average, trainer.step, figures.get("matched_rmse", figures.get("relight_rmse", math.inf))
    )
    return figures


def _introduce(trainer: Trainer, library: Library) -> None:
    pool, world, materials = trainer.pool, trainer.world, len(library.training)
    validation = validation_count(library, trainer.config) + len(library.captures)
    sources = (
        [f"{materials} materials" + (f", {pool.resident} at a time" if pool.streaming else "")] if materials else []
    )
    sources += [f"procedural materials ({pool.procedural_share:.0%} of the samples)"] if pool.procedural_count else []
    if trainer.real_feed is not None:
        share, real = trainer.real_steps.share, f"{trainer.real_feed.count} real captures"
        sources = [real] if share == 1 else [*sources, f"{real} ({float(share):.0%} of the steps)"]
    log.info("Network: %s, %s parameters", trainer.config.network.kind, f"{parameter_count(trainer.network):,}")
    log.info("Data: %s; %d held out for validation", " and ".join(sources), validation)
    log.info(
        "Device: %s%s, %s%s",
        world.device,
        f" × {world.size} processes" if world.size > 1 else "",
        "bfloat16" if trainer.bfloat16 else "float32",
        ", compiled (the first steps are slow)" if trainer.compiled else "",
    )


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
