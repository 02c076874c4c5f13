"""Whether photos were lit by a flash: by their broad light, and by where their relief seems to be lit from."""

import functools

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.io.weights import PACKAGED_LIGHT, read_tensors
from svbrdf.material.resampling import resize
from svbrdf.models import Network
from svbrdf.models.daylight.network import DaylightNetwork
from svbrdf.models.light_classifier import FRAME, LightClassifier
from svbrdf.render import surface_points

_SIDE = 192
_CONVERGENCE, _BIAS = 6.0, 0.2
"""Beside a weight of 1 for the classifier. They balance the two mistakes on the model card's real photos,
for the packaged daylight weights."""


@torch.no_grad()
def flash_odds(photos: Float[Tensor, "n 3 h w"], daylight: Network) -> float:
    """The highest flash log-odds among linear photos, since a flash far to the side looks like a lamp."""
    assert isinstance(daylight, DaylightNetwork)
    small, device = resize(photos, (_SIDE, _SIDE), grow="area"), next(daylight.parameters()).device
    points = surface_points((_SIDE, _SIDE), device).expand(len(small), -1, -1, -1)
    votes = daylight.votes_in(small[:, None].to(device), points).cpu()
    # Under a flash the votes point at one place, and under the sun all one way.
    convergence = -(votes * surface_points(votes.shape[-2:])[:2]).sum(1).mean((1, 2))
    odds = _classifier().log_odds(resize(small, (FRAME, FRAME), grow="area"))
    return (odds + _CONVERGENCE * convergence + _BIAS).max().item()


@functools.cache
def _classifier() -> LightClassifier:
    with torch.random.fork_rng(devices=[]):
        classifier = LightClassifier()
    classifier.load_state_dict(read_tensors(PACKAGED_LIGHT, "light")[0])
    return classifier
