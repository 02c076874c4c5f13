"""The simulator of flash photos: as people take and crop them, among some like the standard capture."""

import dataclasses
import math

import torch
from torch import Tensor

from svbrdf.config.scenes import FlashScene, PhoneScene
from svbrdf.data.draws import PER_PHOTO, Draws
from svbrdf.data.scenes import daylight, draw_shift
from svbrdf.data.shoot import AutoExposure, SecondLobe, Shoot, where
from svbrdf.data.uneven import draw_uneven
from svbrdf.render import Scene, standard
from svbrdf.render.sensor import Sensor

_WHOLE_FRAME = 1.3, 2.4
"""Distances, in surface units, for 75° to 45° of view."""
_CROPPED = 2.4, 10.0


def flash_shoot(draws: Draws, config: FlashScene, photos: int, size: int) -> Shoot:
    """The preset in which the standard photos have no flaws, and the camera and its flash jitter."""
    shoot, flat = phone_shoot(draws, config, photos, size, clean=True), draws.constant(1, 1, 0)
    moved = draws.normal(0, config.camera_jitter, 1, 3) * draws.chance(0.7, 1, 1) * flat
    beside = draws.normal(0, config.light_jitter, 1, 3) * draws.chance(0.3, 1, 1) * flat
    light, camera = shoot.scene.light + moved + beside, shoot.scene.camera + moved
    if config.phone or config.no_flash:
        return dataclasses.replace(shoot, scene=dataclasses.replace(shoot.scene, light=light, camera=camera))
    # With no phone in the batch, none of its effects has to be computed.
    scene = Scene(light=light, camera=camera, intensity=shoot.scene.intensity)
    return Shoot(scene=scene, sensor=Sensor(), shift=draw_shift(draws, config, photos))


def phone_shoot(draws: Draws, config: PhoneScene, photos: int, size: int, clean: bool = False) -> Shoot:
    """With `clean`, only the phone's photos have a sensor's flaws."""
    kind = draws.uniform()
    phone, no_flash = kind < config.phone + config.no_flash, kind < config.no_flash
    whole = phone & draws.chance(0.25)

    distance = where(whole, draws.log_uniform(*_WHOLE_FRAME, 1, 1), draws.log_uniform(*_CROPPED, 1, 1))
    distance = where(phone, distance, standard.DISTANCE)
    flash = _positions(draws, phone, distance, photos)
    intensity = standard.INTENSITY * (distance / standard.DISTANCE) ** 2
    room = draws.log_uniform(0.01, 0.3, 1, 1) * draws.chance(0.4 * config.ambient, 1, 1)
    far_light, far_intensity, surroundings = daylight(draws, 30)
    beam = phone & ~no_flash
    # A hand that moves to the side turns the phone only part of the way back to the centre.
    upright = draws.uniform(-0.2, 0.8, 1, 1).clamp_min(0)
    look = draw_look(draws, phone)
    shift = draw_shift(draws, config, photos)
    return Shoot(
        scene=Scene(
            light=where(no_flash, far_light.expand_as(flash), flash),
            camera=flash,
            intensity=where(no_flash, far_intensity, intensity),
            cone_target=(draws.normal(0, 0.12, photos, 3) + upright * flash) * draws.constant(1, 1, 0),
            cone_power=where(beam, draws.uniform(-1, 8, 1, 1).clamp_min(0), 0),
            ambient=where(no_flash, surroundings, where(phone, room * draws.log_normal(1, 0.15, 1, 3), 0)),
        ),
        sensor=with_flaws(draws, look, photos, size, phone if clean else True),
        look=look,
        extent=_extent(draws, whole | (phone & draws.chance(0.1))),
        vignette=where(beam, draws.uniform(-0.15, 0.65, *PER_PHOTO) * draws.uniform(0.2, 1, *PER_PHOTO), 0),
        uneven=where(no_flash & draws.chance(0.6), draw_uneven(draws, size), 0) if config.no_flash else None,
        auto_exposure=AutoExposure(
            target=draws.log_normal(0.2, 0.5, 1),
            strength=where(phone, draws.uniform(0.25, 0.9, 1), 0),
            locked=draws.chance(0.6, 1),
        ),
        shot_noise=draws.uniform(0, 8, *PER_PHOTO),
        shift=None if shift is None else where(phone, shift, 0),
        second_lobe=_second_lobe(draws, phone),
        distance_known=draws.uniform() < torch.where(whole, 0.6, 0.15),
        exposure_known=draws.chance(0.1),
        no_flash=no_flash,
        standard=~phone,
    )


def _positions(draws: Draws, phone: Tensor, distance: Tensor, photos: int) -> Tensor:
    """The first photo is mostly taken from above the centre; the others from anywhere above the surface."""
    first = (torch.arange(photos, device=draws.device) == 0)[:, None]
    aim = where(phone, draws.normal(0, 0.17, 1, 2), 0)
    aim = where(draws.uniform() < torch.where(phone, 0.3, 0.12), draws.uniform(-0.8, 0.8, 1, 2), aim)
    spread = where(phone, draws.uniform(0.5, 1.4, 1, 1), 1.25)
    xy = torch.where(first, aim, spread * draws.uniform(-1, 1, photos, 2))
    return torch.cat([xy, distance * torch.where(first, 1.0, draws.uniform(0.88, 1.06, photos, 1))], dim=-1)


def _extent(draws: Draws, oblong: Tensor) -> Tensor:
    shorter = torch.where(draws.chance(0.6), 0.75, draws.uniform(0.45, 1))
    shorter, landscape = torch.where(oblong, shorter, 1.0), draws.chance(0.5)
    sides = torch.where(landscape, 1.0, shorter), torch.where(landscape, shorter, 1.0), torch.ones_like(shorter)
    return torch.stack(sides, dim=-1)


def draw_look(draws: Draws, phone: Tensor) -> Sensor:
    warmth = draws.normal(0.04, 0.07, *PER_PHOTO) * draws.constant(1, 0.3, -1.3)[:, None, None]
    return Sensor(
        white_balance=where(phone, (warmth + draws.normal(0, 0.025, 1, 3, 1, 1)).exp(), 1),
        saturation=where(phone, draws.uniform(0.95, 1.2, *PER_PHOTO), 1),
        shoulder=where(phone, draws.uniform(-0.2, 1.3, *PER_PHOTO).clamp(0, 1), 0),
        contrast=where(phone, draws.uniform(-0.1, 0.85, *PER_PHOTO).clamp_min(0), 0),
        bits=None,
    )


def with_flaws(draws: Draws, look: Sensor, photos: int, size: int, among: Tensor | bool = True) -> Sensor:
    """Blur, noise and JPEG, in phone and standard photos alike: shrinking hides them, so they must be no cue."""
    flawed = draws.chance(0.6) & among
    return dataclasses.replace(
        look,
        blur=where(flawed, draws.uniform(-0.7, 0.9, *PER_PHOTO), 0),
        noise=draws.noise(photos, size) * where(flawed, draws.log_uniform(1e-4, 2e-3, *PER_PHOTO), 0),
        jpeg_step=where(flawed, draws.uniform(-4, 4, *PER_PHOTO).clamp_min(0), 0),
        bits=8,
    )


def _second_lobe(draws: Draws, phone: Tensor) -> SecondLobe:
    angle, brushed = draws.uniform(0, math.pi, *PER_PHOTO), draws.chance(0.3, *PER_PHOTO)
    shortening = torch.where(brushed, draws.uniform(0.1, 0.6, *PER_PHOTO), draws.uniform(0, 0.12, *PER_PHOTO))
    return SecondLobe(
        share=where(
            phone, torch.where(brushed, draws.uniform(0.4, 1, *PER_PHOTO), draws.uniform(0, 0.6, *PER_PHOTO)), 0
        ),
        roughness=torch.where(brushed, draws.uniform(0.85, 1.2, *PER_PHOTO), draws.uniform(0.9, 2, *PER_PHOTO)),
        stretch=torch.cat([angle.cos(), angle.sin()], dim=2) * shortening.sqrt(),
    )
