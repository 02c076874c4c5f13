"""Surroundings as lights: a panorama becomes a few dozen far ones, each as large as the part that it stands for.

A panorama is equirectangular, in linear RGB, with the zenith in row 0.
"""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import luminance
from svbrdf.material import resize
from svbrdf.render.scene import Scene

Panorama = Float[Tensor, "3 h w"]
SIZE = 64, 128
"""At which a panorama is read. A pixel then spans under 3°."""
_ROUNDS = 8


def texel_directions() -> Float[Tensor, "h w 3"]:
    """With +Z as the zenith."""
    down, around = ((torch.arange(count) + 0.5) * (math.pi / SIZE[0]) for count in SIZE)
    down, around = torch.meshgrid(down, around, indexing="ij")
    return torch.stack([-down.sin() * around.sin(), -down.sin() * around.cos(), down.cos()], dim=-1)


def far_lights(panorama: Panorama, count: int, wall: float | None = None) -> Scene:
    """The light on a floor, or on a wall that faces the azimuth `wall` in radians, seen from straight in front.

    It is exposed and balanced so that a flat white surface shows as 1.
    """
    directions = texel_directions().flatten(0, 1)
    power = resize(panorama, SIZE).flatten(1).T.clamp_min(0) * directions[:, :2].norm(dim=1, keepdim=True)
    if wall is not None:
        cos, sin = math.cos(wall), math.sin(wall)
        directions = directions @ torch.tensor([[-sin, cos, 0], [0, 0, 1], [cos, sin, 0]]).T
    in_front = directions[:, 2] > 0
    directions, power = directions[in_front], power[in_front] + 1e-6 * power.mean() + 1e-20
    # A mirror shows the camera what is in front of it, so those directions get more of the lights.
    weight = luminance(power.T[..., None]).flatten() * (directions[:, 2] + 0.2)
    centres, members = _clusters(directions, weight, count)
    intensity, shares = members.T @ power, members * weight[:, None]
    mean_cosine = (shares * (directions @ centres.T)).sum(0) / shares.sum(0)
    return Scene(
        light=centres,
        camera=torch.tensor([0.0, 0, 1]),
        intensity=intensity * (math.pi / (intensity * centres[:, 2:]).sum(0)),
        spread=(2 * (1 - mean_cosine)).clamp_min(0).sqrt()[:, None],
        directional=True,
        together=True,
    )


def _clusters(directions: Float[Tensor, "n 3"], weight: Float[Tensor, " n"], count: int) -> tuple[Tensor, Tensor]:
    """Weighted k-means on the sphere: the centres, and for each direction a one-hot row of the one that it joins."""
    centres = directions[weight.argmax()][None]
    while len(centres) < count:
        gap = 1 - (directions @ centres.T).amax(1)
        centres = torch.cat([centres, directions[(weight.sqrt() * gap).argmax()][None]])
    for _ in range(_ROUNDS):
        members = F.one_hot((directions @ centres.T).argmax(1), count) + 1e-12
        centres = F.normalize(members.T @ (directions * weight[:, None]), dim=1, eps=1e-38)
    return centres, members


def made_up_sky(generator: torch.Generator) -> Panorama:
    """A clear or a cloudy sky over a dark skyline, with a sun; or the same blocked by a room, with a few windows."""
    directions = texel_directions()

    def uniform(low: float, high: float) -> float:
        return low + (high - low) * torch.rand((), generator=generator).item()

    def patches(rows: int) -> Tensor:
        return resize(torch.randn(1, rows, 2 * rows, generator=generator), SIZE, grow="cubic", wraps=True)

    def lamp(elevation: float, radius: float, warmth: float) -> Tensor:
        """Of power 1."""
        azimuth, level = uniform(0, 2 * math.pi), math.cos(elevation)
        towards = torch.tensor([level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation)])
        spot = torch.exp(-(((1 - directions @ towards) / (radius**2 / 2)) ** 2))
        return _tint(warmth) * spot / spot.mean()

    up, cloudy = directions[..., 2], uniform(0, 1)
    if uniform(0, 1) < 0.35:
        windows = (uniform(0.3, 1.5) * lamp(uniform(0.1, 1.4), uniform(0.08, 0.5), uniform(-0.3, 0.5)) for _ in "abc")
        return sum(windows, _tint(uniform(0, 0.4)) * (0.6 * patches(6)).exp())
    sky = _tint(-0.6 * (1 - cloudy)) * (1 + (2.5 * cloudy - 0.5) * up.clamp_min(0)) * (0.7 * cloudy * patches(8)).exp()
    ground = _tint(0.2) * uniform(0.1, 0.4) * (0.4 * patches(12)).exp()
    sun = uniform(0.5, 3) * (1 - cloudy) ** 2 * lamp(uniform(0.25, 1.3), 0.04 + 0.3 * cloudy**3, uniform(0, 0.3))
    return sun + torch.where(up > uniform(0, 0.3) + 0.15 * patches(5), sky, ground)


def _tint(warmth: float) -> Float[Tensor, "3 1 1"]:
    return torch.tensor([warmth, 0, -warmth]).exp()[:, None, None]
