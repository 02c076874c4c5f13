"""Where a moved lamp stood, from aligned photos by a fixed camera.

On a matte surface, a photo over the mean of all is about 1 + l · t, where t is the pixel's tilt, and l is the lamp's
direction divided by its z. So the photos' first two principal components are the tilts, up to a 2 × 2 matrix. Tilts of
a height field have no curl, which leaves a scale and a sign (Yuille and Snow 1997).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.read.shading import BLACK, Photos, main_patterns, regress, shading_of
from svbrdf.capture.shots import FAR, NEAREST
from svbrdf.material.resampling import blur, resize
from svbrdf.render import surface_points

USUAL_ELEVATION = 45.0
"""In degrees. Photos alone cannot tell a low lamp from steep relief."""
CLEAR_FALL_OFF = 0.08
"""In the log of the light, for each surface unit: that of a lamp 25 units away."""

_CONVINCING = 0.45


@dataclass(frozen=True)
class Directions:
    towards: Float[Tensor, "n 3"]
    """Unit vectors."""
    sure: bool = True
    """False where little tells these from their opposites, which turn bumps into dents."""


def estimate_directions(
    photos: Photos, azimuths: Sequence[float | None], elevation: float = USUAL_ELEVATION
) -> Directions:
    """`azimuths` holds, for each photo, the degrees that the user gave or None."""
    known = torch.tensor([azimuth is not None for azimuth in azimuths])
    angles = torch.tensor([math.radians(azimuth or 0) for azimuth in azimuths])
    given = torch.stack([angles.cos(), angles.sin()], dim=1) * known[:, None]
    spread = known.sum() >= 3 and torch.linalg.svdvals(given[known] - given[known].mean(0))[1] > 0.5
    if known.all() and not spread:
        return Directions(_raised(given, given, elevation))
    if spread:
        # Names are rough. The photos correct them, unless the surface is too flat to agree with them at all.
        shading, mean = shading_of(photos, known), given[known].mean(0)
        loadings, components = main_patterns(shading[known])
        sideways = regress(shading, components) @ torch.linalg.pinv(loadings) @ (given[known] - mean) + mean
        if (sideways - given)[known].norm(dim=1).max() > 0.6:
            sideways[known] = given[known]
        return Directions(_raised(sideways, sideways[known], elevation))

    loadings, components = main_patterns(shading_of(photos))
    sideways = _without_curl(loadings, components)
    gradients, tilt = fall_off(photos), torch.tensordot(torch.linalg.pinv(sideways) @ loadings, components, dims=1)
    if _fall_off_knows_better(gradients, sideways, tilt):
        sideways = gradients if (gradients * given).sum() >= 0 else -gradients
        return Directions(_raised(sideways, sideways, elevation))
    if known.any():
        evidence = 10 * (F.normalize(sideways, dim=1) * given).sum().item()
    else:
        evidence = _evidence_for(sideways, tilt, gradients, photos)
    return Directions(
        _raised(sideways if evidence >= 0 else -sideways, sideways, elevation), abs(evidence) > _CONVINCING
    )


def _fall_off_knows_better(gradients: Float[Tensor, "n 2"], sideways: Float[Tensor, "n 2"], tilt: Tensor) -> bool:
    """A flat print has no shading to tell the sides, and ridges tell only one axis. Near lamps still show theirs."""
    widest, narrowest = torch.linalg.svdvals(gradients)
    all_around = gradients.norm(dim=1).median() > CLEAR_FALL_OFF and narrowest > 0.6 * widest
    strong, weak = torch.linalg.svdvals(tilt.flatten(1))
    poor_relief = weak < 0.4 * strong or curl_after(torch.eye(2)[None], tilt) > 0.85
    disagree = F.cosine_similarity(gradients.flatten(), sideways.flatten(), dim=0).abs() < 0.9
    return bool(all_around and poor_relief and disagree)


def light_moves(photos: Photos) -> bool:
    """Whether the photos differ by more than their exposure and noise."""
    return bool(shading_of(photos).std() > 0.006 or fall_off(photos).square().mean().sqrt() > 0.015)


def _evidence_for(
    sideways: Float[Tensor, "n 2"], tilt: Float[Tensor, "2 h w"], gradients: Float[Tensor, "n 2"], photos: Photos
) -> float:
    """Above 0 for these lamps, and below 0 for their opposites.

    A lamp lights its own side of the surface more. Less surely, hollows are dark under every lamp.
    """
    own_side = (sideways * gradients).sum() / (sideways.norm() * (gradients.norm() + 0.1 * len(photos) ** 0.5))
    hollows = torch.gradient(tilt[1], dim=0)[0] - torch.gradient(tilt[0], dim=1)[0]
    colour = photos.mean((0, 1)).add(BLACK).log()
    hollows, colour = (image.flatten() for image in _detail(torch.stack([hollows, colour])))
    return (own_side - 0.5 * F.cosine_similarity(hollows, colour, dim=0)).item()


def lamp_distance(photos: Photos, towards: Float[Tensor, "n 3"]) -> float:
    """In surface units. From a distance D, the log of the light grows by 3 cos(elevation) / D a unit towards it."""
    sideways = towards[:, :2] - towards[:, :2].mean(0)
    nearness = (fall_off(photos) * sideways).sum() / (3 * sideways.square().sum() + 1e-6)
    return 1 / min(max(nearness.item(), 1 / FAR), 1 / NEAREST)


def fall_off(photos: Photos) -> Float[Tensor, "n 2"]:
    """The gradient over the surface of each photo's log, less that of the mean log."""
    logs = resize(photos.mean(1), (12, 12)).add(BLACK).log()
    logs = logs - logs.quantile(0.5, dim=0)
    x, y, _ = resize(surface_points(photos.shape[-2:]), (12, 12))
    # Medians of differences between cells half the surface apart, since a cast shadow would sway a mean.
    across = (logs[..., 6:] - logs[..., :6]) / (x[:, 6:] - x[:, :6])
    up = (logs[:, 6:] - logs[:, :6]) / (y[6:] - y[:6])
    gradients = torch.stack([across, up.mT], dim=1).flatten(2).quantile(0.5, dim=2).nan_to_num(0, 0, 0)
    return gradients - gradients.mean(0)


def _detail(images: Float[Tensor, "n h w"]) -> Float[Tensor, "n h w"]:
    return blur(images, 1) - blur(images, 8)


def _without_curl(loadings: Float[Tensor, "n 2"], components: Float[Tensor, "2 h w"]) -> Float[Tensor, "n 2"]:
    """The lamps, up to their sign, for which the tilts have the least curl.

    Stripes have no curl however they are stretched, so lamps that stand evenly around the surface are preferred.
    """
    # Rows of the matrix from the components to the tilts: every turn and mirroring, of a few stretches.
    turn, along, stretch, mirror = torch.cartesian_prod(
        torch.arange(0, 180, 2.0).deg2rad(),
        torch.arange(0, 180, 15.0).deg2rad(),
        torch.linspace(0, 0.6, 9),
        torch.tensor([1.0, -1.0]),
    ).T
    a, b = stretch * (2 * along).cos(), stretch * (2 * along).sin()
    matrices = torch.stack([1 + a, b, b, 1 - a], dim=1).view(-1, 2, 2) @ turning(turn, mirror)
    best = matrices[(curl_after(matrices, components) * (1 + 2 * stretch.square())).argmin()]
    sideways = loadings @ torch.linalg.inv(best)
    return sideways / sideways.square().sum(1).mean().sqrt()


def turning(angle: Float[Tensor, " m"], mirror: Float[Tensor, " m"]) -> Float[Tensor, "m 2 2"]:
    """Matrices that flip y where `mirror` is -1, and then turn anticlockwise."""
    return torch.stack([angle.cos(), -angle.sin() * mirror, angle.sin(), angle.cos() * mirror], dim=1).view(-1, 2, 2)


def curl_after(matrices: Float[Tensor, "m 2 2"], tilt: Float[Tensor, "2 h w"]) -> Float[Tensor, " m"]:
    """The mean square curl of the tilts times each matrix: 0 for a height field, and about 1 for noise."""
    smooth = blur(tilt, 1)
    up, right = smooth[:, :-2, 1:-1] - smooth[:, 2:, 1:-1], smooth[:, 1:-1, 2:] - smooth[:, 1:-1, :-2]
    terms = torch.cat([up, -right]).flatten(1)
    terms = terms / (terms.square().sum(0) + terms.square().sum(0).mean() + 1e-12).sqrt()
    gram, flat = terms @ terms.T, matrices.flatten(1)
    return (flat @ gram * flat).sum(1) / (flat.square() @ gram.diagonal() + 1e-12)


def _raised(sideways: Float[Tensor, "n 2"], usual: Float[Tensor, "m 2"], elevation: float) -> Float[Tensor, "n 3"]:
    """Unit directions, with the median of the `usual` lamps at `elevation`. Those by the camera do not count."""
    slants = usual.norm(dim=1)
    slant = slants[slants >= slants.quantile(0.8) / 2].median()
    scale = slant.clamp_min(1e-6) * math.tan(math.radians(elevation))
    return F.normalize(F.pad(sideways / scale, (0, 1), value=1), dim=1)
