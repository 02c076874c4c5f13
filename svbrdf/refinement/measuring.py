"""From aligned photos to their material: the steps that `scan` and `refine` share."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from svbrdf.capture.shots import Shots
from svbrdf.material import Material
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.fitting import STEPS, Refinement, refine_material
from svbrdf.refinement.realigning import realign
from svbrdf.refinement.starts import flat_start, network_start
from svbrdf.refinement.trust import Trial, cross_validate, keep_share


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
    start_from = flat_start if shots.lamp else functools.partial(network_start, predictor, intensity=intensity)
    start, device = start_from(shots), predictor.device
    if hand_held and len(shots) > 2:
        realign(shots, start, device)
    fit = refine_material(start, shots, intensity=intensity, steps=steps, device=device, measured=measured)
    if not measured:
        moved = fit.lights - shots.lights
        shots = replace(shots, lights=fit.lights, cameras=shots.cameras if shots.lamp else shots.cameras + moved)
    trial = None
    if keep is None:
        trial = cross_validate(start_from, shots, intensity=intensity, steps=steps, device=device)
        # A flat start is no estimate to fall back on.
        keep = 1.0 if trial is None or shots.lamp else trial.best_share
    return Measurement(keep_share(fit.material, start, keep), start, fit, keep, trial)
