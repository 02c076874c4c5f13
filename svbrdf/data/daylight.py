"""The `daylight` scene: sun, room light, even light and bare colour maps, among standard daylight photos."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.config.scenes import DaylightScene
from svbrdf.data.draws import Draws
from svbrdf.data.phone import draw_look, with_flaws
from svbrdf.data.shoot import AutoExposure, Shadows, Shoot, where
from svbrdf.data.uneven import draw_uneven
from svbrdf.render import Scene

_ONE = (1, 1, 1)
_FAR = 20.0
_TOLD, _GUESSED = 0.38, 0.24
"""The shares of the samples whose light's direction is given exactly, and with the doubt of an estimate."""


def daylight_shoot(draws: Draws, config: DaylightScene, photos: int, size: int) -> Shoot:
    """All photos of a sample share one light. A white surface shows as about 1 before the camera meters it."""
    phone = draws.chance(config.phone)
    azimuth = draws.uniform(0, 2 * math.pi)
    elevation = where(phone, draws.uniform(15, 72), draws.normal(50, 4)).deg2rad()
    direct = where(phone, draws.uniform(-0.15, 1.1).clamp(0.03, 0.9), draws.normal(0.6, 0.05))
    if config.lamp:
        direct = torch.where(phone & draws.chance(config.lamp), draws.uniform(0.85, 0.99), direct)
    even = draws.chance(config.even) if config.even else torch.zeros_like(phone)
    # Without a camera, even light gives the colour map itself.
    direct, unlit = direct * ~even, even & ~phone
    bearing = torch.stack([azimuth.cos(), azimuth.sin()], dim=1)
    sun = torch.cat([bearing * elevation.cos()[:, None], elevation.sin()[:, None]], dim=1)
    # Shade is lit by a sky that is bluer than the sun, and the camera balances their sum.
    bluer = where(phone, draws.uniform(-0.15, 0.4, 1).clamp_min(0), 0) * draws.constant(-1, -0.1, 1)
    sky = (1 - direct[:, None]) * (1 + bluer * direct[:, None])
    aside = where(phone & draws.chance(0.3), draws.normal(0, 0.3, 2), 0)
    camera = F.pad(aside, (0, 1), value=1) * where(phone, draws.log_uniform(2, 12, 1), 10.0)
    look = draw_look(draws, phone)
    # The direction counts for as much as it shades a slope.
    shading = bearing * torch.tanh(4 * direct / elevation.tan())[:, None]
    return Shoot(
        scene=Scene(
            light=(sun * _FAR)[:, None].expand(-1, photos, -1),
            camera=camera[:, None].expand(-1, photos, -1),
            intensity=((1 - sky) * (math.pi * _FAR**2) / sun[:, 2:])[:, None],
            ambient=sky[:, None],
        ),
        sensor=with_flaws(draws, look, photos, size),
        look=look,
        shadows=Shadows(
            depth=where(phone, draws.log_uniform(0.8, 2.2, *_ONE), 0),
            softness=draws.log_uniform(0.02, 0.2, *_ONE),
            occlusion=draws.log_uniform(0.7, 2.5, *_ONE),
        ),
        uneven=where(phone, draw_uneven(draws, size), 0),
        auto_exposure=AutoExposure(
            target=draws.log_normal(0.2, 0.4, 1),
            strength=where(phone, draws.uniform(0.2, 0.9, 1), 0),
            locked=torch.ones_like(phone)[:, None],
        ),
        shot_noise=draws.uniform(0, 8, 1, *_ONE),
        no_flash=torch.ones_like(phone),
        standard=~phone,
        unlit=unlit,
        sun=shading,
        sun_hint=draw_hint(draws, shading),
    )


def draw_hint(draws: Draws, sun: Float[Tensor, "batch 2"]) -> Float[Tensor, "batch 2"]:
    """The direction that the network is told. Its length is its confidence: shorter ones are more often wrong."""
    kind, sure = draws.uniform(0, 1, 1), draws.uniform(0.2, 1, 1)
    turn = draws.normal(0, 0.15 + 0.6 * (1 - sure), 1) + math.pi * (draws.uniform(0, 1, 1) < 0.5 * (1 - sure))
    x, y = sun.split(1, dim=1)
    guess = sure * torch.cat([x * turn.cos() - y * turn.sin(), x * turn.sin() + y * turn.cos()], dim=1)
    return torch.where(kind < _TOLD, sun, guess * (kind < _TOLD + _GUESSED))
