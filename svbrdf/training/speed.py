"""Which fast paths a run starts with. On a GPU, trials.py decides on those that are left to `auto`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from svbrdf.config import Config
from svbrdf.devices import has_fast_bfloat16

log = logging.getLogger(__name__)

_WORTH_COMPILING_MINUTES, _WORTH_COMPILING_STEPS = 15, 4000
_REASON_LINES = 6


def uses_bfloat16(config: Config, device: torch.device) -> bool:
    return config.speed.precision == "bfloat16" or (config.speed.precision == "auto" and has_fast_bfloat16(device))


def is_worth_compiling(config: Config, steps: int | None) -> bool:
    """Whether the run is long enough to earn the compiler's time back."""
    return (config.train.minutes or 0) >= _WORTH_COMPILING_MINUTES or (steps or 0) >= _WORTH_COMPILING_STEPS


def reason(error: Exception) -> str:
    """An error of a fast path, for a warning. Its traceback goes to the debug log."""
    log.debug("a fast path failed", exc_info=error)
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and "TORCH_LOGS" not in line]
    return f"{type(error).__name__}: {' '.join(lines[:_REASON_LINES])}"


@contextmanager
def tuned_convolutions() -> Iterator[None]:
    """cuDNN times its algorithms for each new shape, and training has few. Prediction has many."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before
