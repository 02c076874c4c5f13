"""Our scenes: flash photos, clean or as a phone takes them, and photos without flash."""

import math

import torch
from torch import Tensor

from svbrdf.config import SceneConfig
from svbrdf.data.draws import Draws
from svbrdf.data.shoot import AutoExposure, Shoot, where
from svbrdf.render import Scene, standard
from svbrdf.render.sensor import Sensor

_PER_PIXEL = (1, 1, 1, 1)
"""The shape of one value for a sample, against [batch, photo, channel, row, column]."""
_CENTRE_IRRADIANCE = standard.INTENSITY / standard.DISTANCE**2


def draw_shift(draws: Draws, config: SceneConfig, photos: int) -> Tensor | None:
    """Misalignment of each photo but the first, which the maps are aligned with."""
    if photos == 1 or not config.misalign:
        return None
    return draws.normal(0, config.misalign, photos, 2) * (torch.arange(photos, device=draws.device) > 0)[:, None]


def flash_shoot(draws: Draws, config: SceneConfig, photos: int, size: int) -> Shoot:
    """Each sample is clean, like the standard capture, or a phone's, with or without its flash."""
    kind = draws.uniform()
    phone, no_flash = kind < config.phone + config.no_flash, kind < config.no_flash
    first = (torch.arange(photos, device=draws.device) == 0)[:, None]

    # The first photo is mostly taken from above the centre; the others from anywhere above the surface.
    aim = torch.where(draws.chance(0.7, 1, 1), draws.normal(0, 1, 1, 2), 0)
    aim = where(phone, 0.15 * aim, config.camera_jitter * aim)
    aim = where(draws.uniform() < torch.where(phone, 0.35, 0.15), draws.uniform(-0.8, 0.8, 1, 2), aim)
    spread = where(phone, draws.uniform(0.5, 1.3, 1, 1), 1.25)
    xy = torch.where(first, aim, spread * draws.uniform(-1, 1, photos, 2))
    distance = where(phone, 1 / torch.tan(draws.uniform(20, 70, 1, 1) * (math.pi / 360)), standard.DISTANCE)
    z = distance * torch.where(first, 1.0, draws.uniform(0.85, 1.05, photos, 1))
    camera = torch.cat([xy, z], dim=-1)
    beside = draws.normal(0, config.light_jitter, 1, 3) * draws.constant(1, 1, 0)
    light = camera + where(phone, beside * distance / 2, beside * draws.chance(0.3, 1, 1))
    intensity = _CENTRE_IRRADIANCE * distance**2
    if not (config.phone or config.no_flash):
        scene = Scene(light=light, camera=camera, intensity=intensity)
        return Shoot(scene=scene, sensor=Sensor(), shift=draw_shift(draws, config, photos))

    room = draws.log_uniform(0.01, 0.3, 1, 1) * draws.chance(0.5 * config.ambient, 1, 1)
    room = where(phone, room * draws.log_normal(1, 0.15, 1, 3), 0)
    far_light, far_intensity, surroundings = daylight(draws, 30)
    shorter = torch.where(draws.chance(0.6), 0.75, draws.uniform(0.45, 1.3).clamp_max(1))
    shorter, landscape = torch.where(phone, shorter, 1.0), draws.chance(0.5)
    extent = [
        torch.where(landscape, 1.0, shorter),
        torch.where(landscape, shorter, 1.0),
        torch.ones_like(shorter),
    ]
    # An uncropped photo shows the flash's beam and the lens's vignetting; a crop or a rectified one hardly does.
    edges = where(phone & ~no_flash, draws.uniform(0, 1, 1, 1) * draws.chance(0.8, 1, 1), 0)
    shift = draw_shift(draws, config, photos)
    return Shoot(
        scene=Scene(
            light=where(no_flash, far_light.expand_as(light), light),
            camera=camera,
            intensity=where(no_flash, far_intensity, intensity),
            cone_target=draws.normal(0, 0.15, photos, 3) * draws.constant(1, 1, 0),
            cone_power=edges * draws.uniform(0, 7, 1, 1),
            ambient=where(no_flash, surroundings, room),
        ),
        sensor=Sensor(
            white_balance=where(phone, draws.log_normal(1, 0.04, 1, 3, 1, 1), 1),
            blur=where(phone, draws.uniform(-0.5, 0.6, *_PER_PIXEL), 0),
            noise=draws.noise(photos, size) * where(phone, draws.log_uniform(1e-4, 2e-3, *_PER_PIXEL), 0),
            shoulder=where(phone, draws.uniform(-0.3, 1, *_PER_PIXEL).clamp_min(0), 0),
            contrast=where(phone, draws.uniform(-0.2, 0.5, *_PER_PIXEL).clamp_min(0), 0),
            jpeg_step=where(phone, draws.uniform(-3, 4, *_PER_PIXEL).clamp_min(0), 0),
        ),
        extent=torch.stack(extent, dim=-1),
        vignette=edges[..., None, None] * draws.uniform(0, 1.2, *_PER_PIXEL),
        auto_exposure=AutoExposure(
            target=draws.log_normal(0.18, 0.35, 1),
            strength=where(phone, draws.uniform(0.2, 1, 1), 0),
            locked=draws.chance(0.5, 1),
        ),
        shot_noise=draws.uniform(0, 8, *_PER_PIXEL),
        shift=None if shift is None else where(phone, shift, 0),
        exposure_error=where(phone, draws.normal(0, 0.15), 0),
        distance_known=draws.chance(0.5) & phone,
        no_flash=no_flash,
    )


def ambient_shoot(draws: Draws, config: SceneConfig, photos: int, size: int) -> Shoot:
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
            blur=draws.uniform(-0.3, 0.6, *_PER_PIXEL) * vary,
            noise=draws.noise(photos, size) * draws.log_uniform(1e-4, 4e-3, *_PER_PIXEL),
        ),
        shift=draw_shift(draws, config, photos),
        no_flash=torch.ones(draws.batch, dtype=torch.bool, device=draws.device),
    )


def daylight(draws: Draws, distance: Tensor | float) -> tuple[Tensor, Tensor, Tensor]:
    """A light's position and intensity, and an even surrounding, that together show albedo 1 as about 1."""
    direction, even = draws.cosine_direction(0.5, 1), draws.uniform(0.1, 1, 1, 1)
    intensity = (1 - even) * math.pi * distance**2 / direction[..., 2:]
    return direction * distance, intensity, even.expand(-1, -1, 3)
