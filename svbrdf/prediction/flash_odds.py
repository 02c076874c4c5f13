"""Whether photos were lit by a flash: by their broad light, and by where their relief seems to be lit from."""

import functools

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.io.weights import PACKAGED_DAYLIGHT, PACKAGED_LIGHT, read_tensors, read_weights
from svbrdf.material.resampling import shrink
from svbrdf.models.daylight import DaylightNetwork
from svbrdf.models.light_classifier import FRAME, LightClassifier
from svbrdf.render import surface_points

_SIDE = 192
_CONVERGENCE, _BIAS = 5.0, -0.5
"""From a logistic regression on 800 simulated photos, beside a weight of 1 for the classifier."""


@torch.no_grad()
def flash_odds(photos: Float[Tensor, "n 3 h w"]) -> float:
    """Log odds, of the linear photo that has the best: a flash far to the side looks like a lamp."""
    classifier, daylight = _networks()
    small = shrink(photos, (_SIDE, _SIDE))
    votes = daylight.votes_in(small[:, None], surface_points((_SIDE, _SIDE)).expand(len(small), -1, -1, -1))
    # Under a flash the votes point at one place, and under the sun all one way.
    convergence = -(votes * surface_points(votes.shape[-2:])[:2]).sum(1).mean((1, 2))
    return (classifier.log_odds(shrink(small, (FRAME, FRAME))) + _CONVERGENCE * convergence + _BIAS).max().item()


@functools.cache
def _networks() -> tuple[LightClassifier, DaylightNetwork]:
    weights = read_weights(PACKAGED_DAYLIGHT)
    with torch.random.fork_rng(devices=[]):
        classifier, daylight = LightClassifier(), DaylightNetwork(weights.network)
    classifier.load_state_dict(read_tensors(PACKAGED_LIGHT, "light")[0])
    daylight.load_state_dict(weights.tensors)
    return classifier, daylight
