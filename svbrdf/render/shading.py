"""Radiance from a material under a scene."""

import functools
import math
from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material, unit
from svbrdf.render.brdf import brdf, dot
from svbrdf.render.scene import Scene, surface_points

_AT_ONCE = 8
"""Lights of one photo, which bounds the memory."""
_ALPHA_PER_SPREAD = 0.7
"""The half vector turns by half as much as the light. A little more lets neighbouring lights run together."""


def render(
    material: Material,
    scene: Scene,
    points: Float[Tensor, "*#batch 3 h w"] | None = None,
    *,
    diffuse_term: bool = True,
) -> Float[Tensor, "*batch 3 h w"]:
    """Linear radiance towards the camera, in texture space and not clipped.

    Batch axes broadcast: `materials[:, None]` under a scene of N lights gives [B, N, 3, H, W].
    `points` gives the position of each pixel, where the maps are not the whole surface.
    Half-precision maps are shaded in float32; autocast lowers none of the operations here.
    """
    material = material.to(torch.promote_types(material.normal.dtype, torch.float32))
    if points is None:
        points = surface_points(material.size, material.device, material.normal.dtype)
    if scene.together:
        each, places = material[..., None, :, :, :], points[..., None, :, :, :]
        parts = (_reflected(each, some, places, diffuse_term).sum(-4) for some in scene.apart(_AT_ONCE))
        radiance = functools.reduce(torch.add, parts)
    else:
        radiance = _reflected(material, scene, points, diffuse_term)
    if scene.ambient is not None:
        radiance = radiance + albedo(material) * _per_pixel(scene.ambient)
    return radiance


def _reflected(material: Material, scene: Scene, points: Tensor, diffuse_term: bool) -> Tensor:
    to_light, arriving = incident_light(scene, points)
    to_viewer = towards_viewer(scene, points)
    if scene.spread is not None:
        # A light's size blurs its highlight as roughness does, and the squares of such widths add up.
        alpha2 = material.roughness.square().square() + (_ALPHA_PER_SPREAD * _per_pixel(scene.spread)).square()
        material = replace(material, roughness=alpha2.clamp_min(1e-12).sqrt().sqrt())
    cosine = dot(material.normal, to_light).clamp_min(0)
    return brdf(material, to_light, to_viewer, diffuse_term=diffuse_term) * (cosine * arriving)


def albedo(material: Material) -> Float[Tensor, "*batch 3 h w"]:
    """The share of an even light that is reflected. The lobe's is taken as s, which holds near normal incidence."""
    return material.diffuse * (1 - material.specular) + material.specular


def irradiance(scene: Scene, points: Float[Tensor, "*#batch 3 h w"]) -> Float[Tensor, "*batch #3 h w"]:
    """Light that falls on the flat surface. A white diffuse surface has 1/π of it as its radiance."""
    if scene.together:
        parts = (irradiance(some, points[..., None, :, :, :]).sum(-4) for some in scene.apart(_AT_ONCE))
        direct = functools.reduce(torch.add, parts)
    else:
        to_light, arriving = incident_light(scene, points)
        direct = to_light[..., 2:, :, :].clamp_min(0) * arriving * torch.ones_like(points[..., :1, :, :])
    return direct if scene.ambient is None else direct + math.pi * _per_pixel(scene.ambient)


def incident_light(scene: Scene, points: Tensor) -> tuple[Tensor, Tensor]:
    """The direction towards the light, and the irradiance on a surface that faces it."""
    light, intensity = _per_pixel(scene.light), _per_pixel(scene.intensity)
    if scene.directional:
        return unit(light), intensity
    offset = light - points
    nearness = dot(offset, offset).clamp_min(1e-12).rsqrt()
    to_light, strength = offset * nearness, nearness * nearness
    if scene.cone_target is not None and scene.cone_power is not None:
        axis = unit(light - _per_pixel(scene.cone_target))
        strength = strength * dot(to_light, axis).clamp_min(0) ** _per_pixel(scene.cone_power)
    return to_light, intensity * strength


def towards_viewer(scene: Scene, points: Tensor) -> Tensor:
    camera = _per_pixel(scene.camera)
    return unit(camera if scene.orthographic else camera - points)


def _per_pixel(vector: Tensor) -> Tensor:
    return vector[..., None, None]
