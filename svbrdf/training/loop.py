"""The one training loop: steps until the limit, with logging, validation and saving between them."""

import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from svbrdf.config import Config
from svbrdf.data.library import open_library
from svbrdf.devices import is_out_of_memory
from svbrdf.errors import UserError
from svbrdf.io.weights import PACKAGED_COMPACT
from svbrdf.models import parameter_count
from svbrdf.prediction.predictor import Predictor
from svbrdf.training.checkpoints import LOG_FOLDER, Checkpoint, RunFolder, initialise
from svbrdf.training.distributed import World, join_world
from svbrdf.training.monitor import Monitor
from svbrdf.training.optimizer import rate_factor
from svbrdf.training.speed import wants_compiling
from svbrdf.training.trainer import Trainer, new_network
from svbrdf.training.validation import Example, real_cases, validation_set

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


def run_training(config: Config, out: Path, device: str = "auto", *, every_material: bool = False) -> TrainResult:
    """Train into `out`, from its checkpoint if it has one. With `every_material`, a bad file is an error."""
    started = time.monotonic()
    if config.train.steps is None and config.train.epochs is None and config.train.minutes is None:
        raise UserError("the run has no limit: give --steps, --epochs or --minutes")
    with ExitStack() as stack:
        world, folder = stack.enter_context(join_world(device)), RunFolder(out, config)
        if world.leads:
            stack.enter_context(folder)
        else:
            stack.enter_context(_quiet())
        stack.enter_context(_explained_memory_errors(config))
        checkpoint, network = folder.resume(), new_network(config)
        if checkpoint is None and config.train.init is not None:
            packaged = PACKAGED_COMPACT if config.network.kind == "compact" else None
            initialise(network, packaged if config.train.init == PACKAGED_INIT else config.train.init)
        with world.one_first():
            library = open_library(config, every_material)

        steps = config.train.steps
        if config.train.epochs is not None:
            epoch = len(library.training) or config.data.procedural_count
            steps = math.ceil(config.train.epochs * epoch / config.train.batch)
        trainer = Trainer(config, network, library.training, world, wants_compiling(config, world.device, steps))
        if checkpoint is not None:
            trainer.load_state_dict(checkpoint.tensors, checkpoint.step)
            started -= checkpoint.seconds
            log.info("Resuming %s at step %d", out, trainer.step)
        if world.largest(trainer.step, -trainer.step) != [trainer.step, -trainer.step]:
            raise UserError(f"the processes see different checkpoints: {out} must be on a disk that all share")

        clock = _Clock(started, steps, config.train.minutes, checkpoint)
        monitor = None
        if world.leads:
            examples = validation_set(library, config)
            _introduce(trainer, len(library.training), len(examples))
            progress = min(1, clock.progress(trainer.step))
            monitor = Monitor(out / LOG_FOLDER, config, trainer.step, progress, examples, real_cases(library))
            stack.enter_context(closing(monitor))
            folder.write_config()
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


class _Clock:
    """A limit in minutes counts set-up too, and all earlier sittings of the run."""

    def __init__(self, started: float, steps: int | None, minutes: float | None, checkpoint: Checkpoint | None) -> None:
        self.started, self.steps, self.limit = started, steps, 60 * (minutes or 0)
        # A run that had ended stays as it is, however long it took to open.
        self.ended = (
            checkpoint.seconds if checkpoint and self._share(checkpoint.step, checkpoint.seconds) >= 1 else None
        )

    def seconds(self) -> float:
        return self.ended or time.monotonic() - self.started

    def progress(self, step: int) -> float:
        return self._share(step, self.seconds()) if step else 0.0

    def _share(self, step: int, seconds: float) -> float:
        return step / self.steps if self.steps is not None else seconds / self.limit


def _steps(
    trainer: Trainer, clock: _Clock, folder: RunFolder, monitor: Monitor | None, signals: list[int]
) -> tuple[int | None, dict[str, float]]:
    config, world = trainer.config, trainer.world
    recent: list[dict[str, Tensor]] = []
    saved = validated = clock.seconds()
    while True:
        progress, stop = world.largest(clock.progress(trainer.step), max(signals, default=0))
        ending = progress >= 1 or stop > 0
        if recent and (ending or trainer.step % config.train.log_steps == 0):
            means = _means(recent, world)
            if trainer.failures.item() >= MOST_FAILURES:
                raise UserError(
                    f"the loss or its gradient has not been finite for {trainer.failures.item():.0f} steps, up to step "
                    f"{trainer.step}; no such step was applied. Lower optimizer.rate and optimizer.muon_rate, or set "
                    "speed.precision=float32"
                )
            if monitor is not None:
                rate = config.optimizer.rate * rate_factor(config.optimizer, trainer.step, min(progress, 1))
                monitor.record(trainer.step, means, rate)
            recent = []
        if monitor is not None:
            monitor.advance(progress)
            now = clock.seconds()
            if ending or now - saved >= 60 * config.train.save_minutes:
                folder.save(Checkpoint(trainer.state_dict(), trainer.step, now))
                saved = now
            if not ending and now - validated >= 60 * config.train.validate_minutes:
                _validate(trainer, monitor, now)
                validated = clock.seconds()
        if ending:
            break
        try:
            recent.append(trainer.train_step(progress))
        except RuntimeError:
            # Ctrl-C also reaches a compiler that is at work, and its step then fails before it changes anything.
            if not signals:
                raise

    folder.finish_saving()
    if stop or monitor is None:
        return int(stop) or None, {}
    return None, _validate(trainer, monitor, clock.seconds())


def _means(recent: list[dict[str, Tensor]], world: World) -> dict[str, float]:
    """The one wait for the device between logs. Steps that failed are counted aloud and left out of the means."""
    names = list(recent[0])
    values = world.mean(torch.stack([torch.stack([terms[name] for name in names]) for terms in recent])).cpu()
    finite = values.isfinite().all(1)
    if not finite.all():
        log.warning(
            "skipped %d of the last %d steps: the loss or its gradient was not finite",
            (~finite).sum(),
            len(finite),
        )
    return dict(zip(names, values[finite].mean(0).tolist(), strict=True))


def _validate(trainer: Trainer, monitor: Monitor, seconds: float) -> dict[str, float]:
    config = trainer.config
    predictor = Predictor(trainer.average, config.data.size, config.scene.name)
    real = monitor.validate_captures(predictor, trainer.step)
    if monitor.examples:
        return monitor.validate(predictor, trainer.step, seconds) | real
    trainer.pool.advance(max(0, trainer.step - 1))
    with torch.no_grad():
        batch = trainer.feed(trainer.draws(), config.scene.photos[0])
    examples = [Example(photos.cpu(), batch.material[i].to("cpu")) for i, photos in enumerate(batch.photos[:4])]
    monitor.picture("training", examples, [predictor(example.photos[:1]) for example in examples], trainer.step)
    return real


def _introduce(trainer: Trainer, materials: int, validation: int) -> None:
    pool, world = trainer.pool, trainer.world
    sources = (
        [f"{materials} materials" + (f", {pool.resident} at a time" if pool.streaming else "")] if materials else []
    )
    sources += [f"procedural materials ({pool.procedural_share:.0%} of the samples)"] if pool.procedural_count else []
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


@contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("svbrdf")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
