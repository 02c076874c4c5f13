"""The table of network kinds. Code outside `models/` asks a kind's entry, and never compares its name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svbrdf.config import NetworkConfig
from svbrdf.io.weights import PACKAGED, PACKAGED_COMPACT, PACKAGED_DAYLIGHT, PACKAGED_LAMPS
from svbrdf.models.compact import network as compact
from svbrdf.models.daylight.network import DaylightNetwork
from svbrdf.models.lamps import LampNetwork
from svbrdf.models.network import Network
from svbrdf.models.own import build_own
from svbrdf.models.paper.network import PaperNetwork
from svbrdf.models.two_scale.network import TwoScaleNetwork
from svbrdf.models.unet.network import UNet


@dataclass(frozen=True)
class Kind:
    """How a kind is built and trained. How it maps a large photo is declared by its `Network` class."""

    build: Callable[[Any], Network]
    """Takes the settings that `config/networks.py` declares for the kind."""
    weights: Path | None = None
    """Its weights in the package."""
    assumes_flash: bool = False
    """Whether `--light auto` always answers flash."""
    scene: str | None = None
    """The one scene from which it can learn all that it estimates."""
    without_flash: Callable[[Any], NetworkConfig] = lambda config: config
    """The network that `finetune` trains for photos without a flash."""


KINDS = {
    "two-scale": Kind(TwoScaleNetwork, PACKAGED),
    "unet": Kind(UNet),
    "daylight": Kind(DaylightNetwork, PACKAGED_DAYLIGHT, scene="daylight"),
    "lamps": Kind(LampNetwork, PACKAGED_LAMPS, scene="lamps"),
    "compact": Kind(compact.CompactNetwork, PACKAGED_COMPACT, assumes_flash=True, without_flash=compact.without_flash),
    **dict.fromkeys(("paper-2018", "paper-2019", "paper-2020"), Kind(PaperNetwork)),
}


def kind_of(config: NetworkConfig) -> Kind:
    return Kind(build_own) if config.is_own else KINDS[config.kind]


def build_network(config: NetworkConfig) -> Network:
    return kind_of(config).build(config)
