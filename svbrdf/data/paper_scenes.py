"""The scenes of Deschaintre et al. Their intensities leave out a factor of π, which is restored here."""

import math

import torch
from torch import Tensor

from svbrdf.config.scenes import PaperScene
from svbrdf.data.draws import Draws
from svbrdf.data.scenes import draw_shift
from svbrdf.data.shoot import Shoot
from svbrdf.render import Scene
from svbrdf.render.sensor import Sensor

LIGHT_DISTANCE = 2.197
CAMERA_DISTANCE = 2.75


def paper_shoot(draws: Draws, config: PaperScene, photos: int, size: int) -> Shoot:
    light, camera = _positions(draws, config.name, photos)
    light = light + draws.normal(0, config.light_jitter, photos, 3)
    camera = camera + draws.normal(0, config.camera_jitter, photos, 3)
    noise = draws.noise(photos, size) * draws.log_normal(0.005, 0.3, photos, 1, 1, 1)
    shift = draw_shift(draws, config, photos)

    if config.name == "paper-2020":
        power = draws.normal(5, 0.15 * config.augment, 1, 1) * draws.log_normal(1, 0.05 * config.augment, photos, 1)
        return Shoot(
            scene=Scene(light=light, camera=camera, intensity=math.pi * power),
            sensor=Sensor(noise=noise, encoding="gamma22"),
            sheen=draws.constant(0.15) if config.ambient else None,
            shift=shift,
            no_flash=torch.ones(draws.batch, dtype=torch.bool, device=draws.device),
        )

    power = draws.constant(13)
    if config.augment:
        power = draws.normal(10, draws.log_normal(math.exp(-2), 0.5, 1, 1), photos, 1) * draws.log_normal(
            1.5, 0.4, 1, 1
        )
        power = power * draws.normal(1, 0.03, photos, 3)
    cone = config.name in ("paper-2019", "plane-cone")
    far_light = Scene(
        light=draws.cosine_direction(0.2, 1),
        camera=camera,
        intensity=math.pi * draws.log_normal(0.15, 0.5, 1, 1),
        directional=True,
    )
    return Shoot(
        scene=Scene(
            light=light,
            camera=camera,
            intensity=math.pi * power,
            cone_target=draws.normal(0, 0.25, photos, 3) * draws.constant(1, 1, 0) if cone else None,
            cone_power=draws.log_normal(5, 0.35, 1, 1) if cone else None,
        ),
        sensor=Sensor(noise=noise, encoding="gamma22"),
        far_light=far_light if config.ambient else None,
        shift=shift,
    )


def _positions(draws: Draws, name: str, photos: int) -> tuple[Tensor, Tensor]:
    """Lights and cameras, each [batch, photos, 3]."""
    flat, up = draws.constant(1, 1, 0), draws.constant(0, 0, 1)
    number = torch.arange(photos, device=draws.device)[:, None]
    on_plane = draws.uniform(-0.75, 0.75, photos, 3) * flat + LIGHT_DISTANCE * up
    on_hemisphere = LIGHT_DISTANCE * draws.cosine_direction(0.5 if name == "paper-2020" else 0.02, photos)
    above = (CAMERA_DISTANCE * up).expand_as(on_plane)
    if name in ("plane", "plane-cone"):
        return on_plane, above
    if name in ("hemisphere", "paper-2020"):
        return on_hemisphere, above
    if name == "fixed-angles":
        elevation = math.pi / 2 - number * (math.radians(67.5) / max(photos - 1, 1))
        direction = elevation.cos() * draws.constant(1, 0, 0) + elevation.sin() * up
        return (LIGHT_DISTANCE * direction).expand_as(on_plane), above
    light = torch.where(number == 0, on_plane, on_hemisphere)
    if name == "plane-then-hemisphere":
        return light, above
    assert name == "paper-2019"
    first_camera = above + draws.uniform(-0.25, 0.25, 1, 3) * flat
    return light, torch.where(number == 0, first_camera, CAMERA_DISTANCE * draws.cosine_direction(0.02, photos))
