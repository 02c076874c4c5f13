"""The loss on real photos. It forgives what `evaluation/matching.py` does, for a whole batch and with a gradient."""

import math
from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.config import LossConfig
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.metrics import matching_gain, matching_shift, shown
from svbrdf.render import Scene, render
from svbrdf.training.real.feed import RealBatch

_SHIFT_STEPS, _SEARCH_SIDE = (1 / 3, 1 / 6, 1 / 12), 16
_DETAIL_BLURS = 0.8, 6
_FAINTEST_DETAIL = 0.002
_EXPOSURES = 0.3, 6.0
"""What a phone's photo may show of a white surface, where 1 is white."""


@dataclass(frozen=True)
class Matched:
    renders_srgb: Float[Tensor, "batch m 3 h w"]
    scene: Scene
    """With the shift and the intensities that were found."""
    log_exposure: Float[Tensor, " batch"]
    """Of the first photo. Darker maps need a greater one, and its gradient says so."""
    log_relief: Float[Tensor, " batch"]
    """Of the slopes' deviation. The renders have no gradient towards it."""


def real_losses(config: LossConfig, matched: Matched, batch: RealBatch) -> dict[str, Tensor]:
    """Each term before weighting, and their weighted sum as "total"."""
    renders, photos = matched.renders_srgb, photos_without_gaps(matched, batch)
    ours, theirs = _moving_detail(renders), _moving_detail(photos)
    our_rms, their_rms = (_rms(detail, (1, 2, 3)) + _FAINTEST_DETAIL for detail in (ours, theirs))
    # The relief alone answers for the amount of detail, or gloss would learn to stand in for it.
    log_strength = (our_rms / their_rms).log().detach() + matched.log_relief - matched.log_relief.detach()
    low, high = map(math.log, _EXPOSURES)
    terms = {
        "real_photos": _rms(renders - photos, (2, 3, 4)).mean(),
        # The detail's pattern and its amount are scored apart. One error on both would be least for flat maps.
        "real_detail": 1 - ((ours * theirs).mean((1, 2, 3)) / (our_rms * their_rms)).mean(),
        "real_strength": log_strength.square().mean(),
        # A free exposure leaves the albedos' scale open, so this keeps them from drifting far.
        "real_exposure": (matched.log_exposure - matched.log_exposure.clamp(low, high)).square().mean(),
    }
    return terms | {"total": torch.stack([getattr(config, name) * value for name, value in terms.items()]).sum()}


def photos_without_gaps(matched: Matched, batch: RealBatch) -> Float[Tensor, "batch m 3 h w"]:
    """As sRGB. Where a photo does not show the surface its render stands in, so that there is no error."""
    return torch.where(batch.covered, batch.targets_srgb, matched.renders_srgb.detach())


def match(material: Material, batch: RealBatch) -> Matched:
    """Render every target, at its own best exposure and with the one shift of a sample's lights that fits best."""
    photos = batch.targets_srgb.masked_fill(~batch.covered, torch.nan)
    sparse = material.map(_sparse), _sparse(batch.points), _sparse(photos)
    shift = matching_shift(*sparse, batch.lights, batch.cameras, _SHIFT_STEPS, reluctance=0.02)[:, None]
    lights, cameras = batch.lights + shift, batch.cameras + shift
    # Under this intensity a white surface that faces the light is white.
    white = math.pi * lights.square().sum(-1, keepdim=True)
    held, relief = _with_relief_held(material)
    radiance = render(held[:, None], Scene(light=lights, camera=cameras, intensity=white), batch.points[:, None])
    with torch.no_grad():
        # Bounded, since a crop may miss a photo altogether, and maps may be black.
        gain = matching_gain(*(_sparse(images, 4 * _SEARCH_SIDE) for images in (radiance, photos))).clamp(1e-3, 1e3)
    level = (radiance[:, 0].mean((1, 2, 3)) + 1e-6).log()
    scene = Scene(light=lights, camera=cameras, intensity=white * gain[..., 0, 0])
    return Matched(shown(radiance * gain), scene, gain[:, 0].flatten().log() + level.detach() - level, relief.log())


def _with_relief_held(material: Material) -> tuple[Material, Float[Tensor, " batch"]]:
    """The same maps, whose gradient can change the relief's shape but not its amount; and that amount.

    Where one photo leaves the slopes in doubt, flatter ones have less error in the others, and would be learnt.
    """
    tilt = tilt_from_normal(material.normal)
    mean = tilt.mean((2, 3), keepdim=True)
    amount = _rms(tilt - mean, (1, 2, 3))[:, None, None, None]
    normal = normal_from_tilt(mean + (tilt - mean) * (amount.detach() / amount))
    return replace(material, normal=normal), amount.flatten()


def _sparse(images: Tensor, side: int = _SEARCH_SIDE) -> Tensor:
    """Single pixels, since averaging would blunt the highlights."""
    stride = max(1, images.shape[-1] // side)
    return images[..., stride // 2 :: stride, stride // 2 :: stride].contiguous()


def _moving_detail(images_srgb: Float[Tensor, "batch m 3 h w"]) -> Float[Tensor, "batch m h w"]:
    """The fine detail of each image, less what all share: the part that follows the light."""
    logs = (images_srgb.mean(2) + 0.05).log()
    logs = logs - logs.mean(1, keepdim=True)
    index = torch.arange(logs.shape[-1], device=logs.device)
    fine, broad = (torch.softmax(-((index[:, None] - index) ** 2) / (2 * sigma**2), dim=1) for sigma in _DETAIL_BLURS)
    # Without the tails' denormal numbers, which are many times slower on a CPU.
    fine, broad = (weights * (weights > 1e-6) for weights in (fine, broad))
    return fine @ logs @ fine.T - broad @ logs @ broad.T


def _rms(values: Tensor, dimensions: tuple[int, ...]) -> Tensor:
    return (values.square().mean(dimensions) + 1e-8).sqrt()
