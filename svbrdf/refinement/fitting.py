"""Optimising a material through the renderer until it matches calibrated photos."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import Shots
from svbrdf.material import Material, fit_size
from svbrdf.progress import progress_bar
from svbrdf.refinement.camera_fit import (
    LEAST_TOLERANCE,
    PIXELS_AT_ONCE,
    CameraFit,
    best_intensity,
    photo_difference,
    photo_loss,
    sample_grid,
    tolerance_for,
)
from svbrdf.refinement.map_change import GLOSS, MapChange, from_channels, to_channels
from svbrdf.render import render, surface_points

STEPS = 100
TILE = 256
MARGIN = 8
"""Pixels that a tile is fitted beyond its edge: as far as a local change reaches."""
_REAL_TOLERANCE = 0.1
"""About what a fit to real photos ends with."""


@dataclass(frozen=True)
class Refinement:
    material: Material
    intensity: Float[Tensor, "3"]
    exposures: Float[Tensor, "n 3"]
    """How much brighter each photo is than `intensity` would make it."""
    lights: Float[Tensor, "n 3"]
    """Where the fit put them."""


@torch.enable_grad()
def refine_material(
    start: Material,
    shots: Shots,
    *,
    intensity: Sequence[float] | None = None,
    steps: int = STEPS,
    device: torch.device | str = "cpu",
    tile: int = TILE,
    measured: bool = True,
) -> Refinement:
    """Fit `start` to the shots. Both are on the CPU and of one size, and so is the result.

    Without `intensity` the light is fitted too, and the mean albedo stays that of `start`. The whole surface
    is fitted at no more than `tile` pixels a side. Anything larger then gets its detail tile by tile, so
    the optimiser's memory does not grow with the photos. Positions that were not `measured` are only a first guess.
    """
    assert start.size == shots.photos.shape[-2:]
    start = start.map(torch.Tensor.detach)
    known = intensity is not None
    camera = CameraFit(
        shots,
        (torch.tensor(intensity).float().expand(3) if known else best_intensity(start, shots)).to(device),
        measured=measured,
    )
    camera.log_intensity.requires_grad_(not known)
    gloss_offset = _fit_camera(start, shots, camera, device)

    size = fit_size(start.size, min(tile, max(start.size)))
    tiles = [] if size == start.size else list(_tiles(start.size, tile))
    detail_steps = math.ceil(steps / 3)
    total = steps + len(tiles) * detail_steps
    with progress_bar(total=total, desc="Refining", unit="step", leave=False) as progress:
        change = MapChange(start.resized(size).to(device))
        change.offset(gloss_offset)
        photos, points = shots.resized(size).photos.to(device), surface_points(size, device)
        whole = _fit_maps(change, camera, photos, points, steps, progress.update, keep_albedo=not known)
        camera.requires_grad_(False)

        material = start.map(torch.empty_like) if tiles else change.material(whole).to("cpu")
        for rows, columns in tiles:
            wide_rows, wide_columns = _widened(rows, start.size[0]), _widened(columns, start.size[1])
            window = (..., wide_rows, wide_columns)
            points = surface_points(start.size, device, rows=_range(wide_rows), columns=_range(wide_columns))
            channels = to_channels(start[window].to(device)) + _sample(whole, points, start.size)
            change = MapChange(from_channels(channels), local=True)
            photos = shots.photos[window].to(device, torch.float32)
            detail = change.material(_fit_maps(change, camera, photos, points, detail_steps, progress.update))
            inner = detail[..., _within(rows, wide_rows), _within(columns, wide_columns)]
            for target, part in zip(material.maps, inner.maps, strict=True):
                target[..., rows, columns] = part.cpu()
    return Refinement(material, camera.intensity.cpu(), camera.exposures.cpu(), camera.scene().light.cpu())


def _fit_camera(start: Material, shots: Shots, camera: CameraFit, device: torch.device | str) -> Float[Tensor, "9"]:
    """Fit the camera while the maps are still, so that its errors do not go into them.

    A wrong overall gloss would pass for fall-off, so that alone moves too. Returns how far.
    """
    sparse, photos, points = sample_grid(start, shots)
    channels, photos, points = to_channels(sparse).to(device), photos.to(device), points.to(device)
    gloss = torch.zeros(2, device=device, requires_grad=True)

    def offset() -> Tensor:
        return F.pad(torch.cat([gloss[:1], gloss[1:].expand(3)]), (GLOSS.start, 0))

    optimizer = torch.optim.Adam([gloss, *camera.parameters()], betas=(0.8, 0.99))
    for _ in _descend(optimizer, 50, 0.06):
        radiance = render(from_channels(channels + offset()[:, None, None]), camera.scene(), points)
        camera_cost = camera.penalty() + 1e-4 * gloss[0].square() + 1e-3 * gloss[1].square()
        difference = photo_difference(camera.toned(radiance), photos)
        (photo_loss(difference, tolerance_for(difference.square().mean())) + camera_cost).backward()
        optimizer.step()
        camera.project()
    return offset().detach().cpu()


def _fit_maps(
    change: MapChange,
    camera: CameraFit,
    photos: Tensor,
    points: Tensor,
    steps: int,
    advance: Callable[[], object],
    *,
    keep_albedo: bool = False,
) -> Float[Tensor, "9 h w"]:
    """Minimise the photos' loss plus the prior, and return the change. The flash moves unless it is frozen."""
    # A pixel's gradient shrinks with the pixel count, and must stay above Adam's epsilon.
    optimizer = torch.optim.Adam([*change.parameters(), *camera.parameters()], betas=(0.8, 0.99), eps=1e-10)
    at_once = max(1, PIXELS_AT_ONCE // points[0].numel())
    albedo = _log_albedo(from_channels(change.start))
    tolerance = photos.new_full((), _REAL_TOLERANCE)
    for _ in _descend(optimizer, steps, 0.012):
        mean_square = photos.new_zeros(())
        values = change()
        material = change.material(values)
        # Photos add their gradient to a detached copy a few at a time, which bounds the memory.
        copy = material.map(lambda image: image.detach().requires_grad_())
        for first in range(0, len(photos), at_once):
            some = slice(first, first + at_once)
            difference = photo_difference(camera.toned(render(copy, camera.scene(some), points)), photos[some])
            share = len(difference) / len(photos)
            (photo_loss(difference, tolerance) * share).backward()
            mean_square += difference.detach().square().mean() * share
        tolerance = tolerance_for(mean_square)
        misfit = (tolerance - LEAST_TOLERANCE) / (_REAL_TOLERANCE - LEAST_TOLERANCE)
        # The prior's weights suit seven photos. Fewer are less evidence.
        cost = change.prior(values, misfit) * 7 / len(photos) + camera.penalty()
        if keep_albedo:
            cost = cost + 0.1 * (_log_albedo(material) - albedo).square().sum()
        torch.autograd.backward([cost, *material.maps], [None, *(image.grad for image in copy.maps)])
        optimizer.step()
        camera.project()
        advance()
    return change().detach()


def _descend(optimizer: torch.optim.Optimizer, steps: int, rate: float) -> Iterator[int]:
    """Prepare each step: clear the gradients, and let the rate rise briefly and then fall to 0."""
    for step in range(steps):
        optimizer.zero_grad()
        optimizer.param_groups[0]["lr"] = rate * min(1, (step + 1) / 5) * min(1, 2 * (1 - step / steps))
        yield step


def _log_albedo(material: Material) -> Float[Tensor, "3"]:
    return (material.diffuse + material.specular).mean((1, 2)).log()


def _tiles(size: tuple[int, int], tile: int) -> Iterator[tuple[slice, slice]]:
    """Rows and columns of near-equal tiles that cover the surface."""

    def cut(side: int) -> list[slice]:
        count = math.ceil(side / tile)
        return [slice(side * index // count, side * (index + 1) // count) for index in range(count)]

    return itertools.product(cut(size[0]), cut(size[1]))


def _widened(span: slice, side: int) -> slice:
    return slice(max(0, span.start - MARGIN), min(side, span.stop + MARGIN))


def _within(span: slice, outer: slice) -> slice:
    return slice(span.start - outer.start, span.stop - outer.start)


def _range(span: slice) -> Tensor:
    return torch.arange(span.start, span.stop)


def _sample(image: Tensor, points: Float[Tensor, "3 h w"], size: tuple[int, int]) -> Tensor:
    """Bilinear values at `points` of an image that covers a surface of aspect `size`."""
    grid = torch.stack([points[0] * max(size) / size[1], -points[1] * max(size) / size[0]], dim=-1)
    return F.grid_sample(image[None], grid[None], padding_mode="border", align_corners=False)[0]
