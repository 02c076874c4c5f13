"""The table of network kinds. Code outside `models/` asks a kind's entry, and never compares its name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from svbrdf.config import Config, NetworkConfig
from svbrdf.errors import UserError
from svbrdf.io.weights import PACKAGED, PACKAGED_COMPACT, PACKAGED_DAYLIGHT, PACKAGED_LAMPS
from svbrdf.models import compact
from svbrdf.models.daylight import DaylightNetwork
from svbrdf.models.lamps import LampNetwork
from svbrdf.models.network import Network
from svbrdf.models.own import OwnNetwork, build_own, own_class
from svbrdf.models.paper import PaperNetwork
from svbrdf.models.two_scale import TwoScaleNetwork
from svbrdf.models.unet import UNet


@dataclass(frozen=True)
class Kind:
    """How a kind is built and trained. How it maps a large photo is declared by its `Network` class."""

    build: Callable[[NetworkConfig], Network]
    keys: set[str]
    """The settings that it reads, of those that some kinds ignore."""
    weights: Path | None = None
    """Its weights in the package."""
    assumes_flash: bool = False
    """Whether `--light auto` always answers flash."""
    scene: str | None = None
    """The one scene from which it can learn all that it estimates."""
    without_flash: Callable[[NetworkConfig], NetworkConfig] = lambda config: config
    """The network that `finetune` trains for photos without a flash."""


_SHARED = {"network.context_widths", "network.relief_widths", "network.pooling", "loss.lighting"}
_COMPACT = {"network.widths", "network.normals"}
_UNET = {"network.width", "network.depth", "network.blocks", "network.encoder"}
_PAPERS = {"network.log_input", "network.log_albedos", "network.coordinates", "network.guide", "network.pooling"}

KINDS = {
    "two-scale": Kind(
        TwoScaleNetwork, _SHARED | {"data.window", "data.window_share", "loss.coarse", "train.freeze_survey"}, PACKAGED
    ),
    "unet": Kind(UNet, _UNET | {"network.pooling", "loss.lighting"}),
    "daylight": Kind(DaylightNetwork, _SHARED, PACKAGED_DAYLIGHT, scene="daylight"),
    "lamps": Kind(LampNetwork, {"network.width", "loss.metal"}, PACKAGED_LAMPS, scene="lamps"),
    "compact": Kind(
        compact.CompactNetwork,
        _SHARED | _COMPACT | {"train.part"},
        PACKAGED_COMPACT,
        assumes_flash=True,
        without_flash=compact.without_flash,
    ),
    **dict.fromkeys(("paper-2018", "paper-2019", "paper-2020"), Kind(PaperNetwork, _PAPERS | {"network.photos"})),
}
OPTIONAL_KEYS = set().union(*(kind.keys for kind in KINDS.values()))


def kind_of(config: NetworkConfig) -> Kind:
    if config.is_own:
        # A subclass of Network is handed the settings, and may read any.
        simple = issubclass(own_class(config), OwnNetwork)
        return Kind(build_own, set() if simple else _SHARED | _COMPACT | _UNET | _PAPERS | {"loss.coarse"})
    if config.kind not in KINDS:
        raise UserError(f"unknown network.kind '{config.kind}': use one of {', '.join(KINDS)}")
    return KINDS[config.kind]


def build_network(config: NetworkConfig) -> Network:
    kind = kind_of(config)
    if config.pooling == "concat" and "network.photos" not in kind.keys:
        raise UserError("network.pooling=concat is an option of the papers' networks: set network.kind too")
    return kind.build(config)


def check_trainable(config: Config) -> None:
    has_part = "train.part" in kind_of(config.network).keys and config.network.normals == "paired"
    if config.train.part == "normals" and not has_part:
        raise UserError("train.part=normals needs network.kind=compact and network.normals=paired")
    stride = 2**config.network.depth
    if "network.depth" in kind_of(config.network).keys and config.data.size % stride:
        raise UserError(f"network.depth={config.network.depth} needs a data.size that is a multiple of {stride}")
