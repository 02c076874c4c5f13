"""The start of a fit under lamps: the lamp network's maps, and the rig that they are made under.

The network needs the rig, and fitting the rig needs maps, so the two take turns on a small copy of the photos.
"""

import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import Shots
from svbrdf.color import luminance
from svbrdf.material import Material, resize, unit
from svbrdf.models.lamps import solve_lambert
from svbrdf.prediction.lamps import LampMaps, predict_under_lamps
from svbrdf.prediction.least_squares import robust_least_squares
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.broad_fit import fit_rig
from svbrdf.refinement.comparing import sample_grid
from svbrdf.refinement.levelling import levelled, without_gentle_slopes
from svbrdf.refinement.rigs import LampRig
from svbrdf.render import irradiance, surface_points

_SIDE, _TURNS, _CELLS = 192, 2, 24
_WHITEST, _USUAL_METAL, _DARKEST_METAL = 0.9, 0.45, 0.2
"""Reflectances. Iron, the darkest of the common metals, has 0.56 when it is clean."""


@torch.no_grad()
def fit_lamps(predictor: Predictor, shots: Shots, *, grid: int, steps: int) -> LampRig:
    """Lamps whose directions are not known are held by hand, so they and the exposure may vary freely."""
    device, small = predictor.device, shots.within(_SIDE)
    rig = LampRig(shots, device)
    if not shots.positions_known:
        rig.log_exposure.add_(_log_gains(small).to(device)[:, None])
    levelled(_lambert_normals(small, rig), small.photos.mean(0), rig)  # For the lamps' distance.
    for _ in range(_TURNS):
        material = _maps_under(predictor, small, rig, most_groups=1).material()
        sparse, photos, points = sample_grid(
            replace(material, normal=without_gentle_slopes(material.normal)), small, grid
        )
        fit_rig(sparse.to(device), photos.to(device), points.to(device), rig, True, steps)
        rig.log_intensity.fill_(math.log(math.pi))
    # From here on the colour is free, and it would trade against these.
    rig.log_intensity.requires_grad_(False)
    rig.room.requires_grad_(False)
    return rig


@torch.no_grad()
def lamp_start(predictor: Predictor, shots: Shots, rig: LampRig) -> Material:
    """Sets the strength and the distance of the lamps of `rig` to go with it."""
    maps = _maps_under(predictor, shots, rig, most_groups=3)
    gain = _plausible_gain(maps)
    rig.log_intensity.sub_(math.log(gain))
    color = maps.base_color * gain
    color *= torch.where(maps.metalness > 0.5, _DARKEST_METAL / (luminance(color) + 1e-6), 1).clamp_min(1)
    return maps._replace(base_color=color).material()


def _maps_under(predictor: Predictor, shots: Shots, rig: LampRig, most_groups: int) -> LampMaps:
    """Levelled, which moves the lamps of `rig` to the distance that goes with that."""
    beams = rig.beams(surface_points(shots.size, predictor.device)).cpu()
    maps = predict_under_lamps(predictor, shots.photos, rig.scene(), beams, most_groups)
    if shots.translucent is not None and (share := resize(shots.translucent, shots.size)).any():
        # What light shines through is no metal, and scatters it within, which the network's surfaces do not.
        towards = F.normalize(rig.scene().light.cpu(), dim=1)
        flat = irradiance(rig.scene(), surface_points(shots.size, predictor.device)).cpu() * beams / math.pi
        matte = robust_least_squares(shots.photos * (towards[:, 2, None, None, None] / flat), towards)
        normal, color = unit(maps.normal.lerp(matte.normal, share)), maps.base_color.lerp(matte.diffuse, share)
        maps = LampMaps(normal, color, maps.roughness, maps.metalness * (1 - share))
    return maps._replace(normal=levelled(maps.normal, maps.base_color, rig))


def _lambert_normals(shots: Shots, rig: LampRig) -> Float[Tensor, "3 h w"]:
    """Under far lamps. On a smooth surface, the network would put part of a near lamp's fall-off down to gloss."""
    grey = (shots.photos / rig.exposures.cpu()[..., None, None]).mean(1, keepdim=True)[None]
    towards = F.normalize(shots.lights, dim=1)[None, ..., None, None]
    return unit(solve_lambert(grey / (grey.mean(1) + 1e-4), towards, torch.ones_like(towards[:, :, :1])))[0, 0]


def _log_gains(shots: Shots) -> Float[Tensor, " n"]:
    """Of each photo, if most of the surface is flat and matte."""
    grey = resize(shots.photos.mean(1), (_CELLS, _CELLS)).flatten(1)
    logs = (grey + 1e-4).log() - F.normalize(shots.lights, dim=1)[:, 2:].log()
    lit = grey.mean(0) >= grey.mean() / 2
    return (logs - logs.mean(0))[:, lit].median(1).values


def _plausible_gain(maps: LampMaps) -> float:
    """The colour is as bright as the photos show it, unless that is whiter than snow, or too dark for a metal."""
    stride = math.ceil(max(maps.normal.shape) / 256)
    color, metal = maps.base_color[:, ::stride, ::stride], maps.metalness[0, ::stride, ::stride] > 0.5
    gain = 1.0
    if metal.any():
        wanted = max(1, _USUAL_METAL / (luminance(color)[0, metal].median().item() + 1e-6))
        gain = wanted ** min(1, 2 * metal.float().mean().item())
    return min(gain, _WHITEST / ((color * ~metal).quantile(0.99).item() + 1e-6))
