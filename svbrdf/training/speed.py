"""The fast paths, and the way back to plain PyTorch where a machine lacks them."""

import logging

import torch

from svbrdf.config import Config
from svbrdf.devices import has_fast_bfloat16

log = logging.getLogger(__name__)

_WORTH_COMPILING_MINUTES, _WORTH_COMPILING_STEPS = 15, 4000


def uses_bfloat16(config: Config, device: torch.device) -> bool:
    return config.speed.precision == "bfloat16" or (config.speed.precision == "auto" and has_fast_bfloat16(device))


def wants_compiling(config: Config, device: torch.device, steps: int | None) -> bool:
    """Left to itself, a run compiles when it is long enough to earn the time back, and only on the CPU:
    compiling is unmeasured on a GPU."""
    if config.speed.compile != "auto":
        return bool(config.speed.compile)
    long = (config.train.minutes or 0) >= _WORTH_COMPILING_MINUTES or (steps or 0) >= _WORTH_COMPILING_STEPS
    return long and device.type == "cpu"


def compiler_works(device: torch.device) -> bool:
    try:
        torch.compile(lambda x: x.sin() + 1, dynamic=False)(torch.zeros(16, device=device))
    except Exception as error:  # Each backend and platform fails in its own way.
        log.warning("torch.compile does not work here, so training is slower: %s", str(error).strip().splitlines()[0])
        return False
    return True
