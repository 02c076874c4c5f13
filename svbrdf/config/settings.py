"""Every setting, with its default and its allowed range. docs/settings.md says what each one does."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal

from svbrdf.errors import UserError

CONFIG_VERSION = 1


@dataclass(frozen=True)
class Range:
    low: float
    high: float = math.inf


Share = Annotated[float, Range(0, 1)]
Amount = Annotated[float, Range(0)]
Positive = Annotated[float, Range(1e-12)]
Count = Annotated[int, Range(1)]
Whole = Annotated[int, Range(0)]
Decay = Annotated[float, Range(0, 0.999999)]
Width = Annotated[int, Range(4, 4096)]
Photos = Annotated[int, Range(1, 16)]
Renders = Annotated[int, Range(0, 64)]


@dataclass(frozen=True, kw_only=True)
class DataConfig:
    paths: tuple[str, ...] = ()
    val: tuple[str, ...] = ()
    val_share: Annotated[float, Range(0, 0.5)] = 0.08
    val_count: Whole = 32
    feed: Literal["render", "files"] = "render"
    photo_encoding: Literal["srgb", "gamma22", "linear"] = "gamma22"
    normal_convention: Literal["auto", "gl", "dx"] = "auto"
    size: Annotated[int, Range(32, 2048)] = 256
    window: Annotated[int, Range(0, 2048)] = 0
    window_share: Annotated[float, Range(0.01, 1)] = 0.5
    max_side: Annotated[int, Range(32, 8192)] = 1024
    memory_gib: Positive = 2.0
    procedural: Share = 0.2
    procedural_count: Count = 128
    refresh_steps: Count = 500


@dataclass(frozen=True, kw_only=True)
class AugmentConfig:
    enabled: bool = True
    flip: bool = True
    rotate: Share = 0.35
    scale: tuple[Positive, Positive] = (0.7, 4.0)
    stretch: Annotated[float, Range(1, 8)] = 1.0
    repeats: Annotated[float, Range(1)] = 1.0
    blend: Share = 0.08
    mask: Share = 0.15
    color: Share = 0.5
    roughness: Share = 0.4
    relief: Share = 0.4
    coat: Share = 0.0
    roughness_floor: Share = 0.0
    darken: bool = False
    flatten: Share = 0.0

    def __post_init__(self) -> None:
        if self.scale[0] > self.scale[1]:
            raise UserError(f"augment.scale is [least, most]; got {list(self.scale)}")
        if self.blend + self.mask > 1:
            raise UserError("augment.blend and augment.mask are shares of the samples: their sum is at most 1")


@dataclass(frozen=True, kw_only=True)
class SceneConfig:
    name: Literal[
        "flash", "phone", "ambient", "paper-2019", "paper-2020",
        "plane", "plane-cone", "hemisphere", "plane-then-hemisphere", "fixed-angles",
    ] = "flash"  # fmt: skip
    photos: tuple[Photos, Photos] = (1, 5)
    fewest_share: Share = 0.5
    phone: Share = 0.45
    no_flash: Share = 0.04
    light_jitter: Amount = 0.03
    camera_jitter: Amount = 0.03
    ambient: bool = True
    augment: bool = True
    misalign: Amount = 0.3

    def __post_init__(self) -> None:
        if self.photos[0] > self.photos[1]:
            raise UserError(f"scene.photos is [fewest, most]; got {list(self.photos)}")
        if self.phone + self.no_flash > 1:
            raise UserError("scene.phone and scene.no_flash are shares of the samples: their sum is at most 1")


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    kind: Literal["compact", "two-scale", "paper-2018", "paper-2019", "paper-2020"] = "compact"
    widths: tuple[Width, Width, Width] = (32, 64, 96)
    context_widths: tuple[Width, Width, Width] = (96, 128, 256)
    normals: Literal["direct", "guided", "paired"] = "paired"
    relief_widths: tuple[Width, Width, Width] = (48, 64, 64)
    log_input: bool = True
    log_albedos: bool = False
    coordinates: bool = True
    pooling: Literal["max", "mean", "none"] = "max"
    guide: bool = False

    def __post_init__(self) -> None:
        if self.kind in ("compact", "two-scale"):
            fixed = {"log_input": True, "log_albedos": False, "coordinates": True, "guide": False}
            for key, value in fixed.items():
                if getattr(self, key) != value:
                    raise UserError(f"network.{key} is an option of the papers' networks: set network.kind too")


@dataclass(frozen=True, kw_only=True)
class LossConfig:
    kind: Literal["render", "maps", "mixed"] = "mixed"
    maps_weight: Amount = 0.1
    norm: Literal["l1", "l2"] = "l1"
    gradients: bool = False
    normal: Amount = 40.0
    diffuse: Amount = 1.5
    roughness: Amount = 3.0
    specular: Amount = 1.5
    diffuse_renders: Renders = 3
    specular_renders: Renders = 6
    diffuse_term: bool = True
    grazing: Annotated[float, Range(0.001, 0.99)] = 0.1
    light: Positive = 1.5
    epsilon: Positive = 0.1
    ms_ssim: Amount = 0.0
    pixels: Whole = 2048
    lighting: Amount = 0.5
    relit: Amount = 0.0
    relief: Amount = 0.0
    steepness: Amount = 0.0
    contrast: Amount = 0.0
    coarse: Amount = 1.0

    def __post_init__(self) -> None:
        if self.kind != "maps" and self.diffuse_renders + self.specular_renders == 0:
            raise UserError("loss.diffuse_renders and loss.specular_renders are both 0: use loss.kind=maps")
        if self.ms_ssim and self.pixels:
            raise UserError("loss.ms_ssim compares whole images: set loss.pixels=0 too")


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    kind: Literal["muon", "adam"] = "muon"
    rate: Positive = 2e-3
    muon_rate: Positive = 5e-3
    betas: tuple[Decay, Decay] = (0.9, 0.99)
    weight_decay: Amount = 0.01
    schedule: Literal["linear", "cosine", "constant"] = "linear"
    warmup_steps: Whole = 50
    clip: Amount = 1.0
    average: Decay = 0.995


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    batch: Count = 32
    steps: Count | None = None
    epochs: Positive | None = None
    minutes: Positive | None = None
    seed: Annotated[int, Range(0, 2**32 - 1)] = 0
    init: str | None = None
    part: Literal["all", "normals"] = "all"
    log_steps: Count = 20
    validate_minutes: Positive = 2.0
    save_minutes: Amount = 2.0

    def __post_init__(self) -> None:
        limits = [key for key in LIMITS if getattr(self, key) is not None]
        if len(limits) > 1:
            raise UserError(f"give one limit, not {' and '.join(limits)}")


LIMITS = ("steps", "epochs", "minutes")


@dataclass(frozen=True, kw_only=True)
class SpeedConfig:
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    compile: bool | Literal["auto"] = "auto"
    cuda_graph: bool = False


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

    def __post_init__(self) -> None:
        if self.data.size % 16:
            raise UserError(f"data.size must be a multiple of 16; got {self.data.size}")
        if self.data.window % 16 or self.data.window > self.data.size:
            raise UserError(f"data.window must be a multiple of 16, and at most data.size; got {self.data.window}")
        if self.data.window and self.network.kind != "two-scale":
            raise UserError("data.window needs network.kind=two-scale: the other kinds learn from whole frames")
        if self.train.part == "normals" and (self.network.kind, self.network.normals) != ("compact", "paired"):
            raise UserError("train.part=normals needs network.kind=compact and network.normals=paired")
        if self.network.pooling == "none" and self.scene.photos[1] > 1:
            raise UserError("network.pooling=none takes one photo: set scene.photos=1, or pool with max or mean")
