"""From aligned photos to their material: the steps that `scan` and `refine` share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch

from svbrdf.capture.shots import Shots
from svbrdf.material import Material, fit_size
from svbrdf.memory import return_freed_memory
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.broad_fit import GRID, STEPS, fit_broad
from svbrdf.refinement.detail import with_detail
from svbrdf.refinement.fitting import Refinement, first_step, fit_tiles
from svbrdf.refinement.lamp_start import fit_lamps, lamp_start
from svbrdf.refinement.map_change import METAL
from svbrdf.refinement.polarisers import separated
from svbrdf.refinement.realigning import misalignments, move
from svbrdf.refinement.rigs import LampRig, Rig
from svbrdf.refinement.starts import network_start
from svbrdf.refinement.trials import Trial, cross_validate, keep_share

_MOST_PIXELS, _FEWEST_PIXELS = 2**24, 2**19
"""Of all photos together, and of each. Larger ones are fitted at that size, and add their detail afterwards."""
_PLAIN_SHARE = 0.364
"""Of those pixels, what lamps need where no metal borders on paint. Their detail is then as good from fewer."""
_LAMP_SAMPLES, _FLASH_SAMPLES = 20_000, 28_000
"""Pixels of all photos together that the first stage looks at."""
_ROUGH_SIDE = 640
"""At which flash photos take the first of their two steps, and are aligned."""
_LAMP_DETAIL = 0.2
"""The deviation of the slopes within a fitted pixel. Lamps measure them, so it is wide."""


@dataclass(frozen=True)
class Measurement:
    material: Material
    start: Material
    """At the size at which the photos were fitted, as the next two are."""
    shots: Shots
    fit: Refinement
    kept: float
    """The share of the fit's change to `start` that `material` has."""
    trial: Trial | None


def measure(
    shots: Shots,
    predictor: Predictor,
    *,
    intensity: Sequence[float] | None = None,
    steps: int = STEPS,
    keep: float | None = None,
) -> Measurement:
    """Start, fit, and keep as much of the fit as predicts photos that were left out of it, unless `keep` says.

    Photos that were taken by hand are aligned anew, in place.
    """

    def start_of(shots: Shots, rig: Rig | None) -> Material:
        if isinstance(rig, LampRig):
            return lamp_start(predictor.for_lamps, shots, rig)
        return network_start(predictor, shots, intensity)

    small = _within(shots, _MOST_PIXELS * (_PLAIN_SHARE if shots.lamp else 1))
    grid = min(GRID, round(math.sqrt((_LAMP_SAMPLES if shots.lamp else _FLASH_SAMPLES) / len(shots))))
    rig = fit_lamps(predictor.for_lamps, small, grid=grid, steps=steps) if shots.lamp else None
    start = start_of(small, rig)
    if shots.lamp and small is not shots and 1e-4 < (start.specular.amax(0) > METAL).float().mean() < 0.99:
        small = _within(shots, _MOST_PIXELS)
        start = start_of(small, rig)
    first_stage = partial(fit_broad, start, small, intensity=intensity, grid=grid, device=predictor.device, rig=rig)
    realigns = shots.axes is not None and len(shots) > 2
    broad, ahead = first_stage(steps=steps // 3 if realigns else steps), None
    if not shots.lamp:  # The lamp network starts so near that one step is enough.
        rough = small.within(_ROUGH_SIDE)
        first, ahead = first_step(start.resized(rough.size), rough, broad)
        if realigns:
            fields = misalignments(rough, first)
            for each in [shots] if small is shots else [small, shots]:
                move(each.photos, fields)
            broad = first_stage(steps=steps)
    fit = fit_tiles(start, small, broad, ahead=ahead)
    trial = cross_validate(start_of, small, broad, steps) if keep is None else None
    if keep is None:
        keep = 1.0 if trial is None else trial.best_share
    material = keep_share(fit.material, start, keep)
    if small.crossed is not None:
        material = separated(material, small, fit.rig)
    return_freed_memory()
    if small is not shots:
        copies, photos = (each.photos if each.crossed is None else each.crossed for each in (small, shots))
        material = with_detail(material, copies, photos, fit, _LAMP_DETAIL if shots.lamp else fit.sigmas.tilt)
    return Measurement(material, start, small, fit, keep, trial)


def _within(shots: Shots, pixels: float) -> Shots:
    """Themselves, or copies with about so many pixels in all."""
    scale = math.sqrt(min(max(pixels / len(shots), _FEWEST_PIXELS), _MOST_PIXELS / 8) / math.prod(shots.size))
    return shots if scale >= 1 else shots.resized(fit_size(shots.size, round(max(shots.size) * scale)), torch.float16)
