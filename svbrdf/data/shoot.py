"""A shoot is all that decides how a batch is photographed. `photograph` carries it out."""

import dataclasses
import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from svbrdf.color import decode, luminance
from svbrdf.compiling import compilable
from svbrdf.data.transport import Transport, transported
from svbrdf.material import Material, resize
from svbrdf.material.metalness import approximate_base_color
from svbrdf.render import Scene, irradiance, render, surface_points
from svbrdf.render.sensor import Sensor, develop
from svbrdf.render.shading import albedo
from svbrdf.render.shadows import relief, seen_at, sky_visibility, sun_visibility

SHADING_GRID = 16
_FAR = 100.0


@dataclass(frozen=True, kw_only=True)
class AutoExposure:
    target: Float[Tensor, "batch 1"]
    """The mean linear value that the camera aims for."""
    strength: Float[Tensor, "batch 1"]
    """How much of the way it gets, in stops: 0 is a fixed exposure."""
    locked: Bool[Tensor, "batch 1"]
    """All photos share the first one's exposure."""


@dataclass(frozen=True, kw_only=True)
class SecondLobe:
    """Real highlights have a haze around them, or are drawn out along a grain. One GGX lobe has neither."""

    share: Float[Tensor, "batch 1 1 1 1"]
    """Of the specular reflection."""
    roughness: Float[Tensor, "batch 1 1 1 1"]
    """A factor on the material's."""
    stretch: Float[Tensor, "batch 1 2 1 1"]
    """Along this vector, distances from the highlight's centre count less, by the share that is its square."""


@dataclass(frozen=True, kw_only=True)
class Shadows:
    """What the relief hides from a light that is far off, and from the sky."""

    depth: Float[Tensor, "batch 1 1 1"]
    """A factor on the height: normal maps leave out the steepest walls. At 0 nothing is hidden."""
    softness: Float[Tensor, "batch 1 1 1"]
    occlusion: Float[Tensor, "batch 1 1 1"]
    """A further factor on the height, for the sky."""


@dataclass(frozen=True, kw_only=True)
class Shoot:
    scene: Scene
    """Batch axes: sample, photo."""
    sensor: Sensor
    extent: Float[Tensor, "batch 3"] | None = None
    """Half the frame's width and height, and 1. Square crops stand for photos of any aspect."""
    far_light: Scene | None = None
    sheen: Tensor | None = None
    """The share of the specular map that is added to the diffuse one, in place of reflected surroundings."""
    vignette: Float[Tensor, "batch 1 1 1 1"] | None = None
    """Stops lost at distance 1 from the centre of the frame."""
    auto_exposure: AutoExposure | None = None
    shot_noise: Tensor | None = None
    """Noise grows with the root of the signal; at 1 its deviation is this many times the dark one."""
    shift: Float[Tensor, "batch n 2"] | None = None
    """Misalignment, in pixels."""
    distance_known: Bool[Tensor, " batch"] | None = None
    exposure_known: Bool[Tensor, " batch"] | None = None
    no_flash: Bool[Tensor, " batch"] | None = None
    standard: Bool[Tensor, " batch"] | None = None
    """Which samples are photographed like the standard capture, in a scene that mixes them with others."""
    unlit: Bool[Tensor, " batch"] | None = None
    """Which samples show their bare base colour, as a ready-made texture does."""
    second_lobe: SecondLobe | None = None
    look: Sensor | None = None
    """The sensor's white balance and tone curve, which the target maps keep, since users compare with the photo."""
    shadows: Shadows | None = None
    uneven: Float[Tensor, "batch 1 h w"] | None = None
    """Log of a factor on all the light."""
    sun: Float[Tensor, "batch 2"] | None = None
    """Towards a far light along the surface: of length 1 where it shades clearly, and shorter under a grey sky."""
    sun_hint: Float[Tensor, "batch 2"] | None = None
    """What the network is told of that."""
    transport: Transport | None = None
    lamps: Scene | None = None
    """What the network is told of `scene`, with the errors of a real calibration."""


@dataclass(frozen=True, kw_only=True)
class TrueLighting:
    """How photos were lit: what a network that estimates lighting learns from."""

    flash: Float[Tensor, "batch n 3"]
    """(x / z, y / z, 1 / z) of the light, which stays finite for a far one."""
    log_shading: Float[Tensor, "batch n 1 16 16"]
    """Log of what the photo would show of a flat, white, diffuse surface."""
    distance_known: Bool[Tensor, " batch"]
    exposure_known: Bool[Tensor, " batch"]
    no_flash: Bool[Tensor, " batch"]
    sun: Float[Tensor, "batch 2"] | None = None
    sun_hint: Float[Tensor, "batch 2"] | None = None
    metal_hint: Float[Tensor, " batch"] | None = None
    """What the network is told: 1 for a metal, -1 for none, and 0 for nothing."""
    lamps: Scene | None = None
    """What the network is told of the lamps, at the photos' exposure."""


def where(mask: Bool[Tensor, " batch"], value: Tensor, otherwise: Tensor | float) -> Tensor:
    """`value` for the samples of `mask`, whatever further axes it has."""
    return torch.where(mask.view(-1, *[1] * (value.dim() - 1)), value, otherwise)


def frame_points(shoot: Shoot, size: int) -> Float[Tensor, "batch 3 size size"]:
    points = surface_points((size, size), shoot.scene.light.device)
    if shoot.extent is None:
        return points.expand(len(shoot.scene.light), -1, -1, -1)
    return points * shoot.extent[..., None, None]


@compilable()
def photograph(material: Material, shoot: Shoot) -> tuple[Float[Tensor, "batch n 3 h w"], TrueLighting]:
    """The linear photos as a reader of their files would get them, and their true lighting."""
    size = material.size[0]
    points, grid = frame_points(shoot, size)[:, None], frame_points(shoot, SHADING_GRID)[:, None]
    if shoot.sheen is not None:
        material = dataclasses.replace(material, diffuse=material.diffuse + shoot.sheen * material.specular)
    if shoot.transport is not None:
        direct = reflect(material[:, None], dataclasses.replace(shoot.scene, ambient=None), points, shoot.second_lobe)
        radiance = transported(direct, material, shoot.scene, shoot.transport)
    elif shoot.shadows is None:
        radiance = reflect(material[:, None], shoot.scene, points, shoot.second_lobe)
    else:
        radiance = _shadowed(material, shoot.scene, points, shoot.shadows, shoot.second_lobe)
    if shoot.unlit is not None:
        radiance = where(shoot.unlit, approximate_base_color(material)[:, None], radiance)
    shading = irradiance(shoot.scene, grid)
    if shoot.far_light is not None:
        radiance = radiance + render(material[:, None], shoot.far_light, points)
        shading = shading + irradiance(shoot.far_light, grid)
    shading = shading.mean(2, keepdim=True) / math.pi
    if shoot.vignette is not None:
        radiance, shading = radiance * _lens(points, shoot.vignette), shading * _lens(grid, shoot.vignette)
    if shoot.uneven is not None:
        radiance = radiance * shoot.uneven.exp()[:, None]
        shading = shading * resize(shoot.uneven, (SHADING_GRID, SHADING_GRID)).exp()[:, None]
    lamps = shoot.lamps
    if shoot.auto_exposure is not None:
        gain = _meter(radiance, points, shoot.auto_exposure)[..., None, None, None]
        radiance, shading = radiance * gain, shading * gain
        lamps = lamps and lamps.brighter(gain[..., 0, 0])
    if shoot.shift is not None:
        right, down = shoot.shift.reshape(-1, 2).unbind(1)
        radiance = seen_at(radiance.flatten(0, 1), torch.stack([right, -down], dim=1)).view(radiance.shape)
    sensor = shoot.sensor
    if shoot.shot_noise is not None and sensor.noise is not None:
        growth = (1 + shoot.shot_noise**2 * radiance.clamp_max(1)).sqrt()
        sensor = dataclasses.replace(sensor, noise=sensor.noise * growth)

    light = shoot.scene.main_light * (_FAR if shoot.scene.directional else 1)
    none = torch.zeros_like(light[:, 0, 0], dtype=torch.bool)
    lighting = TrueLighting(
        flash=torch.cat([light[..., :2], torch.ones_like(light[..., :1])], dim=-1) / light[..., 2:],
        log_shading=shading.clamp_min(1e-3).log(),
        distance_known=none if shoot.distance_known is None else shoot.distance_known,
        exposure_known=none if shoot.exposure_known is None else shoot.exposure_known,
        no_flash=none if shoot.no_flash is None else shoot.no_flash,
        sun=shoot.sun,
        sun_hint=shoot.sun_hint,
        lamps=lamps,
    )
    return decode(develop(radiance, sensor), sensor.encoding), lighting


def reflect(
    material: Material, scene: Scene, points: Float[Tensor, "batch 1 3 h w"], second: SecondLobe | None
) -> Float[Tensor, "batch n 3 h w"]:
    """`render`, with a share of the specular reflection moved to a second lobe."""
    if second is None:
        return render(material, scene, points)
    from_flash = points[:, :, :2] - scene.main_light[..., :2, None, None]
    along = (from_flash * second.stretch).sum(2, keepdim=True)
    nearer = points - F.pad(along * second.stretch, (0, 0, 0, 0, 0, 1))
    kept = material.specular * (1 - second.share)
    first = Material(
        material.normal, material.diffuse * (1 - material.specular) / (1 - kept + 1e-6), material.roughness, kept
    )
    haze = dataclasses.replace(
        material, roughness=(material.roughness * second.roughness).clamp_max(1), specular=material.specular - kept
    )
    unlit = dataclasses.replace(scene, ambient=None)
    return render(first, scene, points) + render(haze, unlit, nearer, diffuse_term=False)


def _shadowed(
    material: Material, scene: Scene, points: Tensor, shadows: Shadows, second: SecondLobe | None
) -> Float[Tensor, "batch n 3 h w"]:
    assert scene.ambient is not None
    height, hollow = relief(material.normal)
    sun = sun_visibility(shadows.depth * height, scene.light[:, 0], shadows.softness)
    sky = sky_visibility(shadows.depth * shadows.occlusion * hollow)
    direct = reflect(material[:, None], dataclasses.replace(scene, ambient=None), points, second)
    return direct * sun[:, None] + (albedo(material) * sky)[:, None] * scene.ambient[..., None, None]


def _lens(points: Tensor, stops: Tensor) -> Tensor:
    return torch.exp2(-stops * (points * points).sum(-3, keepdim=True))


def _meter(radiance: Tensor, points: Tensor, auto: AutoExposure) -> Float[Tensor, "batch n"]:
    """Centre-weighted metering, which a clipped highlight sways only so far."""
    weight = torch.exp(-(points * points).sum(-3, keepdim=True))
    mean = (luminance(radiance).clamp_max(1) * weight).mean((2, 3, 4)) / weight.mean((2, 3, 4))
    gain = ((auto.target / mean.clamp_min(1e-4)) ** auto.strength).clamp(0.3, 10)
    return torch.where(auto.locked, gain[:, :1], gain)
