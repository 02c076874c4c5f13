"""Every setting, with its default and its allowed range. docs/settings.md says what each one does."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Annotated, Literal

from svbrdf.config.arguments import Arguments
from svbrdf.config.references import Terms, or_own, split_term
from svbrdf.config.values import (
    Amount,
    Count,
    Flag,
    Maybe,
    Number,
    Pair,
    Paths,
    Positive,
    Share,
    Text,
    Triple,
    Whole,
    Word,
    between,
)
from svbrdf.errors import UserError
from svbrdf.own_code import is_reference

CONFIG_VERSION = 1


Decay = Number[Annotated[float, between(0, 0.999999)]]
Width = Number[Annotated[int, between(4, 4096)]]
Photos = Number[Annotated[int, between(1, 16)]]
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
    procedural_count: Count = 128
    refresh_steps: Count = 500
    real_share: Maybe[Number[Annotated[float, between(0.001, 1)]]] = None
    real_views: Photos = 4
    scans: Word[Literal["photos", "maps"]] = "photos"

    @property
    def validates_on_files(self) -> bool:
        return (self.feed if self.val_feed == "auto" else self.val_feed) == "files"


@dataclass(frozen=True, kw_only=True)
class AugmentConfig:
    enabled: Flag = True
    flip: Flag = True
    rotate: Share = 0.35
    scale: Pair[Positive] = (0.7, 4.0)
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
    form: Share = 0.0
    inlay: Share = 0.0
    roughness_floor: Share = 0.0
    darken: Flag = False
    flatten: Share = 0.0

    def __post_init__(self) -> None:
        if self.scale[0] > self.scale[1]:
            raise UserError(f"augment.scale is [least, most]; got {list(self.scale)}")
        if self.blend + self.mask > 1:
            raise UserError("augment.blend and augment.mask are shares of the samples: their sum is at most 1")


@dataclass(frozen=True, kw_only=True)
class SceneConfig:
    name: Annotated[Word[Literal[
        "flash", "phone", "ambient", "daylight", "any-light", "lamps", "paper-2019", "paper-2020",
        "plane", "plane-cone", "hemisphere", "plane-then-hemisphere", "fixed-angles",
    ]], or_own("scene.name")] = "flash"  # fmt: skip
    photos: Pair[Photos] = (1, 5)
    fewest_share: Share = 0.5
    phone: Share = 0.45
    no_flash: Share = 0.04
    lamp: Share = 0.0
    even: Share = 0.0
    light_jitter: Amount = 0.03
    camera_jitter: Amount = 0.03
    ambient: Flag = True
    augment: Flag = True
    misalign: Amount = 0.3

    def __post_init__(self) -> None:
        if self.photos[0] > self.photos[1]:
            raise UserError(f"scene.photos is [fewest, most]; got {list(self.photos)}")
        if self.phone + self.no_flash > 1 and self.name not in ("daylight", "any-light"):
            raise UserError("scene.phone and scene.no_flash are shares of the samples: their sum is at most 1")


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    kind: Annotated[
        Word[Literal["two-scale", "unet", "daylight", "lamps", "compact", "paper-2018", "paper-2019", "paper-2020"]],
        or_own("network.kind"),
    ] = "two-scale"
    widths: Triple[Width] = (32, 64, 96)
    context_widths: Triple[Width] = (96, 128, 256)
    normals: Word[Literal["direct", "guided", "paired"]] = "paired"
    relief_widths: Triple[Width] = (48, 64, 64)
    width: Width = 32
    depth: Number[Annotated[int, between(3, 5)]] = 3
    blocks: Number[Annotated[int, between(1, 16)]] = 1
    encoder: Maybe[Text] = None
    log_input: Flag = True
    log_albedos: Flag = False
    coordinates: Flag = True
    pooling: Word[Literal["max", "mean", "none", "concat"]] = "max"
    photos: Photos = 5
    guide: Flag = False
    arguments: Arguments = field(default_factory=dict, hash=False)

    @property
    def is_own(self) -> bool:
        return is_reference(self.kind)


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
    real_strength: Amount = 0.005
    real_exposure: Amount = 0.01
    extra: Terms = ()

    def __post_init__(self) -> None:
        if self.kind != "maps" and self.diffuse_renders + self.specular_renders == 0:
            raise UserError("loss.diffuse_renders and loss.specular_renders are both 0: use loss.kind=maps")
        if self.ms_ssim and self.pixels:
            raise UserError("loss.ms_ssim compares whole images: set loss.pixels=0 too")


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    kind: Word[Literal["muon", "adam"]] = "muon"
    rate: Positive = 2e-3
    muon_rate: Positive = 5e-3
    betas: Pair[Decay] = (0.9, 0.99)
    weight_decay: Amount = 0.01
    schedule: Word[Literal["linear", "cosine", "constant"]] = "linear"
    warmup_steps: Whole = 50
    clip: Amount = 1.0
    average: Decay = 0.995


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    batch: Count = 32
    steps: Maybe[Count] = None
    epochs: Maybe[Positive] = None
    minutes: Maybe[Positive] = None
    seed: Number[Annotated[int, between(0, 2**32 - 1)]] = 0
    init: Maybe[Text] = None
    part: Word[Literal["all", "normals"]] = "all"
    freeze_survey: Word[bool | Literal["auto"]] = "auto"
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
    scene: SceneConfig = field(default_factory=SceneConfig)
    network: NetworkConfig = field(default_factory=NetworkConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    speed: SpeedConfig = field(default_factory=SpeedConfig)

    @property
    def own_code(self) -> list[str]:
        """The user's network, scene and losses, as package.module:name."""
        named = [self.network.kind, self.scene.name, *(split_term(term)[0] for term in self.loss.extra)]
        return list(filter(is_reference, named))

    def __post_init__(self) -> None:
        _check_magnitudes(self)
        if self.data.size % 16:
            raise UserError(f"data.size must be a multiple of 16; got {self.data.size}")
        if self.data.window % 16:
            raise UserError(f"data.window must be a multiple of 16; got {self.data.window}")
        if self.network.pooling == "none" and self.scene.photos[1] > 1:
            raise UserError("network.pooling=none takes one photo: set scene.photos=1, or pool with max or mean")
        if self.network.pooling == "concat" and self.scene.photos[1] > self.network.photos:
            raise UserError(
                f"network.pooling=concat joins network.photos={self.network.photos} photos, "
                f"and scene.photos asks for {self.scene.photos[1]}: make them agree"
            )


_LARGEST = {
    "data.procedural_count": 65536,
    "augment.scale": 1024,
    "scene.light_jitter": 100,
    "scene.camera_jitter": 100,
    "scene.misalign": 2048,
    "train.batch": 65536,
    "train.epochs": 1e9,
    "optimizer.weight_decay": 1e3,
}
"""Beyond these a run would only hang or overflow."""


def _check_magnitudes(config: Config) -> None:
    for key, most in _LARGEST.items():
        value = attrgetter(key)(config)
        if (number := max(value) if isinstance(value, tuple) else value or 0) > most:
            raise UserError(f"{key} must be at most {most:g}; got {number:g}")
