"""The settings of each scene. docs/settings.md says what each one does."""

from dataclasses import dataclass
from typing import Annotated

from svbrdf.config.values import OWN, Flag, Name, Number, Pair, Paths, Photos, Share, between
from svbrdf.errors import UserError

Jitter = Number[Annotated[float, between(0, 100)]]


@dataclass(frozen=True, kw_only=True)
class SceneConfig:
    name: Name = "flash"
    photos: Pair[Photos] = (1, 5)
    fewest_share: Share = 0.5

    def __post_init__(self) -> None:
        if self.photos[0] > self.photos[1]:
            raise UserError(f"scene.photos is [fewest, most]; got {list(self.photos)}")


@dataclass(frozen=True, kw_only=True)
class Misalignment(SceneConfig):
    misalign: Number[Annotated[float, between(0, 2048)]] = 0.3


@dataclass(frozen=True, kw_only=True)
class Jittering(Misalignment):
    light_jitter: Jitter = 0.03
    camera_jitter: Jitter = 0.03


@dataclass(frozen=True, kw_only=True)
class LampScene(Misalignment):
    phone: Share = 0.45
    ambient: Flag = True


@dataclass(frozen=True, kw_only=True)
class PhoneScene(Misalignment):
    phone: Share = 0.45
    no_flash: Share = 0.04
    ambient: Flag = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.phone + self.no_flash > 1 and not isinstance(self, AnyLightScene):
            raise UserError("scene.phone and scene.no_flash are shares of the samples: their sum is at most 1")


@dataclass(frozen=True, kw_only=True)
class FlashScene(Jittering, PhoneScene):
    """The preset of `phone` whose other photos are clean."""


@dataclass(frozen=True, kw_only=True)
class DaylightScene(SceneConfig):
    phone: Share = 0.45
    lamp: Share = 0.0
    even: Share = 0.0


@dataclass(frozen=True, kw_only=True)
class AnyLightScene(DaylightScene, PhoneScene):
    """`no_flash` is the share of the samples in daylight."""


@dataclass(frozen=True, kw_only=True)
class EnvironmentScene(SceneConfig):
    environments: Paths = ()
    lights: Number[Annotated[int, between(1, 1024)]] = 32
    phone: Share = 0.45


@dataclass(frozen=True, kw_only=True)
class AmbientScene(Jittering):
    augment: Flag = True


@dataclass(frozen=True, kw_only=True)
class PaperScene(AmbientScene):
    ambient: Flag = True


@dataclass(frozen=True, kw_only=True)
class OwnScene(PaperScene, AnyLightScene, EnvironmentScene):
    """A scene of the user's may build on any of ours."""


PAPER_SCENES = "paper-2019", "paper-2020", "plane", "plane-cone", "hemisphere", "plane-then-hemisphere", "fixed-angles"
SCENES: dict[str, type[SceneConfig]] = {
    "flash": FlashScene,
    "phone": PhoneScene,
    "daylight": DaylightScene,
    "any-light": AnyLightScene,
    "lamps": LampScene,
    "environment": EnvironmentScene,
    "ambient": AmbientScene,
    **dict.fromkeys(PAPER_SCENES, PaperScene),
    OWN: OwnScene,
}
