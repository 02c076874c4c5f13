"""How the two terms of the BRDF change with a pixel's tilts and roughness, for the fits that solve each pixel."""

import math
from dataclasses import replace
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import unit
from svbrdf.render.brdf import MIN_ROUGHNESS, dot, ggx_distribution, smith_visibility, versine_between
from svbrdf.render.scene import Scene
from svbrdf.render.shading import incident_light, towards_viewer


class Shading(NamedTuple):
    """Under lights of intensity 1, and their room's light. Radiance is d (1 - s) `matte` + s `lobe`.

    That leaves out Fresnel's rise, which is under 0.01 while the light and the camera are within 90° of each other.
    """

    matte: Float[Tensor, "n 1 h w"]
    lobe: Float[Tensor, "n 1 h w"]
    matte_by_tilt: Float[Tensor, "n 2 h w"]
    lobe_by_tilt: Float[Tensor, "n 2 h w"]
    lobe_by_roughness: Float[Tensor, "n 1 h w"]


@torch.no_grad()
def shading_with_slopes(
    normal: Float[Tensor, "3 h w"], roughness: Float[Tensor, "1 h w"], scene: Scene, points: Float[Tensor, "3 h w"]
) -> Shading:
    """It costs little more than one render."""
    to_light, arriving = incident_light(replace(scene, intensity=points.new_ones(1)), points)
    to_viewer = towards_viewer(scene, points)
    half, alpha = unit(to_light + to_viewer), roughness.clamp_min(MIN_ROUGHNESS).square()
    versine, lit, seen = versine_between(normal, half), dot(normal, to_light).relu_(), dot(normal, to_viewer).relu_()
    arriving = arriving * lit.sign()
    lobe_by_lit = ggx_distribution(versine, alpha).mul_(smith_visibility(lit, seen, alpha)).mul_(arriving / 4)
    lobe, matte_by_lit = lobe_by_lit * lit, arriving / math.pi

    # The lobe over each of its denominators: the bracket of D, and the two of Smith's term.
    cosine, alpha2, k = 1 - versine, alpha * alpha, alpha / 2
    over_bracket = lobe * cosine / torch.addcmul(alpha2, versine * (1 + cosine), 1 - alpha2)
    over_lit, over_seen = (lobe / torch.addcmul(k, each, 1 - k) for each in (lit, seen))
    by_alpha = (lobe * (2 / alpha)).addcmul_(over_bracket * cosine, -4 * alpha)
    by_alpha.addcmul_(over_lit, lit - 1, value=0.5).addcmul_(over_seen, seen - 1, value=0.5)

    def turning(direction: Tensor, along: Tensor) -> Tensor:
        """The slope of n · direction by the tilts, over the normal's z."""
        return torch.addcmul(direction[..., :2, :, :], normal[:2], along, value=-1)

    up, towards_light = normal[2:], turning(to_light, lit)
    by_tilt = turning(half, cosine).mul_(over_bracket.mul_(4 * (1 - alpha2) * up))
    by_tilt.addcmul_(towards_light, lobe_by_lit.addcmul_(over_lit, k - 1).mul_(up))
    by_tilt.addcmul_(turning(to_viewer, seen), over_seen.mul_((k - 1) * up))
    room = 0 if scene.ambient is None else (scene.ambient / scene.intensity)[..., :1, None, None]
    return Shading(
        (matte_by_lit * lit).add_(room),
        lobe.add_(room),
        towards_light.mul_(matte_by_lit * up),
        by_tilt,
        by_alpha.mul_(2 * roughness * (roughness > MIN_ROUGHNESS)),
    )
