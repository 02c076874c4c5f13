"""From aligned photos to their material: the steps that `scan` and `refine` share."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from svbrdf.capture.shots import Shots
from svbrdf.material import Material, fit_size
from svbrdf.prediction.enlarging import enlarged_under_lamps
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.fitting import GRID, STEPS, Refinement, refine_material
from svbrdf.refinement.lamp_start import lamp_start
from svbrdf.refinement.realigning import realign
from svbrdf.refinement.starts import network_start
from svbrdf.refinement.trust import Trial, cross_validate, keep_share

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
    measured: bool = True,
    hand_held: bool = False,
) -> Measurement:
    """Start, fit, and keep as much of the fit as predicts photos that were left out of it, unless `keep` says.

    Positions that were not `measured` are a first guess. Photos that were `hand_held` are aligned anew, in place.
    """
    fit_to = functools.partial(_start_and_fit, predictor=predictor, intensity=intensity, measured=measured)
    size = shots.size
    if shots.lamp:
        pixels = min(max(_MOST_PIXELS / len(shots), _FEWEST_PIXELS), _MOST_PIXELS / 8)
        size = fit_size(size, round(max(size) * min(1, math.sqrt(pixels / math.prod(size)))))
    small = shots if size == shots.size else shots.resized(size, torch.float16)
    start, fit = fit_to(small, steps, GRID, hand_held=hand_held)
    # The trial starts from the lights as they were given, since those of the fit have seen every photo.
    trial = cross_validate(fit_to, small, steps) if keep is None else None
    if keep is None:
        keep = 1.0 if trial is None else trial.best_share
    material = keep_share(fit.material, start, keep)
    if small is not shots:
        material = enlarged_under_lamps(material, small.photos, shots.photos, fit.lights, fit.exposures.mean(1))
    return Measurement(material, start, fit, keep, trial)


def _start_and_fit(
    shots: Shots,
    steps: int,
    grid: int,
    *,
    predictor: Predictor,
    intensity: Sequence[float] | None,
    measured: bool,
    hand_held: bool = False,
) -> tuple[Material, Refinement]:
    device, rig = predictor.device, None
    if shots.lamp:
        grid = min(grid, round(math.sqrt(_MOST_SAMPLES / len(shots))))
        start, rig = lamp_start(predictor.for_lamps, shots, measured=measured, grid=grid, steps=steps)
    else:
        start = network_start(predictor, shots, intensity)
    if hand_held and len(shots) > 2:
        realign(shots, start, device)
    return start, refine_material(
        start, shots, intensity=intensity, steps=steps, device=device, measured=measured, grid=grid, rig=rig
    )
