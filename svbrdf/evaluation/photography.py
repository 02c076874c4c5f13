"""The photos that a test renders of its materials: the standard capture, daylight, or a training scene's."""

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf import own_code
from svbrdf.config import SceneConfig, load_config, parse_overrides
from svbrdf.config.loading import report_unused
from svbrdf.config.scenes import PAPER_SCENES, PhoneScene
from svbrdf.data.draws import Draws, generator_for, noise_bank
from svbrdf.data.feeds import draw_shoot
from svbrdf.data.shoot import Shoot, photograph
from svbrdf.errors import UserError
from svbrdf.material import Material
from svbrdf.render import Scene, standard

MAX_SCENE_PHOTOS = 200
"""They are rendered together, in about 15 MB each."""
_COUNT_SETTINGS = ("scene.photos", "scene.fewest_share")
_PRESETS: dict[str, dict[str, float]] = {
    "phone": {"scene.phone": 0, "scene.no_flash": 0},
    "daylight": {"scene.phone": 1},
    "any-light": {"scene.phone": 1, "scene.no_flash": 0.5},
    "environment": {"scene.phone": 1},
    "lamps": {"scene.phone": 0},
}


@dataclass(frozen=True, kw_only=True)
class Light:
    """What is known of how a set of photos was lit."""

    flash: bool = True
    azimuth: float | None = None
    """Of the sun, in degrees."""
    positions: tuple[Float[Tensor, "n 3"], Float[Tensor, "n 3"]] | None = None
    """Each photo's flash and camera."""
    lamps: Scene | None = None
    """What a network is told of each photo's light, in a scene that tells it."""


@dataclass(frozen=True, kw_only=True)
class Photography:
    """The standard capture, unless `daylight` or `scene` is given."""

    daylight: bool = False
    scene: SceneConfig | None = None
    seed: int = 0

    @property
    def is_standard(self) -> bool:
        return not self.daylight and self.scene is None

    def check_count(self, photos: int, what: str) -> None:
        if self.scene is not None:
            most, kind = MAX_SCENE_PHOTOS, "a scene's photos, of which there are at most"
        elif self.daylight:
            most, kind = 1, "the standard daylight photo, of which there is"
        else:
            most, kind = len(standard.FLASH_POSITIONS), "the standard capture, which has"
        if photos > most:
            advice = "ask for fewer" if self.scene else "ask for fewer, or give a --scene"
            raise UserError(f"--photos {photos}: {what} gets {kind} {most}; {advice}")

    def settings(self) -> dict[str, Any]:
        scene = None if self.scene is None else {k: v for k, v in asdict(self.scene).items() if _is_used(k)}
        return {
            "light": "daylight" if self.daylight else "flash",
            "scene": scene,
            "seed": None if scene is None else self.seed,
        }

    @torch.no_grad()
    def take(self, truth: Material, photos: int, name: str, place: int) -> tuple[Float[Tensor, "n 3 h w"], Light]:
        """Linear photos of the square material that is called `name`, and has `place` among the sorted names."""
        if self.daylight:
            azimuth = standard.daylight_azimuth(place)
            return standard.daylight_photo(truth, azimuth), Light(flash=False, azimuth=azimuth)
        if self.scene is None:
            scene = standard.capture_scene(photos)
            return standard.capture_photos(truth, photos), Light(positions=(scene.light, scene.camera))

        # Scenes draw nothing for misalignment when there is one photo, which would shift the later draws.
        taken, side = max(photos, 2), truth.size[0]
        draws = _SeparateDraws((self.seed, zlib.crc32(name.encode())), noise_bank(self.seed, side))
        # In training a square crop stands for a photo of any aspect. Here the photo is of the square itself.
        shoot = replace(draw_shoot(draws, self.scene, taken, side), extent=None)
        pictures, lighting = photograph(truth[None], shoot)
        flash, scene = not lighting.no_flash.item(), shoot.scene
        lights, cameras = (points.expand(1, taken, 3)[0, :photos] for points in (scene.main_light, scene.camera))
        placed = flash and not (scene.directional or scene.orthographic)
        sun = None if flash or shoot.sun is None else math.degrees(math.atan2(shoot.sun[0, 1], shoot.sun[0, 0])) % 360
        positions, lamps = (lights, cameras) if placed else None, lighting.lamps and lighting.lamps[0, :photos]
        return pictures[0, :photos], Light(flash=flash, azimuth=sun, positions=positions, lamps=lamps)


def scene_settings(chosen: str | Callable[..., Shoot], overrides: Sequence[str] | Mapping[str, Any]) -> SceneConfig:
    """A scene as it is trained on, but where it mixes a phone's photos with clean ones, all are the phone's."""
    name, own = own_code.reference_to(chosen), parse_overrides(overrides)
    if own_code.is_reference(name):
        own_code.require(name)
    for key in own:
        if not key.startswith("scene.") or key == "scene.name" or key in _COUNT_SETTINGS:
            raise UserError(f"--set {key} has no effect on a test, which takes --scene, --photos and the scene's keys")
    base = "paper-2020" if name == "paper-2020" else "paper-2019" if name in PAPER_SCENES else "compact"
    config = load_config(base, {"scene.name": name, **_PRESETS.get(name, {}), **own})
    report_unused(config, own)
    if type(config.scene) is PhoneScene and "scene.phone" not in own:
        return replace(config.scene, phone=1 - config.scene.no_flash)
    return config.scene


def _is_used(key: str) -> bool:
    return f"scene.{key}" not in _COUNT_SETTINGS


class _SeparateDraws(Draws):
    """One sample, with a random stream for each draw, so that asking for more photos leaves the first as they were."""

    def __init__(self, keys: tuple[int, ...], bank: Tensor) -> None:
        super().__init__(torch.empty(1, 0), bank)
        self.keys = keys

    def uniform(self, low: float = 0.0, high: float = 1.0, *shape: int) -> Tensor:
        self.used += 1
        values = torch.rand(math.prod(shape), generator=generator_for(*self.keys, self.used))
        return low + (high - low) * values.reshape(1, *shape)
