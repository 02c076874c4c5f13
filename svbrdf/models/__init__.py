"""Networks: linear photos in, a Material out."""

from svbrdf.config import NetworkConfig
from svbrdf.models.compact import CompactNetwork
from svbrdf.models.network import Hints, Network, Prediction
from svbrdf.models.paper import PaperNetwork

__all__ = ["Hints", "Network", "Prediction", "build_network", "parameter_count"]


def build_network(config: NetworkConfig) -> Network:
    return CompactNetwork(config) if config.kind == "compact" else PaperNetwork(config)


def parameter_count(network: Network) -> int:
    return sum(parameter.numel() for parameter in network.parameters())
