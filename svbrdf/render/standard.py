"""The fixed scenes that every figure is measured under."""

import math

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


def capture_scene(photos: int, device: torch.device | str = "cpu") -> Scene:
    """The first `photos` flashes of the standard capture, each at its camera."""
    assert 1 <= photos <= len(FLASH_POSITIONS)
    return Scene.point(FLASH_POSITIONS[:photos], FLASH_POSITIONS[:photos], INTENSITY, device)


def relight_scene(device: torch.device | str = "cpu") -> Scene:
    lights = []
    for elevation, azimuth in RELIGHT_ANGLES:
        up, around = math.radians(elevation), math.radians(azimuth)
        direction = math.cos(up) * math.cos(around), math.cos(up) * math.sin(around), math.sin(up)
        lights.append([DISTANCE * component for component in direction])
    return Scene.point(lights, (0, 0, DISTANCE), INTENSITY, device)


def capture_photos(material: Material, photos: int) -> Float[Tensor, "*batch photos 3 h w"]:
    """The standard capture as linear values that have been through an 8-bit sRGB file."""
    radiance = render(material[..., None, :, :, :], capture_scene(photos, material.device))
    return srgb_to_linear(develop(radiance, Sensor()))


def relit_srgb(material: Material) -> Float[Tensor, "*batch 8 3 h w"]:
    """Clipped sRGB renders under the eight relighting lights."""
    radiance = render(material[..., None, :, :, :], relight_scene(material.device))
    return linear_to_srgb(radiance.clamp(0, 1))
