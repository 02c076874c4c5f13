"""From aligned photos to their material: the steps that `scan` and `refine` share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch

from svbrdf.capture.shots import Shots
from svbrdf.material import Material, fit_size
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.broad_fit import GRID, STEPS, BroadFit, fit_broad
from svbrdf.refinement.detail import with_detail
from svbrdf.refinement.fitting import Refinement, fit_tiles
from svbrdf.refinement.lamp_start import lamp_start
from svbrdf.refinement.polarisers import separated
from svbrdf.refinement.realigning import misalignments, move
from svbrdf.refinement.starts import network_start
from svbrdf.refinement.trials import Trial, cross_validate, keep_share, trial_shots
from svbrdf.threads import meanwhile

_MOST_PIXELS, _FEWEST_PIXELS = 6_100_000, 2**18
"""Of all photos together, and of each. Larger ones are fitted at that size, and add their detail afterwards."""
_FLASH_REDUCTION = 4
_MOST_SAMPLES = 20_000
"""Pixels of all lamp photos together that the first stage looks at."""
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

    def first_stage(shots: Shots, steps: int, grid: int) -> tuple[Material, BroadFit]:
        rig = None
        if shots.lamp:
            grid = min(grid, round(math.sqrt(_MOST_SAMPLES / len(shots))))
            start, rig = lamp_start(predictor, shots, grid=grid, steps=steps)
        else:
            start = network_start(predictor, shots, intensity)
        return start, fit_broad(start, shots, intensity=intensity, steps=steps, grid=grid, device=device, rig=rig)

    def fit_to(shots: Shots, steps: int, grid: int) -> tuple[Material, Refinement]:
        start, broad = first_stage(shots, steps, grid)
        return start, fit_tiles(start, shots, broad)

    predictor, device, size = predictor.for_lamps if shots.lamp else predictor, predictor.device, _fitted_size(shots)
    small = shots if size == shots.size else shots.resized(size, torch.float16)
    # The trial starts from the lights as they were given, since those of the fit have seen every photo.
    tried = meanwhile(partial(cross_validate, fit_to, trial_shots(small), steps), device) if keep is None else None
    start, broad = first_stage(small, steps, GRID)
    if shots.axes is not None and len(shots) > 2:
        fields = misalignments(small, start, broad)
        for each in {id(each): each for each in (small, shots)}.values():
            move(each.photos, fields)
    fit, trial = fit_tiles(start, small, broad), tried() if tried else None
    if keep is None:
        keep = 1.0 if trial is None else trial.best_share
    material = keep_share(fit.material, start, keep)
    if small.crossed is not None:
        material = separated(material, small, fit.rig)
    if small is not shots:
        copies, photos = (each.photos if each.crossed is None else each.crossed for each in (small, shots))
        material = with_detail(material, copies, photos, fit, _LAMP_DETAIL if shots.lamp else fit.sigmas.tilt)
    return Measurement(material, start, small, fit, keep, trial)


def _fitted_size(shots: Shots) -> tuple[int, int]:
    whole, pixels = math.prod(shots.size), _MOST_PIXELS / max(len(shots), 4)
    if not shots.lamp:
        pixels = min(pixels, whole / _FLASH_REDUCTION**2)
    return fit_size(shots.size, round(max(shots.size) * min(1, math.sqrt(max(pixels, _FEWEST_PIXELS) / whole))))
