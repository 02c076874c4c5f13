"""Telling that a run has diverged, before its weights replace good ones."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from svbrdf.data.draws import generator_for
from svbrdf.errors import UserError
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import standard
from svbrdf.training.trainer import Trainer

_LARGEST_WEIGHT = 1e4
"""Weights start below 1, and a step moves one by about the rate."""


def why_diverged(trainer: Trainer) -> str | None:
    """Weights may all be finite and still give maps that are not, so both networks map a photo."""
    size = trainer.config.data.size
    photo = torch.rand(1, 3, size, size, generator=generator_for(0))
    for network in (trainer.network, trainer.average):
        largest = torch.stack([parameter.detach().abs().amax() for parameter in network.parameters()]).amax().item()
        if not largest <= _LARGEST_WEIGHT:
            return f"a weight has grown to {largest:.2g}"
        try:
            with evaluating(network):
                Predictor(network, size)(photo, lamps=standard.capture_scene(1), patch_highlight=False)
        except UserError:  # The predictor refuses such maps.
            return "the network's maps are not finite"
    return None


@contextmanager
def evaluating(whole: nn.Module) -> Iterator[None]:
    """Afterwards each part has its own mode again: a frozen one may have been left in `eval`."""
    modes = {module: module.training for module in whole.modules()}
    whole.eval()
    try:
        yield
    finally:
        for module, training in modes.items():
            module.training = training
