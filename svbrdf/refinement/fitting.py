"""The one fit of a material to photos, through the renderer: first the rig and what is broad, then each pixel."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import Shots
from svbrdf.material import Material, resize
from svbrdf.progress import progress_bar
from svbrdf.refinement.broad_fit import BroadFit, fit_broad
from svbrdf.refinement.map_change import TILT, from_channels, to_channels
from svbrdf.refinement.pixel_fit import PriorSigmas, fit_pixels
from svbrdf.refinement.rigs import Rig
from svbrdf.render import surface_points
from svbrdf.threads import in_threads

STEPS = 50
GRID = 56
TILE = 256
MARGIN = 8
"""Pixels that a tile is fitted beyond its edge: as far as the prior ties pixels together."""
_LARGE = 2**18
"""Pixels from which most steps are taken at a lower resolution."""


@dataclass(frozen=True)
class Refinement:
    material: Material
    rig: Rig

    @property
    def lights(self) -> Float[Tensor, "n 3"]:
        """Where the fit put them."""
        return self.rig.scene().light.cpu()

    def placed(self, shots: Shots) -> Shots:
        """The fitted shots, with the lights and the cameras where the fit put them. A lens goes with its flash."""
        cameras = self.rig.scene().camera.cpu() if shots.lamp else shots.cameras + self.lights - shots.lights
        return replace(shots, lights=self.lights, cameras=cameras)


def refine_material(
    start: Material,
    shots: Shots,
    *,
    intensity: Sequence[float] | None = None,
    steps: int = STEPS,
    device: torch.device | str = "cpu",
    tile: int = TILE,
    grid: int = GRID,
    rig: Rig | None = None,
) -> Refinement:
    """Fit `start` to the shots. Both are on the CPU and of one size, and so is the result.

    Without `intensity` the light is fitted too, and the mean albedo stays that of `start`. The first stage takes
    `steps` on about `grid` × `grid` pixels. The second goes tile by tile, so its memory does not grow with the photos.
    A `rig` has been fitted to `start` already.
    """
    assert start.size == shots.photos.shape[-2:]
    start = start.map(torch.Tensor.detach)
    broad = fit_broad(start, shots, intensity=intensity, steps=steps, grid=grid, device=device, rig=rig)
    material = start.map(lambda image: image.new_empty(image.shape))
    fit_tile = _fit_large_tile if math.prod(start.size) > _LARGE else _fit_tile

    def fill(place: tuple[slice, slice]) -> None:
        rows, columns = place
        wide_rows, wide_columns = _widened(rows, start.size[0]), _widened(columns, start.size[1])
        window = (..., wide_rows, wide_columns)
        points = surface_points(start.size, device, rows=_range(wide_rows), columns=_range(wide_columns))
        photos = shots.photos[window].to(device, torch.float32)
        fitted = fit_tile(broad.applied(start[window].to(device), points), photos, points, broad)
        inner = fitted[..., _within(rows, wide_rows), _within(columns, wide_columns)]
        for target, part in zip(material.maps, inner.maps, strict=True):
            target[..., rows, columns] = part.cpu()

    tiles = list(_tiles(start.size, tile))
    list(progress_bar(in_threads(fill, tiles, device), "Fitting", total=len(tiles), unit="tile", leave=False, delay=1))
    return Refinement(material, broad.rig)


def _fit_tile(prior: Material, photos: Tensor, points: Tensor, broad: BroadFit) -> Material:
    return fit_pixels(prior, prior, photos, points, broad.rig, broad.gain_at(points), broad.noise, _sigmas(broad), 2)


def _fit_large_tile(prior: Material, photos: Tensor, points: Tensor, broad: BroadFit) -> Material:
    """At a quarter of the resolution, and then one step at the whole."""
    size = math.ceil(prior.size[0] / 4), math.ceil(prior.size[1] / 4)
    small = prior.resized(size)
    change = to_channels(_fit_tile(small, resize(photos, size), resize(points, size), broad)) - to_channels(small)
    guess = from_channels(to_channels(prior) + resize(change, prior.size))
    return fit_pixels(prior, guess, photos, points, broad.rig, broad.gain_at(points), broad.noise, _sigmas(broad), 1)


def _sigmas(broad: BroadFit) -> PriorSigmas:
    if broad.rig.lamp:
        return PriorSigmas(tilt=0.04, curl=0.05, albedo=0.05, gloss=0.3 if broad.change.free_gloss else 0.03)
    # The deeper the network finds the relief, the more it may be wrong by.
    tilt = min(max(1.5 * broad.change.start[TILT].std().item(), 0.05), 0.3)
    return PriorSigmas(tilt=tilt, curl=0.35 * tilt, albedo=0.04, gloss=0.3)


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
