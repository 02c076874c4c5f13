"""How far to trust a fit, and how much of it to keep, by how it predicts photos that it did not see.

Real highlights are not quite GGX, so a fit explains its own photos partly with errors in the maps.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import Shots, evenly
from svbrdf.material import Material
from svbrdf.metrics import exposed_like, shown
from svbrdf.progress import progress_bar
from svbrdf.refinement.broad_fit import BroadFit
from svbrdf.refinement.comparing import sample_grid
from svbrdf.refinement.fitting import refine_material
from svbrdf.refinement.map_change import from_channels, to_channels
from svbrdf.refinement.rigs import Rig
from svbrdf.render import irradiance, render, surface_points

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
FEWEST_PHOTOS, _ERROR_GRID = 3, 256
_FOLDS, _MOST_PHOTOS, _SIDE, _GRID, _STEPS = 3, 19, 128, 32, 24


@dataclass(frozen=True)
class Trial:
    """Errors are RMSE, as clipped sRGB, on photos that were left out in turn, each at its own best exposure."""

    best_share: float
    error: float
    """Each photo's is at the share that the other trial fits chose, so it had no say in that."""
    start_error: float
    flat_error: float
    """Of flat maps with the other photos' colour."""


def cross_validate(
    start_of: Callable[[Shots, Rig], Material], shots: Shots, broad: BroadFit, steps: int
) -> Trial | None:
    """Fit small copies of the shots a few times, each without some. None where none can be spared.

    The maps are made anew each time, and the rig stays that of `broad`. A photo that is left out is rendered at its
    given place, since the fit has seen it.
    """
    # A lamp's fit needs three photos, and a flash's two.
    if len(shots) < FEWEST_PHOTOS + shots.lamp:
        return None
    shots, used = replace(shots, crossed=None).within(_SIDE), evenly(len(shots), _MOST_PHOTOS)
    # Under lamps the fit stays near its start in any case.
    shares = (0.0, 1.0) if shots.lamp else SHARES
    folds, every = [], max(_FOLDS, min(6, len(used) - 1))
    for first in progress_bar(range(1, min(_FOLDS + 1, len(used))), "Checking the fit", leave=False, delay=1):
        others = [index for index in used if index not in used[first::every]]
        seen, unseen, rig = shots[others], shots[used[first::every]], broad.rig.only(others)
        start, device = start_of(seen, rig), rig.lights.device
        fit = refine_material(
            start, seen, steps=min(steps, _STEPS), grid=_GRID, device=device, rig=rig, gloss=broad.gloss
        )
        materials = [keep_share(fit.material, start, share) for share in shares]
        folds.append(
            torch.stack([relight_errors(maps, fit.rig, unseen) for maps in (*materials, _flat(seen, fit.rig))])
        )

    def best(some: list[Tensor]) -> int:
        """The median of each photo's best. One whose highlight no other photo saw would decide a mean alone."""
        if shots.lamp:
            return 1
        errors = torch.cat(some, dim=1)[:-1]
        votes = errors.argmin(0).where(errors[0].isfinite(), torch.nan)
        return int(votes.nanquantile(0.5).nan_to_num().round())

    fair = torch.cat([fold[best(folds[:index] + folds[index + 1 :])] for index, fold in enumerate(folds)])
    start_error, *_, flat_error = torch.cat(folds, dim=1).nanmean(1).tolist()
    return Trial(shares[best(folds)], fair.nanmean().item(), start_error, flat_error)


@torch.no_grad()
def relight_errors(material: Material, rig: Rig, shots: Shots) -> Float[Tensor, " n"]:
    """The RMSE of each photo, as clipped sRGB, against its render at the exposure that suits it best."""
    sparse, photos, points = sample_grid(material, shots, _ERROR_GRID)
    device = rig.lights.device
    axes = None if shots.axes is None else shots.axes.to(device)
    scene = rig.scene_at(shots.lights.to(device), shots.cameras.to(device), axes)
    photos = shown(photos.to(device))
    rendered = exposed_like(rig.toned(render(sparse.to(device), scene, points.to(device))), photos)
    return (rendered - photos).square().nanmean((1, 2, 3)).sqrt().cpu()


def _flat(seen: Shots, rig: Rig) -> Material:
    white = irradiance(rig.scene(), surface_points(seen.size, rig.lights.device)).cpu() / torch.pi
    color = seen.photos.nansum(0) / ((white * seen.photos.isfinite()).sum(0) + 1e-9)
    return replace(Material.uniform(seen.size), diffuse=color.clamp(0, 1))


def keep_share(fit: Material, start: Material, share: float) -> Material:
    """`share` of the way from `start` to `fit`, in the channels that the fit moves."""
    if share in (0, 1):
        return fit if share else start
    return from_channels(to_channels(start).lerp(to_channels(fit), share))
