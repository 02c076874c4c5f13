"""The first stage of the fit: the rig, and all that is broad in the maps, from a sparse grid of pixels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.adam import AdamW
from svbrdf.capture.coverage import GLOSS_SEEN, find_coverage
from svbrdf.capture.shots import Shots
from svbrdf.material import Material
from svbrdf.material.resampling import blur
from svbrdf.metrics import matching_gain, shown
from svbrdf.progress import progress_bar
from svbrdf.refinement.comparing import (
    LEAST_TOLERANCE,
    NOISE_FLOOR,
    outside_shadow,
    photo_difference,
    photo_loss,
    sample_grid,
    tolerance_for,
)
from svbrdf.refinement.map_change import GLOSS, MapChange, from_channels, same_metal, to_channels
from svbrdf.refinement.rigs import FlashRig, Rig
from svbrdf.render import Scene, render
from svbrdf.threads import one_thread

STEPS, GRID = 50, 56
_REAL_TOLERANCE = 0.1
"""About what a fit to real photos ends with."""
_LEAST_NOISE = 0.003
_RIG_STEPS = 40
_BROAD = 0.05
"""The deviation of the Gaussian that parts broad from fine, as a share of the surface's side."""
_HALF_VARIED = 0.08
"""The RMS angle between the lights, in radians, at which half of the broad change is kept."""
_BETAS, _EPSILON = (0.8, 0.95), 1e-10
"""A pixel's gradient shrinks with the pixel count, and must stay above the epsilon."""


@dataclass(frozen=True)
class BroadFit:
    rig: Rig
    change: MapChange
    field: Float[Tensor, "9 rows columns"]
    """The part of the change that depends only on the place."""
    gain: Float[Tensor, "n 3 rows columns"]
    """The smooth factor by which each photo still differs from its render."""
    noise: float
    """The deviation of `photo_difference` that is left."""
    size: tuple[int, int]
    gloss: Float[Tensor, "9"] | None

    def applied(self, start: Material, points: Float[Tensor, "3 h w"]) -> Material:
        """Any part of the starting maps, with the broad change."""
        channels = to_channels(start)
        changed = from_channels(channels + self.at(self.field, points) + self.change.gloss_by_color(channels))
        return same_metal(changed, start) if self.rig.lamp else changed

    def gain_at(self, points: Float[Tensor, "3 h w"]) -> Float[Tensor, "n 3 h w"]:
        return self.at(self.gain.flatten(0, 1), points).unflatten(0, (-1, 3))

    def at(self, image: Tensor, points: Tensor) -> Tensor:
        """The values at `points` of an image of any size that covers the surface."""
        longer = max(self.size)
        grid = torch.stack([points[0] * longer / self.size[1], -points[1] * longer / self.size[0]], dim=-1)
        return F.grid_sample(image[None], grid[None], padding_mode="border", align_corners=False)[0]


@torch.enable_grad()
@one_thread()
def fit_broad(
    start: Material,
    shots: Shots,
    *,
    intensity: Sequence[float] | None = None,
    steps: int = STEPS,
    grid: int = GRID,
    device: torch.device | str = "cpu",
    rig: Rig | None = None,
    gloss: Tensor | None = None,
) -> BroadFit:
    """On about `grid` × `grid` pixels. A `rig` has been fitted already, and `gloss` is what `fit_rig` gave.

    Without `intensity` the light is fitted too, and the mean albedo stays that of `start`.
    """
    sparse, photos, points = sample_grid(start, shots, grid)
    sparse, photos, points = sparse.to(device), photos.to(device), points.to(device)
    free_gloss = not shots.lamp or find_coverage(shots).share >= GLOSS_SEEN
    change = MapChange(sparse, free_gloss=free_gloss, lamp=shots.lamp)
    if rig is None:
        # Unless told, the light is white. A tinted one would take up the start's errors of colour, and spread them.
        light = photos.new_tensor(intensity) if intensity else _white_light(sparse, shots, photos, points)
        rig = FlashRig(shots, light)
        rig.log_intensity.requires_grad_(intensity is None)
        gloss = fit_rig(sparse, photos, points, rig, free_gloss, steps)
    if gloss is not None:
        change.offset(gloss)
    _fit_maps(change, rig, photos, points, steps, keep_albedo=rig.log_intensity.requires_grad)
    rig.requires_grad_(False)
    change.requires_grad_(False)

    change.scale(_variety(shots))
    values = change()
    rendered = rig.photograph(change.material(values), points)
    difference, sigma = photo_difference(rendered, photos), _BROAD * math.sqrt(points[0].numel())
    root_gain = 1 - _smooth(difference, sigma) / _smooth((rendered + NOISE_FLOOR).sqrt(), sigma)
    if shots.lamp:
        # What a lamp's photos still differ by is mostly cast shadow, which the second stage leaves out by itself.
        root_gain = torch.ones_like(root_gain)
    field = _smooth(values - change.gloss_by_color(), sigma)
    weights = photos.isfinite() * (outside_shadow(rendered, photos) if shots.lamp else 1)
    noise = ((weights * difference.square()).sum() / weights.sum()).sqrt().item()
    return BroadFit(rig, change, field, root_gain.square(), max(noise, _LEAST_NOISE), start.size, gloss)


def _white_light(start: Material, shots: Shots, photos: Tensor, points: Tensor) -> Float[Tensor, "1"]:
    scene = Scene(light=shots.lights.to(points), camera=shots.cameras.to(points), intensity=points.new_ones(1))
    return matching_gain(render(start, scene, points), shown(photos), shared=True).flatten()


def _variety(shots: Shots) -> float:
    """Near 1 for lights that lie well apart, and near 0 for lights in one place.

    What GGX misses of a highlight moves with the light. If the light hardly moves, that would pass for the surface's.
    """
    spread = F.normalize(shots.lights, dim=1).var(0, correction=0).sum().sqrt().item()
    return 1.0 if shots.lamp else spread**4 / (spread**4 + _HALF_VARIED**4)


@torch.enable_grad()
@one_thread()
def fit_rig(
    start: Material, photos: Tensor, points: Tensor, rig: Rig, free_gloss: bool, steps: int
) -> Float[Tensor, "9"]:
    """Fit the rig while the maps are still, so that its errors do not go into them.

    A wrong overall gloss would pass for fall-off, so that alone moves too. Returns how far.
    """
    channels = to_channels(start)
    gloss = torch.zeros(2, device=points.device, requires_grad=True)

    def offset() -> Tensor:
        return F.pad(torch.cat([gloss[:1] * free_gloss, gloss[1:].expand(3)]), (GLOSS.start, 0))

    for _ in _descend([gloss], rig, min(steps, _RIG_STEPS), 0.06, "Placing the lights"):
        material = from_channels(channels + offset()[:, None, None])
        loss, _ = _photo_cost(rig.photograph(material, points), photos, rig.lamp)
        stay = (0.1 if rig.lamp else 1) * (1e-4 * gloss[0].square() + 1e-3 * gloss[1].square())
        (loss + rig.penalty() + stay).backward()
    return offset().detach().cpu()


def _fit_maps(change: MapChange, rig: Rig, photos: Tensor, points: Tensor, steps: int, *, keep_albedo: bool) -> None:
    """Minimise the photos' loss plus the prior, over the change and the rig together."""
    albedo, rate = _log_albedo(from_channels(change.start)), 0.03
    if not rig.lamp:
        # Adam's steps do not shrink with the error. Maps that are nearly right would be shaken, and come out rougher.
        left = photo_difference(rig.photograph(change.material(change()), points), photos).square().mean().sqrt()
        rate *= min(max(left.item() / LEAST_TOLERANCE, 0.25), 1)
    for step in _descend([*change.parameters()], rig, steps, rate, "Fitting the broad shapes"):
        values = change()
        material = change.material(values)
        loss, misfit = _photo_cost(rig.photograph(material, points), photos, rig.lamp)
        # The prior's weights suit seven photos. Fewer are less evidence.
        loss = loss + change.prior(values, misfit) * 7 / len(photos)
        # Early on, the misfit is that of the starting maps, and says nothing of how well GGX can do.
        if rig.shift.requires_grad:
            loss = loss + rig.penalty(misfit * (step > steps / 3))
        if keep_albedo:
            loss = loss + 0.3 * (_log_albedo(material) - albedo).square()
        loss.backward()


def _photo_cost(rendered: Tensor, photos: Tensor, shadows: bool) -> tuple[Tensor, Tensor]:
    """The loss, and the misfit: 0 for photos that GGX explains, and about 1 for a typical real capture."""
    difference = photo_difference(rendered, photos)
    if shadows:
        difference = difference * outside_shadow(rendered, photos).sqrt()
    tolerance = tolerance_for(difference.square().mean())
    return photo_loss(difference, tolerance * (0.3 if shadows else 1)), (tolerance - LEAST_TOLERANCE) / (
        _REAL_TOLERANCE - LEAST_TOLERANCE
    )


def _descend(maps: list[Tensor], rig: Rig, steps: int, rate: float, label: str) -> Iterator[int]:
    """Take a step of Adam after each pass of the caller's loop. The rate rises briefly, and then falls to 0."""
    # The shoulder has furthest to go, and only the few brightest pixels to lead it.
    paces = dict.fromkeys(maps, 1) | {value: 5 if name == "shoulder" else 1 for name, value in rig.named_parameters()}
    adams = {pace: AdamW([each for each in paces if paces[each] == pace], _BETAS, 0, _EPSILON) for pace in (1, 5)}
    for step in progress_bar(range(steps), label, unit="step", leave=False, delay=1):
        yield step
        with torch.no_grad():
            for pace, adam in adams.items():
                adam.step(pace * rate * min(1, (step + 1) / 5) * min(1, 2 * (1 - step / steps)))
        for value in paces:
            value.grad = None
        rig.project()


def _log_albedo(material: Material) -> Tensor:
    return (material.diffuse + material.specular).mean((1, 2)).log().mean()


def _smooth(images: Tensor, sigma: float) -> Tensor:
    return blur(images.flatten(0, -3).cpu().contiguous(), sigma).view(images.shape).to(images.device)
