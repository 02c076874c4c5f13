"""The settings of a run, with their defaults and allowed ranges. docs/settings.md says what each one does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from svbrdf.config.networks import (
    NETWORKS,
    CompactConfig,
    NetworkConfig,
    PaperNetworkConfig,
    TwoScaleConfig,
    UNetConfig,
)
from svbrdf.config.own import Terms
from svbrdf.config.scenes import SCENES, FlashScene, SceneConfig
from svbrdf.config.values import (
    Amount,
    Count,
    Flag,
    MapNames,
    Maybe,
    Name,
    Number,
    Pair,
    Paths,
    Photos,
    Positive,
    Share,
    Text,
    Whole,
    Word,
    between,
)
from svbrdf.errors import UserError
from svbrdf.own_code import is_reference

CONFIG_VERSION = 1
USUAL_EXTRAS = "height", "opacity"
ExtraMaps = tuple[tuple[str, int], ...]
"""Each one's name, and its number of channels."""


Decay = Number[Annotated[float, between(0, 0.999999)]]
Batch = Number[Annotated[int, between(1, 65536)]]
Renders = Number[Annotated[int, between(0, 64)]]


@dataclass(frozen=True, kw_only=True)
class DataConfig:
    paths: Paths = ()
    val: Paths = ()
    val_share: Number[Annotated[float, between(0, 0.5)]] = 0.08
    val_count: Whole = 32
    feed: Word[Literal["render", "files"]] = "render"
    val_feed: Word[Literal["auto", "render", "files"]] = "auto"
    photo_encoding: Word[Literal["srgb", "gamma22", "linear"]] = "gamma22"
    normal_convention: Word[Literal["auto", "gl", "dx"]] = "auto"
    channel_order: Maybe[Text] = None
    size: Number[Annotated[int, between(32, 2048)]] = 256
    window: Number[Annotated[int, between(0, 2048)]] = 0
    window_share: Number[Annotated[float, between(0.01, 1)]] = 0.5
    max_side: Number[Annotated[int, between(32, 8192)]] = 1024
    memory_gib: Positive = 2.0
    procedural: Share = 0.2
    procedural_count: Batch = 128
    refresh_steps: Count = 500
    real_share: Maybe[Number[Annotated[float, between(0.001, 1)]]] = None
    real_views: Photos = 4
    scans: Word[Literal["photos", "maps"]] = "photos"
    extras: Maybe[MapNames] = None

    @property
    def validates_on_files(self) -> bool:
        return (self.feed if self.val_feed == "auto" else self.val_feed) == "files"


@dataclass(frozen=True, kw_only=True)
class AugmentConfig:
    enabled: Flag = True
    flip: Flag = True
    rotate: Share = 0.35
    scale: Pair[Number[Annotated[float, between(0.001, 1024)]]] = (0.7, 4.0)
    stretch: Number[Annotated[float, between(1, 8)]] = 1.0
    repeats: Number[Annotated[float, between(1)]] = 1.0
    blend: Share = 0.08
    mask: Share = 0.15
    color: Share = 0.5
    roughness: Share = 0.4
    relief: Share = 0.4
    coat: Share = 0.0
    blackest: Share = 0.0
    foil: Share = 0.0
    plain: Share = 0.0
    matte: Share = 0.0
    form: Share = 0.0
    inlay: Share = 0.0
    label: Share = 0.0
    roughness_floor: Share = 0.0
    darken: Flag = False
    flatten: Share = 0.0

    def __post_init__(self) -> None:
        if self.scale[0] > self.scale[1]:
            raise UserError(f"augment.scale is [least, most]; got {list(self.scale)}")
        if self.blend + self.mask > 1:
            raise UserError("augment.blend and augment.mask are shares of the samples: their sum is at most 1")


@dataclass(frozen=True, kw_only=True)
class LossConfig:
    kind: Word[Literal["render", "maps", "mixed"]] = "mixed"
    maps_weight: Amount = 0.1
    norm: Word[Literal["l1", "l2"]] = "l1"
    gradients: Flag = False
    normal: Amount = 40.0
    diffuse: Amount = 1.5
    roughness: Amount = 3.0
    specular: Amount = 1.5
    diffuse_renders: Renders = 3
    specular_renders: Renders = 6
    diffuse_term: Flag = True
    grazing: Number[Annotated[float, between(0.001, 0.99)]] = 0.1
    light: Positive = 1.5
    epsilon: Positive = 0.1
    ms_ssim: Amount = 0.0
    pixels: Whole = 2048
    lighting: Amount = 0.5
    relit: Amount = 0.0
    relief: Amount = 0.0
    steepness: Amount = 0.0
    contrast: Amount = 0.0
    fine_relief: Amount = 0.0
    metal: Amount = 0.0
    roughness_pattern: Amount = 0.0
    coarse: Amount = 1.0
    real_photos: Amount = 1.0
    real_detail: Amount = 0.1
    real_strength: Amount = 0.0015
    real_exposure: Amount = 0.01
    extra_maps: Amount = 0.5
    extra: Terms = ()

    def __post_init__(self) -> None:
        if self.kind != "maps" and self.diffuse_renders + self.specular_renders == 0:
            raise UserError("loss.diffuse_renders and loss.specular_renders are both 0: use loss.kind=maps")
        if self.ms_ssim and self.pixels:
            raise UserError("loss.ms_ssim compares whole images: set loss.pixels=0 too")


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    kind: Name = "muon"
    rate: Positive = 2e-3
    betas: Pair[Decay] = (0.9, 0.99)
    weight_decay: Number[Annotated[float, between(0, 1000)]] = 0.01
    schedule: Word[Literal["linear", "cosine", "constant"]] = "linear"
    warmup_steps: Whole = 50
    clip: Amount = 1.0
    average: Decay = 0.995


@dataclass(frozen=True, kw_only=True)
class MuonConfig(OptimizerConfig):
    muon_rate: Positive = 5e-3


CHOICES: dict[str, Mapping[str, type]] = {
    "network.kind": NETWORKS,
    "scene.name": SCENES,
    "optimizer.kind": {"muon": MuonConfig, "adam": OptimizerConfig},
}
"""The keys that choose which settings their section has."""


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    batch: Batch = 32
    steps: Maybe[Count] = None
    epochs: Maybe[Number[Annotated[float, between(1e-9, 1e9)]]] = None
    minutes: Maybe[Positive] = None
    seed: Number[Annotated[int, between(0, 2**32 - 1)]] = 0
    init: Maybe[Text] = None
    part: Word[Literal["all", "normals"]] = "all"
    freeze_survey: Word[bool | Literal["auto"]] = "auto"
    freeze_detail: Flag = False
    quick_start: Flag = True
    log_steps: Count = 20
    validate_steps: Maybe[Count] = None
    validate_minutes: Positive = 2.0
    save_minutes: Amount = 2.0

    def __post_init__(self) -> None:
        limits = [key for key in LIMITS if getattr(self, key) is not None]
        if len(limits) > 1:
            raise UserError(f"give one limit, not {' and '.join(limits)}")


LIMITS = ("steps", "epochs", "minutes")


@dataclass(frozen=True, kw_only=True)
class SpeedConfig:
    precision: Word[Literal["auto", "bfloat16", "float32"]] = "auto"
    compile: Word[bool | Literal["auto"]] = "auto"
    cuda_graph: Word[bool | Literal["auto"]] = "auto"


@dataclass(frozen=True, kw_only=True)
class Config:
    data: DataConfig = field(default_factory=DataConfig)
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    scene: SceneConfig = field(default_factory=FlashScene)
    network: NetworkConfig = field(default_factory=TwoScaleConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    optimizer: OptimizerConfig = field(default_factory=MuonConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    speed: SpeedConfig = field(default_factory=SpeedConfig)

    @property
    def own_code(self) -> list[str]:
        """The user's network, scene and losses, as package.module:name."""
        named = [self.network.kind, self.scene.name, *(term.partition("=")[0] for term in self.loss.extra)]
        return list(filter(is_reference, named))

    @property
    def stored_photos(self) -> int:
        """How many photos of each strip training reads."""
        return self.scene.photos[1] if self.data.feed == "files" else 0

    @property
    def extra_maps(self) -> ExtraMaps:
        """What the targets have beside the four maps. Only the user's code reads any."""
        usual = USUAL_EXTRAS if self.network.is_own or self.loss.extra else ()
        listed = (text.partition(":") for text in (usual if self.data.extras is None else self.data.extras))
        return tuple({name: int(channels or 1) for name, _, channels in listed}.items())

    def __post_init__(self) -> None:
        network, photos = self.network, self.scene.photos[1]
        stride = max(16, 2**network.depth) if isinstance(network, UNetConfig) else 16
        if self.data.size % stride:
            raise UserError(f"data.size must be a multiple of {stride}; got {self.data.size}")
        if self.data.window % 16:
            raise UserError(f"data.window must be a multiple of 16; got {self.data.window}")
        if self.train.part == "normals" and not (type(network) is CompactConfig and network.normals == "paired"):
            raise UserError("train.part=normals needs network.kind=compact and network.normals=paired")
        if network.pooling == "none" and photos > 1:
            raise UserError("network.pooling=none takes one photo: set scene.photos=1, or pool with max or mean")
        if network.pooling == "concat" and not isinstance(network, PaperNetworkConfig):
            raise UserError("network.pooling=concat is an option of the papers' networks: set network.kind too")
        if network.pooling == "concat" and isinstance(network, PaperNetworkConfig) and photos > network.photos:
            raise UserError(
                f"network.pooling=concat joins network.photos={network.photos} photos, "
                f"and scene.photos asks for {photos}: make them agree"
            )
