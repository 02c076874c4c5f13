"""The one fit of a material to photos, through the renderer: first the rig and what is broad, then each pixel."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import Shots
from svbrdf.material import Material
from svbrdf.progress import progress_bar
from svbrdf.refinement.broad_fit import BroadFit, fit_broad
from svbrdf.refinement.map_change import TILT, from_channels, to_channels
from svbrdf.refinement.pixel_fit import PriorSigmas, fit_pixels
from svbrdf.refinement.rigs import Rig
from svbrdf.render import surface_points
from svbrdf.threads import in_threads

TILE = 256
MARGIN = 8
"""Pixels that a tile is fitted beyond its edge: as far as the prior ties pixels together."""

_Span = tuple[slice, slice, slice]
"""A tile's own rows or columns; the same with its margins; and the first within the second."""


@dataclass(frozen=True)
class Refinement:
    material: Material
    rig: Rig
    noise: float
    """The deviation of `photo_difference` that the first stage left."""
    sigmas: PriorSigmas

    @property
    def lights(self) -> Float[Tensor, "n 3"]:
        """Where the fit put them."""
        return self.rig.scene().light.cpu()

    def placed(self, shots: Shots) -> Shots:
        """The fitted shots, with the lights and the cameras where the fit put them. A lens goes with its flash."""
        cameras = self.rig.scene().camera.cpu() if shots.lamp else shots.cameras + self.lights - shots.lights
        return replace(shots, lights=self.lights, cameras=cameras)


def refine_material(
    start: Material, shots: Shots, *, tile: int = TILE, device: torch.device | str = "cpu", **options: Any
) -> Refinement:
    """Fit `start` to the shots. Both are on the CPU and of one size, and so is the result.

    The `options` are those of `fit_broad`.
    """
    broad = fit_broad(start, shots, device=device, **options)
    return fit_tiles(start, shots, broad, steps=1 if shots.lamp else 2, tile=tile)


def fit_tiles(
    start: Material, shots: Shots, broad: BroadFit, *, steps: int = 1, ahead: Tensor | None = None, tile: int = TILE
) -> Refinement:
    """The second stage, whose memory does not grow with the photos. It sets out `ahead` of the first stage's maps."""
    material, sigmas = start.map(lambda image: image.new_empty(image.shape)), _sigmas(broad)
    everywhere, device = surface_points(start.size), broad.rig.lights.device

    def fill(spans: tuple[_Span, ...]) -> None:
        own, wide, inner = ((..., rows, columns) for rows, columns in zip(*spans, strict=True))
        points, photos = everywhere[wide].to(device).contiguous(), shots.photos[wide].to(device, torch.float32)
        prior = broad.applied(start[wide].to(device), points)
        first = prior if ahead is None else from_channels(to_channels(prior) + broad.at(ahead, points))
        fitted = fit_pixels(prior, first, photos, points, broad.rig, broad.gain_at(points), broad.noise, sigmas, steps)
        for target, part in zip(material.maps, fitted[inner].maps, strict=True):
            target[own] = part.cpu()

    tiles = list(itertools.product(*(_spans(side, tile) for side in start.size)))
    list(progress_bar(in_threads(fill, tiles, device), "Fitting", total=len(tiles), unit="tile", leave=False, delay=1))
    return Refinement(material, broad.rig, broad.noise, sigmas)


def first_step(start: Material, shots: Shots, broad: BroadFit) -> tuple[Refinement, Float[Tensor, "9 h w"]]:
    """One step of `fit_tiles`, and how far it went: the `ahead` of the next, which may be at a larger size."""
    fit, device = fit_tiles(start, shots, broad), broad.rig.lights.device
    prior = broad.applied(start.to(device), surface_points(start.size, device))
    return fit, to_channels(fit.material.to(device)) - to_channels(prior)


def _sigmas(broad: BroadFit) -> PriorSigmas:
    if broad.rig.lamp:
        return PriorSigmas(tilt=0.04, curl=0.05, albedo=0.05, gloss=0.3 if broad.change.free_gloss else 0.03)
    # The deeper the network finds the relief, the more it may be wrong by.
    tilt = min(max(1.5 * broad.change.start[TILT].std().item(), 0.05), 0.3)
    return PriorSigmas(tilt=tilt, curl=0.35 * tilt, albedo=0.04, gloss=0.3)


def _spans(side: int, tile: int) -> Iterator[_Span]:
    """Of near-equal tiles along one side."""
    count = math.ceil(side / tile)
    for start, stop in itertools.pairwise(side * index // count for index in range(count + 1)):
        first = max(0, start - MARGIN)
        yield slice(start, stop), slice(first, stop + MARGIN), slice(start - first, stop - first)
