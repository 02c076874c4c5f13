"""Networks: linear photos in, a Material out."""

from collections.abc import Callable

from torch import nn

from svbrdf import own_code
from svbrdf.config import NetworkConfig
from svbrdf.errors import UserError
from svbrdf.models.compact import CompactNetwork
from svbrdf.models.daylight import DaylightNetwork
from svbrdf.models.network import Hints, Network, Prediction
from svbrdf.models.own import AdaptedNetwork, OwnNetwork
from svbrdf.models.paper import PaperNetwork
from svbrdf.models.two_scale import TwoScaleNetwork

__all__ = ["Hints", "Network", "OwnNetwork", "Prediction", "build_network", "parameter_count"]

KINDS: dict[str, Callable[[NetworkConfig], Network]] = {
    "two-scale": TwoScaleNetwork,
    "daylight": DaylightNetwork,
    "compact": CompactNetwork,
    "paper-2018": PaperNetwork,
    "paper-2019": PaperNetwork,
    "paper-2020": PaperNetwork,
}


def build_network(config: NetworkConfig) -> Network:
    """Imports nothing, since `config` may come from a stranger's weights file."""
    if own_code.is_reference(config.kind):
        return _own_network(config)
    if config.kind not in KINDS:
        raise UserError(f"unknown network.kind '{config.kind}': use one of {', '.join(KINDS)}")
    return KINDS[config.kind](config)


def parameter_count(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def _own_network(config: NetworkConfig) -> Network:
    kind = own_code.find(config.kind)
    if not isinstance(kind, type) or not issubclass(kind, OwnNetwork | Network):
        raise UserError(
            f"network.kind {config.kind} must be a subclass of svbrdf.models.OwnNetwork: see docs/extending.md"
        )
    arguments = () if issubclass(kind, OwnNetwork) else (config,)
    try:
        network = kind(*arguments)
    except TypeError as error:
        raise UserError(f"cannot call {config.kind}({'config' * len(arguments)}): {error}") from error
    if not parameter_count(network):
        raise UserError(f"network.kind {config.kind} has no parameters")
    return AdaptedNetwork(network, config) if isinstance(network, OwnNetwork) else network
