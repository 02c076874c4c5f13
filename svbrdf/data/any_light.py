"""The `any-light` scene: the `phone` and `daylight` scenes in one batch, for a network that serves both."""

import dataclasses
from typing import Any

import torch
from jaxtyping import Bool
from torch import Tensor

from svbrdf.config.scenes import AnyLightScene
from svbrdf.data.daylight import daylight_shoot
from svbrdf.data.draws import Draws
from svbrdf.data.phone import phone_shoot
from svbrdf.data.shoot import Shoot, where


def any_light_shoot(draws: Draws, config: AnyLightScene, photos: int, size: int) -> Shoot:
    """`scene.no_flash` is the share of the samples in daylight."""
    in_daylight = draws.chance(config.no_flash)
    flash = phone_shoot(draws, dataclasses.replace(config, no_flash=0), photos, size)
    day = daylight_shoot(draws, config, photos, size)
    assert day.shadows is not None and flash.second_lobe is not None
    shadows, lobe = day.shadows, flash.second_lobe
    flash = dataclasses.replace(flash, shadows=dataclasses.replace(shadows, depth=0 * shadows.depth))
    lobe = dataclasses.replace(lobe, share=0 * lobe.share)
    # Outdoors, few surfaces are varnished: like standard photos, these get a coat less often.
    day = dataclasses.replace(day, extent=draws.constant(1, 1, 1)[None], second_lobe=lobe, standard=in_daylight)
    return _either(in_daylight, day, flash)


def _either(mask: Bool[Tensor, " batch"], chosen: Any, other: Any) -> Any:
    """Field by field. What only one of the two has is 0 in the other, which is without effect."""
    given = other if chosen is None else chosen
    if dataclasses.is_dataclass(given):
        parts = {name: _either(mask, getattr(chosen, name, None), getattr(other, name, None)) for name in vars(given)}
        return type(given)(**parts)  # type: ignore[misc]
    if not isinstance(given, Tensor):
        return given
    return where(mask, *(torch.zeros_like(given) if each is None else each for each in (chosen, other)))
