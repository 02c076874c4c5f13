"""The settings of each kind of network. docs/settings.md says what each one does."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from svbrdf.config.own import Arguments
from svbrdf.config.values import OWN, Flag, Maybe, Name, Number, Photos, Text, Triple, Word, between
from svbrdf.own_code import is_reference

Width = Number[Annotated[int, between(4, 4096)]]


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    kind: Name = "two-scale"
    pooling: Word[Literal["max", "mean", "none", "concat"]] = "max"
    also_reads: ClassVar[tuple[str, ...]] = ()
    """The settings of other sections that only some kinds read."""

    @property
    def is_own(self) -> bool:
        return is_reference(self.kind)


@dataclass(frozen=True, kw_only=True)
class SurveyConfig(NetworkConfig):
    """Of a network that has a survey of the frame, and the normal U-Net."""

    context_widths: Triple[Width] = (96, 128, 256)
    relief_widths: Triple[Width] = (48, 64, 64)


@dataclass(frozen=True, kw_only=True)
class TwoScaleConfig(SurveyConfig):
    also_reads = "data.window", "data.window_share", "loss.coarse", "train.freeze_survey", "train.freeze_detail"


@dataclass(frozen=True, kw_only=True)
class CompactConfig(SurveyConfig):
    widths: Triple[Width] = (32, 64, 96)
    normals: Word[Literal["direct", "guided", "paired"]] = "paired"


@dataclass(frozen=True, kw_only=True)
class UNetConfig(NetworkConfig):
    width: Width = 32
    depth: Number[Annotated[int, between(3, 5)]] = 3
    blocks: Number[Annotated[int, between(1, 16)]] = 1
    encoder: Maybe[Text] = None


@dataclass(frozen=True, kw_only=True)
class LampNetworkConfig(NetworkConfig):
    width: Width = 32
    also_reads = ("loss.metal",)


@dataclass(frozen=True, kw_only=True)
class PaperNetworkConfig(NetworkConfig):
    log_input: Flag = True
    log_albedos: Flag = False
    coordinates: Flag = True
    photos: Photos = 5
    guide: Flag = False


@dataclass(frozen=True, kw_only=True)
class OwnNetworkConfig(NetworkConfig):
    arguments: Arguments = field(default_factory=dict, hash=False)


@dataclass(frozen=True, kw_only=True)
class AnyNetworkConfig(OwnNetworkConfig, CompactConfig, UNetConfig, PaperNetworkConfig):
    """A network of the user's may be a subclass of any of ours."""

    also_reads = "loss.coarse", "loss.metal"


def encoder_of(config: NetworkConfig) -> str | None:
    return config.encoder if isinstance(config, UNetConfig) else None


NETWORKS: dict[str, type[NetworkConfig]] = {
    "two-scale": TwoScaleConfig,
    "unet": UNetConfig,
    "daylight": SurveyConfig,
    "lamps": LampNetworkConfig,
    "compact": CompactConfig,
    **dict.fromkeys(("paper-2018", "paper-2019", "paper-2020"), PaperNetworkConfig),
    OWN: AnyNetworkConfig,
}
