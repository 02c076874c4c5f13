"""Light that does not go straight from a lamp to a pixel: cast shadows, light off the relief, and the room's."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.data.draws import Value
from svbrdf.material import Material, tilt_from_normal
from svbrdf.render import Scene, surface_points
from svbrdf.render.sensor import binomial_blur
from svbrdf.render.shading import albedo
from svbrdf.render.shadows import horizon, relief, seen_at, sun_visibility

_WEDGES = 6
_REACH = 4.0
"""Pixels from which bounced light comes."""


@dataclass(frozen=True, kw_only=True)
class Transport:
    depth: Value
    """A factor on the height that the normals give, which leave out the steepest walls."""
    softness: Value
    """The lamps' size, as a slope."""
    blocked: Float[Tensor, "batch n 1 h w"]
    """The share of each lamp's light that something outside the crop takes."""
    bounce: Value
    """A factor on the light that comes off the relief nearby."""
    floor: Value
    """The albedo of a floor further off, which lights whatever leans towards it."""
    scatter: Value
    """The share of the diffuse light that comes out beside where it went in, as in marble and paper."""
    flatness: Value
    """Rough matte surfaces darken more slowly than Lambert's cosine: by its power 1 less this."""


def transported(
    direct: Float[Tensor, "batch n 3 h w"], material: Material, scene: Scene, transport: Transport
) -> Float[Tensor, "batch n 3 h w"]:
    """The radiance of a small crop, whose unshadowed reflection of the lamps is `direct`."""
    assert scene.ambient is not None
    count, tilt = direct.shape[1], tilt_from_normal(material.normal)
    to_light, arriving = F.normalize(scene.light, dim=2), scene.intensity / scene.light.square().sum(2, keepdim=True)
    ramp = (tilt.mean((2, 3), keepdim=True) * surface_points(material.size, direct.device)[:2]).sum(1, keepdim=True)
    height = transport.depth * relief(material.normal)[0] - ramp * (material.size[0] / 2)

    each_height, softness = (value.repeat_interleave(count, 0) for value in (height, transport.softness))
    lit = sun_visibility(each_height, to_light.flatten(0, 1), softness).unflatten(0, (-1, count))[:, :, 0]
    lit = lit * (1 - transport.blocked[:, :, 0])
    cosine = (to_light @ material.normal.flatten(2)).view_as(lit).clamp_min(0)
    shading = lit * cosine
    matte = lit * (cosine + 1e-6) ** (1 - transport.flatness)
    matte = matte.lerp(binomial_blur(binomial_blur(matte)), transport.scatter)

    bounced, hidden = _from_relief(height, tilt, shading)
    color, leaning = albedo(material), (1 - material.normal[:, 2:]) / 2
    nearby = binomial_blur(binomial_blur(color)) * transport.bounce
    nearby = nearby / (1 - (nearby * hidden).clamp_max(0.6))  # All the later bounces.
    from_floor = to_light[..., 2:, None] * leaning * transport.floor
    lamplight = color[:, None] * (nearby[:, None] * bounced[:, :, None] + from_floor[:, :, None])
    lamplight = lamplight + (material.diffuse * (1 - material.specular))[:, None] * (matte - shading)[:, :, None]
    room = (color * (1 - (hidden + leaning) * (1 - nearby)).clamp_min(0))[:, None] * scene.ambient[..., None, None]
    return (direct * lit[:, :, None] + lamplight * arriving[..., None, None] / math.pi).clamp_min(0) + room


def _from_relief(
    height: Float[Tensor, "batch 1 h w"], tilt: Float[Tensor, "batch 2 h w"], shading: Float[Tensor, "batch n h w"]
) -> tuple[Float[Tensor, "batch n h w"], Float[Tensor, "batch 1 h w"]]:
    """The light that white relief would throw on each pixel, and the share of the pixel's view that it fills.

    In each wedge, relief fills the view from the pixel's own plane up to the horizon: sin² of that angle.
    """
    shading = binomial_blur(binomial_blur(shading))
    bounced, hidden = torch.zeros_like(shading), torch.zeros_like(height)
    for angle in (torch.arange(_WEDGES, device=height.device) * (2 * math.pi / _WEDGES)).split(1):
        bearing = torch.cat([angle.cos(), angle.sin()]).expand(len(height), 2)
        own = -(tilt * bearing[..., None, None]).sum(1, keepdim=True)
        share = (horizon(height, bearing).atan() - own.atan()).clamp(0, math.pi / 2).sin().square() / _WEDGES
        bounced, hidden = bounced + share * seen_at(shading, _REACH * bearing), hidden + share
    return bounced, hidden
