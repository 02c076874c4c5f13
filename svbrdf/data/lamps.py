"""The `lamps` scene: a small part of a surface under a fixed camera, with a lamp in another place for each photo.

The network is told the lamps, with the errors of a real calibration. In some samples the camera moves with the light,
as a phone does with its flash.
"""

import dataclasses
import math

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.config.scenes import LampScene
from svbrdf.data.augment import perlin
from svbrdf.data.draws import PER_MAP, PER_PHOTO, Draws
from svbrdf.data.scenes import draw_shift
from svbrdf.data.shoot import AutoExposure, SecondLobe, Shoot, where
from svbrdf.data.transport import Transport
from svbrdf.render import Scene, surface_points
from svbrdf.render.sensor import Sensor

_MIRRORED = math.cos(math.radians(13))
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def lamps_shoot(draws: Draws, config: LampScene, photos: int, size: int) -> Shoot:
    phone = draws.chance(config.phone)
    # The crop is a small part of the frame, so even a near lamp is many of its widths away.
    distance = draws.log_uniform(12, 300, 1, 1)
    lamps, off_centre = _lamp_directions(draws, photos), draws.sometimes(0.6, draws.normal(0, 0.2, 1, 2))
    flashes = _raised(draws.normal(0, 0.3, 1, 2) + draws.normal(0, draws.uniform(0.15, 0.5, 1, 1), photos, 2))
    towards = where(phone, flashes, lamps)
    camera = distance * where(phone, flashes, _raised(off_centre).expand_as(lamps))
    strength = draws.normal(0, draws.sometimes(0.4, draws.uniform(0, 0.4, 1, 1)), photos, 1).exp()
    intensity = math.pi * distance**2 * strength

    def error(most: float, *shape: int) -> Tensor:
        """A few samples have errors whose deviation is near `most`, and many have hardly any."""
        return draws.normal(0, most * draws.uniform(0, 1, 1, 1) ** 3, *shape)

    told = towards + error(0.06, photos, 3) + error(0.03, 1, 3)
    told = distance * torch.cat([told[..., :2], told[..., 2:].clamp_min(0.05)], dim=2)
    told_intensity = math.pi * told.square().sum(2, keepdim=True) * strength * error(0.15, photos, 1).exp()
    # The room has a light of its own, and its walls throw back some of the lamp's.
    room = draws.sometimes(0.4, draws.uniform(0, 0.55, 1, 1) ** 2) * draws.log_normal(1, 0.05, 1, 3)
    walls = draws.sometimes(0.5, draws.log_uniform(0.005, 0.06, 1, 1)) * strength
    ambient = (room + walls) * config.ambient
    # Where the frame has deep shadows, they show about how much that is. Otherwise it seems to be far more.
    slack = where(draws.chance(0.6), draws.log_uniform(0.002, 0.08, 1, 1), draws.uniform(0.05, 0.6, 1, 1))
    most_ambient = ambient * draws.uniform(0.4, 1.2, 1, 1) + slack * strength
    look, shift = _look(draws), draw_shift(draws, config, photos)
    return Shoot(
        scene=Scene(
            light=distance * towards,
            camera=camera,
            intensity=intensity * error(0.04, photos, 3).exp(),
            ambient=ambient,
        ),
        lamps=Scene(
            light=told, camera=camera + distance * error(0.2, 1, 3), intensity=told_intensity, ambient=most_ambient
        ),
        transport=_transport(draws, towards, size),
        second_lobe=SecondLobe(
            share=draws.sometimes(0.6, draws.uniform(0, 0.55, *PER_PHOTO)),
            roughness=draws.uniform(1, 2.6, *PER_PHOTO),
            stretch=torch.zeros_like(off_centre)[..., None, None],
        ),
        look=look,
        sensor=dataclasses.replace(
            look,
            blur=draws.sometimes(0.5, draws.uniform(-0.4, 0.6, *PER_PHOTO)),
            noise=draws.noise(photos, size) * draws.log_uniform(3e-5, 2e-3, *PER_PHOTO),
            chroma_blur=draws.sometimes(0.55, draws.uniform(0.5, 1, *PER_PHOTO)),
            jpeg_step=draws.sometimes(0.6, draws.uniform(0.3, 4, *PER_PHOTO)),
            bits=8,
        ),
        auto_exposure=AutoExposure(
            target=draws.log_normal(0.13, 0.6, 1), strength=draws.uniform(0, 0.8, 1), locked=draws.chance(1, 1)
        ),
        shot_noise=draws.uniform(0, 6, *PER_PHOTO),
        shift=None if shift is None else shift * where(phone, 1.5 * torch.ones_like(distance), draws.chance(0.2, 1, 1)),
    )


def mirrors_a_light(scene: Scene) -> Bool[Tensor, " batch"]:
    """Whether a flat surface would show a highlight in any photo."""
    half = F.normalize(F.normalize(scene.main_light, dim=2) + F.normalize(scene.camera, dim=2), dim=2)
    return half[..., 2].amax(1) > _MIRRORED


def _raised(sideways: Float[Tensor, "batch n 2"]) -> Float[Tensor, "batch n 3"]:
    """The unit vector along (x, y, 1)."""
    return F.normalize(torch.cat([sideways, torch.ones_like(sideways[..., :1])], dim=2), dim=2)


def _lamp_directions(draws: Draws, photos: int) -> Float[Tensor, "batch n 3"]:
    """A ring, as in a scan box or by hand, or lamps at many heights, as in a dome. Some rigs add a few by the lens."""
    ring, index = draws.chance(0.55, 1), torch.arange(photos, device=draws.device)
    high = index >= photos - torch.where(draws.chance(0.25, 1), draws.integer(photos // 2, 1) + (photos > 3), 0)
    # Each step around a ring of few lamps is about its share of the circle.
    step = torch.where(ring, 2 * math.pi / (~high).sum(1, keepdim=True), _GOLDEN_ANGLE)
    step = step * torch.where(draws.chance(0.08, 1), draws.uniform(0.6, 1, 1), 1)
    sloppy = draws.uniform(0, 1, 1) ** 2
    azimuth = draws.uniform(0, 2 * math.pi, 1) + step * index + draws.normal(0, 0.3 * sloppy, photos)
    lowest, highest = draws.uniform(5, 48, 1), draws.uniform(55, 90, 1)
    on_ring = draws.normal(44, 13, 1).clamp(15, 70) + draws.normal(0, 8 * sloppy, photos)
    elevation = torch.where(ring, on_ring, lowest + (highest - lowest) * draws.uniform(0, 1, photos))
    elevation = torch.where(high, draws.uniform(70, 89, photos), elevation.clamp(5, 89)).deg2rad()
    return torch.stack([azimuth.cos() * elevation.cos(), azimuth.sin() * elevation.cos(), elevation.sin()], dim=2)


def _transport(draws: Draws, towards: Float[Tensor, "batch n 3"], size: int) -> Transport:
    photos, points = towards.shape[1], surface_points((size, size), draws.device)
    # Something tall beside the crop shades it from the lower lamps, up to a wavy edge.
    tall = draws.sometimes(0.25, draws.uniform(0.2, 1, 1, 1))
    shaded = (draws.uniform(0, 1, photos, 1) < tall * (1 - towards[..., 2:]))[..., None]
    across = (draws.normal(0, 1, photos, 2) @ points[:2].flatten(1)).unflatten(2, (size, size))
    edge = across + perlin(draws, size, draws.log_uniform(1, 4)) + draws.normal(0, 1, photos, 1, 1)
    return Transport(
        depth=draws.sometimes(0.88, draws.log_uniform(0.9, 1.5, *PER_MAP)),
        softness=draws.log_uniform(0.02, 0.2, *PER_MAP),
        blocked=(shaded * torch.sigmoid(edge / draws.log_uniform(0.02, 0.3, *PER_MAP)))[:, :, None],
        bounce=draws.sometimes(0.85, draws.uniform(0.6, 1.6, *PER_MAP)),
        floor=draws.sometimes(0.5, draws.uniform(0, 0.6, *PER_MAP)),
        scatter=draws.sometimes(0.2, draws.uniform(0, 0.5, *PER_MAP)),
        flatness=draws.sometimes(0.4, draws.normal(0.07, 0.1, *PER_MAP)),
    )


def _look(draws: Draws) -> Sensor:
    """Half of the cameras record linear light, and the others have a tone curve. Some miss the lamps' colour."""
    toned, warmth = draws.chance(0.5), draws.sometimes(0.4, draws.normal(0.04, 0.1, *PER_PHOTO))
    return Sensor(
        white_balance=(warmth * draws.constant(1, 0, -1.3)[:, None, None]).exp(),
        shoulder=where(toned, draws.uniform(-0.2, 1.3, *PER_PHOTO).clamp(0, 1), 0),
        contrast=where(toned, draws.uniform(-0.2, 0.7, *PER_PHOTO), 0),
        bits=None,
    )
