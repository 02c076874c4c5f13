"""How much of a fit to keep: as much as helps on photos that the fit did not see.

Real highlights are not quite GGX, so a fit explains its own photos partly with errors in the maps.
"""

from collections.abc import Sequence

import torch

from svbrdf.capture.shots import Shots
from svbrdf.material import Material, fit_size
from svbrdf.refinement.camera_fit import bands, held_out_error
from svbrdf.refinement.fitting import STEPS, refine_material
from svbrdf.refinement.map_change import from_channels, to_channels

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
FEWEST_PHOTOS = 3
_FOLDS, _SIDE, _STEPS = 3, 40, 30


def trusted_share(
    start: Material,
    shots: Shots,
    *,
    intensity: Sequence[float] | None = None,
    steps: int = STEPS,
    device: torch.device | str = "cpu",
) -> float:
    """The share of a fit's change to `start` that relights best, by cross-validation on small copies of the shots.

    The first shot is in every fit. With too few shots to spare one, the whole change is trusted.
    """
    if len(shots) < FEWEST_PHOTOS:
        return 1.0
    size = fit_size(start.size, min(_SIDE, max(start.size)))
    start, shots = start.resized(size), shots.resized(size)
    errors = torch.zeros(len(SHARES))
    for first in range(1, min(_FOLDS + 1, len(shots))):
        held = list(range(first, len(shots), _FOLDS))
        seen = shots[[index for index in range(len(shots)) if index not in held]]
        fit = refine_material(start, seen, intensity=intensity, steps=min(steps, _STEPS), device=device).material
        candidates = (keep_share(fit.map(torch.clone), start, share) for share in SHARES)
        errors += torch.tensor([held_out_error(candidate, seen, shots[held]) for candidate in candidates])
    return SHARES[int(errors.argmin())]


def keep_share(fit: Material, start: Material, share: float) -> Material:
    """Take `fit` back, in place, to `share` of its way from `start`, in the channels that the fit moves."""
    if share in (0, 1):
        return fit if share else start
    for rows in bands(start.size):
        band = from_channels(to_channels(start[..., rows, :]).lerp(to_channels(fit[..., rows, :]), share))
        for target, part in zip(fit.maps, band.maps, strict=True):
            target[..., rows, :] = part
    return fit
