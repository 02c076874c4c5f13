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

from svbrdf.capture.shots import CLIPPED, FAR
from svbrdf.material.resampling import blur
from svbrdf.render import surface_points

USUAL_ELEVATION = 45.0
"""In degrees. Photos alone cannot tell a low lamp from steep relief."""
NEAREST = 2.5
"""In surface units."""
CLEAR_FALL_OFF = 0.08
"""In the log of the light, for each surface unit: that of a lamp 25 units away."""

_DARK = 0.003
_CONVINCING = 0.45

Photos = Float[Tensor, "n 3 h w"]


@dataclass(frozen=True)
class Directions:
    towards: Float[Tensor, "n 3"]
    """Unit vectors."""
    sure: bool = True
    """False where little tells these from their opposites, which turn bumps into dents."""


def find_lamp_off(photos: Photos) -> int | None:
    """The photo that shows only the room's light: the darkest nearly everywhere, and black or without side light."""
    levels = photos.mean((1, 2, 3))
    darkest = int(levels.argmin())
    share = (levels[darkest] / levels.quantile(0.5).clamp_min(1e-9)).item()
    if share > 0.6 or not is_darkest(photos, darkest):
        return None
    # A lamp that is merely weak still shades the surface as much as the others do.
    loadings = _components(shading_of(photos))[0].norm(dim=1)
    return darkest if share < 0.08 or loadings[darkest] < 0.5 * loadings.median() else None


def is_darkest(photos: Photos, index: int) -> bool:
    """Whether that photo is lighter than the others almost nowhere."""
    grey = photos.mean(1)
    return bool((grey[index] > 1.1 * grey + _DARK).float().mean() < 0.03)


def subtract_room_light(photos: Photos, off: int) -> None:
    """In place. A clipped value stays as it is: dimmed, it would pass for a measurement."""
    for index, photo in enumerate(photos):
        if index != off:
            photo.copy_(torch.where(photo >= CLIPPED, photo, (photo - photos[off]).clamp_min(0)))


def estimate_directions(photos: Photos, azimuths: Sequence[float | None]) -> Directions:
    """`azimuths` holds, for each photo, the degrees that the user gave or None."""
    known = torch.tensor([azimuth is not None for azimuth in azimuths])
    angles = torch.tensor([math.radians(azimuth or 0) for azimuth in azimuths])
    given = torch.stack([angles.cos(), angles.sin()], dim=1) * known[:, None]
    spread = known.sum() >= 3 and torch.linalg.svdvals(given[known] - given[known].mean(0))[1] > 0.5
    if known.all() and not spread:
        return Directions(_raised(given, given))
    if spread:
        # Names are rough. The photos correct them, unless the surface is too flat to agree with them at all.
        shading, mean = shading_of(photos, known), given[known].mean(0)
        loadings, components = _components(shading[known])
        sideways = _regress(shading, components) @ torch.linalg.pinv(loadings) @ (given[known] - mean) + mean
        if (sideways - given)[known].norm(dim=1).max() > 0.6:
            sideways[known] = given[known]
        return Directions(_raised(sideways, sideways[known]))

    loadings, components = _components(shading_of(photos))
    sideways = _without_curl(loadings, components)
    gradients, tilt = fall_off(photos), torch.tensordot(torch.linalg.pinv(sideways) @ loadings, components, dims=1)
    if _fall_off_knows_better(gradients, sideways, tilt):
        sideways = gradients if (gradients * given).sum() >= 0 else -gradients
        return Directions(_raised(sideways, sideways))
    if known.any():
        evidence = 10 * (F.normalize(sideways, dim=1) * given).sum().item()
    else:
        evidence = _evidence_for(sideways, tilt, gradients, photos)
    return Directions(_raised(sideways if evidence >= 0 else -sideways, sideways), abs(evidence) > _CONVINCING)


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
    colour = photos.mean((0, 1)).add(_DARK).log()
    hollows, colour = (image.flatten() for image in _detail(torch.stack([hollows, colour])))
    return (own_side - 0.5 * F.cosine_similarity(hollows, colour, dim=0)).item()


def lamp_distance(photos: Photos, towards: Float[Tensor, "n 3"]) -> float:
    """In surface units. From a distance D, the log of the light grows by 3 cos(elevation) / D a unit towards it."""
    sideways = towards[:, :2] - towards[:, :2].mean(0)
    nearness = (fall_off(photos) * sideways).sum() / (3 * sideways.square().sum() + 1e-6)
    return 1 / min(max(nearness.item(), 1 / FAR), 1 / NEAREST)


def fall_off(photos: Photos) -> Float[Tensor, "n 2"]:
    """The gradient over the surface of each photo's log, less that of the mean log."""
    logs = F.adaptive_avg_pool2d(photos.mean(1), 12).add(_DARK).log()
    logs = logs - logs.quantile(0.5, dim=0)
    x, y, _ = F.adaptive_avg_pool2d(surface_points(photos.shape[-2:]), 12)
    # Medians of differences between cells half the surface apart, since a cast shadow would sway a mean.
    across = (logs[..., 6:] - logs[..., :6]) / (x[:, 6:] - x[:, :6])
    up = (logs[:, 6:] - logs[:, :6]) / (y[6:] - y[:6])
    gradients = torch.stack([across, up.mT], dim=1).flatten(2).quantile(0.5, dim=2).nan_to_num(0, 0, 0)
    return gradients - gradients.mean(0)


def _regress(images: Float[Tensor, "n h w"], on: Float[Tensor, "k h w"]) -> Float[Tensor, "n k"]:
    on = on.flatten(1) - on.flatten(1).mean(1, keepdim=True)
    return images.flatten(1) @ on.T @ torch.linalg.pinv(on @ on.T, rtol=1e-4)


def _detail(images: Float[Tensor, "n h w"]) -> Float[Tensor, "n h w"]:
    return blur(images, 1) - blur(images, 8)


def shading_of(photos: Photos, usual: Tensor | slice = slice(None)) -> Float[Tensor, "n h w"]:
    """Each photo without its exposure, its fall-off and the colour, which the `usual` photos tell. 0 is flat."""
    grey = photos.mean(1)
    even = grey / blur(grey, max(grey.shape[1:]) / 16).clamp_min(_DARK)
    mean = even[usual].mean(0)
    # The floor quiets the noise of dark paint, and the limit quiets glints.
    shading = blur(((even - mean) / (mean + 0.1)).clamp(-1, 1), 0.8)
    shading = shading - blur(shading, 4)
    # A sheen adds the same light to dark and to light paint, and differs from paint to paint. That is no shading.
    logs = photos[usual].mean(0).add(_DARK).log()
    colours = blur(torch.cat([1 / (mean[None] + 0.1), logs - logs.mean(0)]), 0.8)
    colours = colours - blur(colours, 4)
    return shading - torch.tensordot(_regress(shading, colours), colours, dims=1)


def _components(shading: Float[Tensor, "n h w"]) -> tuple[Float[Tensor, "n 2"], Float[Tensor, "2 h w"]]:
    """The two strongest patterns, and each photo's amount of them. The amounts are orthonormal."""
    # A photo full of glints gets no more say than a typical one.
    sizes = shading.flatten(1).norm(dim=1) + 1e-9
    say = (sizes.median() / sizes).clamp_max(1).square()[:, None]
    weighted = shading.flatten(1) * say
    patterns = torch.linalg.eigh(weighted @ weighted.T)[1][:, -2:].T @ weighted
    loadings, mixing = torch.linalg.qr(_regress(shading, patterns[:, None]))
    return loadings, (mixing @ patterns).view(2, *shading.shape[1:])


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


def _raised(sideways: Float[Tensor, "n 2"], usual: Float[Tensor, "m 2"]) -> Float[Tensor, "n 3"]:
    """Unit directions, with the median of the `usual` lamps at `USUAL_ELEVATION`. Those by the camera do not count."""
    slants = usual.norm(dim=1)
    slant = slants[slants >= slants.quantile(0.8) / 2].median()
    scale = slant.clamp_min(1e-6) * math.tan(math.radians(USUAL_ELEVATION))
    return F.normalize(F.pad(sideways / scale, (0, 1), value=1), dim=1)
