"""The photos that a test renders of its materials: the standard capture, daylight, or a training scene's."""

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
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

COUNT_SETTINGS = ("scene.photos", "scene.fewest_share")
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
    intensity: float = standard.INTENSITY
    """That the flat baseline takes a flash to have."""
    azimuth: float | None = None
    """Of the sun, in degrees."""
    positions: tuple[Float[Tensor, "n 3"], Float[Tensor, "n 3"]] | None = None
    """Each photo's flash and camera."""
    lamps: Scene | None = None
    """What a network is told of each photo's light, in a scene that tells it."""


Photos = tuple[Float[Tensor, "n 3 h w"], Light]
"""Linear, and of a square material."""


def standard_photos(truth: Material, count: int) -> Photos:
    scene = standard.capture_scene(count)
    return standard.capture_photos(truth, count), Light(positions=(scene.light, scene.camera))


def daylight_photos(truth: Material, place: int) -> Photos:
    """Of the material that has `place` among the sorted names."""
    azimuth = standard.daylight_azimuth(place)
    return standard.daylight_photo(truth, azimuth), Light(flash=False, azimuth=azimuth)


@torch.no_grad()
def scene_photos(truth: Material, count: int, config: SceneConfig, seed: int, name: str) -> Photos:
    # Scenes draw nothing for misalignment when there is one photo, which would shift the later draws.
    taken, side = max(count, 2), truth.size[0]
    draws = _SeparateDraws((seed, zlib.crc32(name.encode())), noise_bank(seed, side))
    # In training a square crop stands for a photo of any aspect. Here the photo is of the square itself.
    shoot = replace(draw_shoot(draws, config, taken, side), extent=None)
    pictures, lighting = photograph(truth[None], shoot)
    flash, scene = not lighting.no_flash.item(), shoot.scene
    lights, cameras = (points.expand(1, taken, 3)[0, :count] for points in (scene.main_light, scene.camera))
    placed = flash and not (scene.directional or scene.orthographic)
    sun = None if flash or shoot.sun is None else math.degrees(math.atan2(shoot.sun[0, 1], shoot.sun[0, 0])) % 360
    positions, lamps = (lights, cameras) if placed else None, lighting.lamps and lighting.lamps[0, :count]
    return pictures[0, :count], Light(flash=flash, azimuth=sun, positions=positions, lamps=lamps)


def scene_settings(chosen: str | Callable[..., Shoot], overrides: Sequence[str] | Mapping[str, Any]) -> SceneConfig:
    """A scene as it is trained on, but where it mixes a phone's photos with clean ones, all are the phone's."""
    name, own = own_code.reference_to(chosen), parse_overrides(overrides)
    if own_code.is_reference(name):
        own_code.require(name)
    for key in own:
        if not key.startswith("scene.") or key == "scene.name" or key in COUNT_SETTINGS:
            raise UserError(f"--set {key} has no effect on a test, which takes --scene, --photos and the scene's keys")
    base = "paper-2020" if name == "paper-2020" else "paper-2019" if name in PAPER_SCENES else "compact"
    config = load_config(base, {"scene.name": name, **_PRESETS.get(name, {}), **own})
    report_unused(config, own)
    if type(config.scene) is PhoneScene and "scene.phone" not in own:
        return replace(config.scene, phone=1 - config.scene.no_flash)
    return config.scene


class _SeparateDraws(Draws):
    """One sample, with a random stream for each draw, so that asking for more photos leaves the first as they were."""

    def __init__(self, keys: tuple[int, ...], bank: Tensor) -> None:
        super().__init__(torch.empty(1, 0), bank)
        self.keys = keys

    def uniform(self, low: float = 0.0, high: float = 1.0, *shape: int) -> Tensor:
        self.used += 1
        values = torch.rand(math.prod(shape), generator=generator_for(*self.keys, self.used))
        return low + (high - low) * values.reshape(1, *shape)
