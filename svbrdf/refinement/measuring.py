"""From aligned photos to their material: the steps that `scan` and `refine` share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from svbrdf.capture.shots import Shots
from svbrdf.material import Material, fit_size
from svbrdf.memory import return_freed_memory
from svbrdf.prediction.enlarging import enlarged_under_lamps
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.fitting import GRID, STEPS, Refinement, refine_material
from svbrdf.refinement.lamp_start import lamp_start
from svbrdf.refinement.polarisers import separated
from svbrdf.refinement.realigning import realign
from svbrdf.refinement.starts import network_start
from svbrdf.refinement.trials import Trial, cross_validate, keep_share

_MOST_PIXELS, _FEWEST_PIXELS = 2**24, 2**19
"""Of all lamp photos together, and of each. Larger ones are fitted at that size, and add their detail afterwards."""
_MOST_SAMPLES = 20_000
"""Pixels of all lamp photos together that the first stage looks at."""


@dataclass(frozen=True)
class Measurement:
    material: Material
    start: Material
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

    def fit_to(shots: Shots, steps: int, grid: int, realigned: bool = False) -> tuple[Material, Refinement]:
        device, rig = predictor.device, None
        if shots.lamp:
            grid = min(grid, round(math.sqrt(_MOST_SAMPLES / len(shots))))
            start, rig = lamp_start(predictor.for_lamps, shots, grid=grid, steps=steps)
        else:
            start = network_start(predictor, shots, intensity)
        if realigned:
            realign(shots, start, device)
        return start, refine_material(start, shots, intensity=intensity, steps=steps, device=device, grid=grid, rig=rig)

    size = shots.size
    if shots.lamp:
        pixels = min(max(_MOST_PIXELS / len(shots), _FEWEST_PIXELS), _MOST_PIXELS / 8)
        size = fit_size(size, round(max(size) * min(1, math.sqrt(pixels / math.prod(size)))))
    small = shots if size == shots.size else shots.resized(size, torch.float16)
    start, fit = fit_to(small, steps, GRID, realigned=shots.axes is not None and len(shots) > 2)
    # The trial starts from the lights as they were given, since those of the fit have seen every photo.
    trial = cross_validate(fit_to, small, steps) if keep is None else None
    if keep is None:
        keep = 1.0 if trial is None else trial.best_share
    material = keep_share(fit.material, start, keep)
    if small.crossed is not None:
        material = separated(material, small, fit.rig)
    if small is not shots:
        return_freed_memory()
        copies, photos = (each.photos if each.crossed is None else each.crossed for each in (small, shots))
        material = enlarged_under_lamps(material, copies, photos, fit.lights, fit.rig.exposures.mean(1).cpu())
    return Measurement(material, start, fit, keep, trial)
