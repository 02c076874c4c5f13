"""The `ambient` scene, and the draws that several scenes share."""

import math

import torch
from torch import Tensor

from svbrdf.config.scenes import AmbientScene, Misalignment
from svbrdf.data.draws import PER_PHOTO, Draws
from svbrdf.data.shoot import Shoot
from svbrdf.render import Scene
from svbrdf.render.sensor import Sensor


def draw_shift(draws: Draws, config: Misalignment, photos: int) -> Tensor | None:
    """Misalignment of each photo but the first, which the maps are aligned with."""
    if photos == 1 or not config.misalign:
        return None
    return draws.normal(0, config.misalign, photos, 2) * (torch.arange(photos, device=draws.device) > 0)[:, None]


def ambient_shoot(draws: Draws, config: AmbientScene, photos: int, size: int) -> Shoot:
    """No flash: light from all around and from a lamp or window, at an exposure that nobody recorded."""
    light, intensity, surroundings = daylight(draws, draws.log_uniform(2.5, 30, 1, 1))
    camera = draws.constant(0, 0, 1) * draws.log_uniform(2.5, 8, photos, 1)
    vary = float(config.augment)
    return Shoot(
        scene=Scene(
            light=light + draws.normal(0, config.light_jitter, photos, 3),
            camera=camera + draws.normal(0, config.camera_jitter, photos, 3),
            intensity=intensity,
            ambient=surroundings,
        ),
        sensor=Sensor(
            exposure=draws.log_normal(1, 0.3 * vary, photos, 1, 1, 1),
            white_balance=draws.log_normal(1, 0.05 * vary, 1, 3, 1, 1),
            blur=draws.uniform(-0.3, 0.6, *PER_PHOTO) * vary,
            noise=draws.noise(photos, size) * draws.log_uniform(1e-4, 4e-3, *PER_PHOTO),
        ),
        shift=draw_shift(draws, config, photos),
        no_flash=torch.ones(draws.batch, dtype=torch.bool, device=draws.device),
    )


def daylight(draws: Draws, distance: Tensor | float) -> tuple[Tensor, Tensor, Tensor]:
    """A light's position and intensity, and an even surrounding, that together show albedo 1 as about 1."""
    direction, even = draws.cosine_direction(0.5, 1), draws.uniform(0.1, 1, 1, 1)
    intensity = (1 - even) * math.pi * distance**2 / direction[..., 2:]
    return direction * distance, intensity, even.expand(-1, -1, 3)
