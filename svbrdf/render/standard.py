"""The fixed scenes that every figure is measured under."""

import math
from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import linear_to_srgb, srgb_to_linear
from svbrdf.material import Material
from svbrdf.render.scene import Scene
from svbrdf.render.sensor import Sensor, develop
from svbrdf.render.shading import render

SIZE = 256
INTENSITY = 24.0
DISTANCE = 2.75
FLASH_POSITIONS = ((0, 0, DISTANCE), (-1, 1, 2.5), (1, -1, 2.5), (1, 1, 2.5), (-1, -1, 2.5))
RELIGHT_ANGLES = ((70, 0), (70, 90), (70, 180), (70, 270), (45, 45), (45, 135), (45, 225), (45, 315))
"""(elevation, azimuth) in degrees."""
SUN_DISTANCE = 20.0
SUN_ELEVATION = 50.0
SUN_SHARE = 0.6
"""Of the light on the centre of a flat surface. The rest comes evenly from all around."""
DAYLIGHT_CAMERA = (0, 0, 10)
GOLDEN_ANGLE = 137.5


def capture_scene(photos: int, device: torch.device | str = "cpu") -> Scene:
    """The first `photos` flashes of the standard capture, each at its camera."""
    assert 1 <= photos <= len(FLASH_POSITIONS)
    return Scene.point(FLASH_POSITIONS[:photos], FLASH_POSITIONS[:photos], INTENSITY, device)


def relight_scene(device: torch.device | str = "cpu") -> Scene:
    lights = [_position(DISTANCE, elevation, azimuth) for elevation, azimuth in RELIGHT_ANGLES]
    return Scene.point(lights, (0, 0, DISTANCE), INTENSITY, device)


def daylight_azimuth(place: int) -> float:
    """Where the sun is for the material at `place` in a set that is sorted by name, counted from 0."""
    return GOLDEN_ANGLE * place % 360


def daylight_scene(azimuth: float, device: torch.device | str = "cpu") -> Scene:
    """One photo's sun and sky, which show a flat white surface as 1. Azimuth 0° is the right, and 90° the top."""
    intensity = SUN_SHARE * math.pi * SUN_DISTANCE**2 / math.sin(math.radians(SUN_ELEVATION))
    sun = Scene.point([_position(SUN_DISTANCE, SUN_ELEVATION, azimuth)], [DAYLIGHT_CAMERA], intensity, device)
    return replace(sun, ambient=torch.tensor([1 - SUN_SHARE], device=device))


def capture_photos(material: Material, photos: int) -> Float[Tensor, "*batch photos 3 h w"]:
    """The standard capture as linear values that have been through an 8-bit sRGB file."""
    return _photographed(material, capture_scene(photos, material.device))


def daylight_photo(material: Material, azimuth: float) -> Float[Tensor, "*batch 1 3 h w"]:
    """The standard daylight photo, as a set of one, in linear values that have been through an 8-bit sRGB file."""
    return _photographed(material, daylight_scene(azimuth, material.device))


def relit_srgb(material: Material) -> Float[Tensor, "*batch 8 3 h w"]:
    """Clipped sRGB renders under the eight relighting lights."""
    radiance = render(material[..., None, :, :, :], relight_scene(material.device))
    return linear_to_srgb(radiance.clamp(0, 1))


def _photographed(material: Material, scene: Scene) -> Tensor:
    return srgb_to_linear(develop(render(material[..., None, :, :, :], scene), Sensor()))


def _position(distance: float, elevation: float, azimuth: float) -> list[float]:
    up, around = math.radians(elevation), math.radians(azimuth)
    direction = math.cos(up) * math.cos(around), math.cos(up) * math.sin(around), math.sin(up)
    return [distance * component for component in direction]
