"""Networks: linear photos in, a Material out."""

from collections.abc import Callable

from svbrdf.config import NetworkConfig
from svbrdf.errors import UserError
from svbrdf.models.compact import CompactNetwork
from svbrdf.models.network import Hints, Network, Prediction
from svbrdf.models.paper import PaperNetwork
from svbrdf.models.two_scale import TwoScaleNetwork

__all__ = ["Hints", "Network", "Prediction", "build_network", "parameter_count"]

KINDS: dict[str, Callable[[NetworkConfig], Network]] = {
    "two-scale": TwoScaleNetwork,
    "compact": CompactNetwork,
    "paper-2018": PaperNetwork,
    "paper-2019": PaperNetwork,
    "paper-2020": PaperNetwork,
}


def build_network(config: NetworkConfig) -> Network:
    if config.kind not in KINDS:
        raise UserError(f"unknown network.kind '{config.kind}': use one of {', '.join(KINDS)}")
    return KINDS[config.kind](config)


def parameter_count(network: Network) -> int:
    return sum(parameter.numel() for parameter in network.parameters())
