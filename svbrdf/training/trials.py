"""On a GPU, each fast path that is left to `auto` runs a few steps beside the plain one before the run takes it."""

import logging
import time
from dataclasses import dataclass

import torch
from torch import Tensor

from svbrdf.training.graphs import STEPS_BEFORE_CAPTURE
from svbrdf.training.speed import is_worth_compiling, reason, uses_bfloat16
from svbrdf.training.trainer import Trainer

log = logging.getLogger(__name__)

_WARM_UPS, _TIMED = STEPS_BEFORE_CAPTURE + 1, 6
_WORTH_TRYING_MINUTES, _WORTH_TRYING_STEPS = 1, 500
_LOSS_TOLERANCE, _GRADIENT_TOLERANCE = 0.02, 0.15
"""Relative. On the CPU, tests hold bfloat16 to 0.005 and 0.05."""
_NAMES = {"bfloat16": "bfloat16", "compiled": "torch.compile", "graphed": "CUDA graphs"}


@dataclass(frozen=True)
class Outcome:
    losses: Tensor
    gradient: Tensor
    """Of the last step."""
    seconds: float
    """For one step."""

    def gradient_error(self, plain: "Outcome") -> float:
        return ((self.gradient - plain.gradient).norm() / plain.gradient.norm()).item()

    def agrees_with(self, plain: "Outcome") -> bool:
        close = torch.allclose(self.losses, plain.losses, rtol=_LOSS_TOLERANCE)
        return close and self.gradient_error(plain) <= _GRADIENT_TOLERANCE


def open_paths(trainer: Trainer) -> list[str]:
    """The trainer's switches that a trial should set."""
    config, world, steps = trainer.config, trainer.world, trainer.last_step
    long = (config.train.minutes or 0) >= _WORTH_TRYING_MINUTES or (steps or 0) >= _WORTH_TRYING_STEPS
    if world.device.type != "cuda" or world.size > 1 or not long:
        return []
    left_open = {
        "bfloat16": config.speed.precision == "auto" and uses_bfloat16(config, world.device),
        "compiled": config.speed.compile == "auto" and is_worth_compiling(config, steps),
        "graphed": config.speed.cuda_graph == "auto" and not trainer.own_terms.optimizers,
    }
    return [path for path, is_open in left_open.items() if is_open]


def choose_paths(trainer: Trainer, paths: list[str]) -> None:
    """Turn on each of `paths` that agrees with the plain steps, and is faster than those kept before it."""
    log.info("Trying the fast paths: %s", ", ".join(_NAMES[path] for path in paths))
    kept = dict.fromkeys(paths, False)
    best = plain = rehearse(trainer, kept)
    for path in paths:
        try:
            outcome = rehearse(trainer, kept | {path: True})
        except RuntimeError as error:
            log.warning("%s: off, after %s", _NAMES[path], reason(error))
            continue
        if not outcome.agrees_with(plain):
            log.warning("%s: off, since its loss or gradient is not that of the plain steps", _NAMES[path])
            continue
        kept[path] = outcome.seconds < best.seconds
        speed = best.seconds / outcome.seconds
        log.info("%s: %s, at %.2f times the speed", _NAMES[path], "on" if kept[path] else "off", speed)
        best = outcome if kept[path] else best
    vars(trainer).update(kept)


def rehearse(trainer: Trainer, switches: dict[str, bool]) -> Outcome:
    """Steps of a copy of `trainer`, at a rate of 0 so that every path meets the same weights."""
    twin = trainer.twin()
    vars(twin).update(switches)
    losses = [twin.rehearse(step) for step in range(_WARM_UPS)]
    losses[-1].item()
    started = time.perf_counter()
    losses += [twin.rehearse(step) for step in range(_WARM_UPS, _WARM_UPS + _TIMED)]
    on_host = torch.stack(losses).cpu()
    seconds = (time.perf_counter() - started) / _TIMED
    gradients = [parameter.grad.flatten() for parameter in twin.network.parameters() if parameter.grad is not None]
    return Outcome(on_host, torch.cat(gradients).cpu(), seconds)
