"""A scene of your own. From the checkout:

svbrdf train --config cpu --set scene.name=examples.own_scene:ring_of_lamps --out runs/ring
"""

import math

import torch

from svbrdf.config import SceneConfig
from svbrdf.data.draws import Draws
from svbrdf.data.shoot import Shoot
from svbrdf.render import Scene
from svbrdf.render.sensor import Sensor


def ring_of_lamps(draws: Draws, config: SceneConfig, photos: int, size: int) -> Shoot:
    """A copy stand: the camera is fixed, and each photo is lit by one lamp of a ring around it."""
    azimuth = draws.uniform(0, 2 * math.pi, photos)  # [batch, photos]
    lamps = torch.stack([azimuth.cos(), azimuth.sin(), torch.full_like(azimuth, 2.5)], dim=-1)
    scene = Scene(
        light=lamps + draws.normal(0, config.light_jitter, photos, 3),
        camera=draws.constant(0, 0, 2.75).expand_as(lamps),
        intensity=draws.log_normal(24, 0.1, 1, 1),
    )
    return Shoot(scene=scene, sensor=Sensor(noise=0.002 * draws.noise(photos, size)))
