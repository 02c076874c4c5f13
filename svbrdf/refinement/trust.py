"""How far to trust a fit, and how much of it to keep, by how it predicts photos that it did not see.

Real highlights are not quite GGX, so a fit explains its own photos partly with errors in the maps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from svbrdf.capture.shots import Shots
from svbrdf.color import linear_to_srgb
from svbrdf.material import Material, fit_size
from svbrdf.material.maps import row_bands
from svbrdf.metrics import exposed_like
from svbrdf.progress import progress_bar
from svbrdf.refinement.fitting import STEPS, refine_material
from svbrdf.refinement.map_change import from_channels, to_channels
from svbrdf.render import render

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
FEWEST_PHOTOS = 3
_FOLDS, _SIDE, _GRID, _STEPS = 3, 128, 32, 30


@dataclass(frozen=True)
class Trial:
    """RMSE, as clipped sRGB, on photos that were left out in turn, each at its own best exposure."""

    errors: tuple[float, ...]
    """For each of `SHARES`."""
    photos: int
    """How many were left out."""

    @property
    def best_share(self) -> float:
        return SHARES[self.errors.index(min(self.errors))]


def cross_validate(
    start_from: Callable[[Shots], Material],
    shots: Shots,
    *,
    intensity: Sequence[float] | None = None,
    steps: int = STEPS,
    device: torch.device | str = "cpu",
    measured: bool = True,
) -> Trial | None:
    """Fit small copies of the shots a few times, each without some. None where none can be spared."""
    # A lamp's fit needs three photos, and a flash's two.
    if len(shots) < FEWEST_PHOTOS + shots.lamp:
        return None
    size = shots.photos.shape[-2:]
    shots = shots.resized(fit_size(size, min(_SIDE, max(size))))
    errors, every = [], max(_FOLDS, min(6, len(shots) - 1))
    for first in progress_bar(range(1, min(_FOLDS + 1, len(shots))), "Checking the fit", leave=False, delay=1):
        left_out = list(range(first, len(shots), every))
        seen, unseen = shots[[index for index in range(len(shots)) if index not in left_out]], shots[left_out]
        start = start_from(seen)
        fit = refine_material(
            start, seen, intensity=intensity, steps=min(steps, _STEPS), device=device, measured=measured, grid=_GRID
        )
        camera = fit.camera
        assert camera is not None
        axes = None if unseen.axes is None else unseen.axes.to(device)
        scene = camera.scene_at(unseen.lights.to(device), unseen.cameras.to(device), axes)
        photos = linear_to_srgb(unseen.photos.clamp(0, 1)).to(device)
        covered, by_share = photos.isfinite(), []
        for share in SHARES:
            material = keep_share(fit.material.map(torch.clone), start, share).to(device)
            rendered = exposed_like(camera.toned(render(material, scene)) * covered, photos.nan_to_num())
            by_share.append((rendered - photos).square().nanmean((1, 2, 3)).sqrt().cpu())
        errors.append(torch.stack(by_share))
    table = torch.cat(errors, dim=1)
    return Trial(tuple(table.nanmean(1).tolist()), table.shape[1])


def trusted_share(
    start: Material,
    shots: Shots,
    *,
    intensity: Sequence[float] | None = None,
    steps: int = STEPS,
    device: torch.device | str = "cpu",
) -> float:
    """The share of a fit's change to `start` that relights best. With too few shots to spare one, all of it."""

    def start_from(seen: Shots) -> Material:
        return start.resized((seen.photos.shape[-2], seen.photos.shape[-1]))

    trial = cross_validate(start_from, shots, intensity=intensity, steps=steps, device=device)
    return 1.0 if trial is None else trial.best_share


def keep_share(fit: Material, start: Material, share: float) -> Material:
    """Take `fit` back, in place, to `share` of its way from `start`, in the channels that the fit moves."""
    if share in (0, 1):
        return fit if share else start
    for rows in row_bands(start.size):
        band = from_channels(to_channels(start[..., rows, :]).lerp(to_channels(fit[..., rows, :]), share))
        for target, part in zip(fit.maps, band.maps, strict=True):
            target[..., rows, :] = part
    return fit
