"""Networks: linear photos in, a Material out."""

from svbrdf.models.kinds import KINDS, build_network, kind_of
from svbrdf.models.network import Hints, Network, Prediction, parameter_count
from svbrdf.models.own import OwnNetwork, TrainingBatch

__all__ = [
    "KINDS",
    "Hints",
    "Network",
    "OwnNetwork",
    "Prediction",
    "TrainingBatch",
    "build_network",
    "kind_of",
    "parameter_count",
]
