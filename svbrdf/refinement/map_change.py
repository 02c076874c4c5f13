"""The unknowns of refinement: a change to a starting material, and the prior on that change.

Maps are changed as nine unbounded channels, so that no step leaves their range.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.material import Material, normal_from_tilt, resize, tilt_from_normal

TILT, DIFFUSE, GLOSS = slice(0, 2), slice(2, 5), slice(5, 9)
"""GLOSS is roughness and specular: what a photo shows only near its highlight."""

# Weights of the prior, in the units of `photo_loss`; chosen on rendered and on real captures.
STAY_TILT, STAY_DIFFUSE, STAY_GLOSS = 0.015, 0.001, 0.001
STAY_SPECULAR, STAY_UNTINTED = 0.003, 0.001
NO_BOWL, NO_DARK_CORNERS = 0.3, 0.01
STAY_LEVEL = 10.0
"""In place of NO_BOWL under lamps, whose start has been levelled."""
NO_BLOTCHES, BLOTCH_CELLS = 0.75, 12
GLOSSIEST_DIELECTRIC, METAL = 0.06, 0.1
"""Reflectances. Above the first, `to_metalness` finds some metal."""
_DULLEST_METAL = 0.8
"""As a share of its reflectance at the start."""


def to_channels(material: Material) -> Float[Tensor, "9 h w"]:
    # Square roots spread the dark albedos, where most surfaces lie. At 0 or 1 a sigmoid has no slope.
    bounded = torch.cat([material.diffuse.sqrt(), material.roughness, material.specular.sqrt()])
    return torch.cat([tilt_from_normal(material.normal), bounded.clamp(0.02, 0.99).logit()])


def from_channels(channels: Float[Tensor, "9 h w"]) -> Material:
    diffuse, roughness, specular = channels[2:].sigmoid().split([3, 1, 3])
    return Material(normal_from_tilt(channels[TILT]), diffuse.square(), roughness, specular.square())


def same_metal(fitted: Material, start: Material) -> Material:
    """`fitted`, with metal just where `start` has it. A strong, broad lobe also mimics what a matte surface does.

    A metal keeps its colour: between its glints the fit would darken it, and tint what diffuse light there is.
    """
    is_metal, hue = start.specular.amax(0) > METAL, start.specular / (start.specular.mean(0) + 1e-6)
    metal = fitted.specular.maximum(_DULLEST_METAL * start.specular)
    return replace(
        fitted,
        diffuse=torch.where(is_metal, (fitted.diffuse.mean(0) * hue).clamp_max(1), fitted.diffuse),
        specular=torch.where(is_metal, metal, fitted.specular.clamp_max(GLOSSIEST_DIELECTRIC)),
    )


class MapChange(nn.Module):
    """A change to `start`, as a sum of ever coarser grids, down to one cell.

    A coarse cell moves many pixels at once, so what one highlight tells spreads to the pixels around it. Gloss also
    follows the start's colour: what is learned about the red paint under the highlight holds for red paint elsewhere.
    """

    def __init__(self, start: Material, *, free_gloss: bool = True, lamp: bool = False) -> None:
        """Without `free_gloss`, roughness and specular stay.

        Where no highlight was seen, a mirror explains the photos as well as a matte surface does. Under a
        `lamp`, the start has decided what is metal.
        """
        super().__init__()
        self.start_maps, self.start, self.free_gloss, self.lamp = start, to_channels(start), free_gloss, lamp
        sizes = [start.size]
        while max(sizes[-1]) > 1:
            sizes.append(((sizes[-1][0] + 1) // 2, (sizes[-1][1] + 1) // 2))
        self.grids = nn.ParameterList(self.start.new_zeros(1, 9, *size) for size in reversed(sizes))
        self.gloss_from_color = nn.Parameter(self.start.new_zeros(4, 3))

        opponent = _opponent(self.start)
        self.mean_color = opponent.mean((1, 2), keepdim=True)
        self.color_spread = (opponent - self.mean_color).square().mean((1, 2), keepdim=True).sqrt() + 0.1
        self.color = self._color(self.start)
        self.cells, self.waves = ([each(side).to(start.device) for side in start.size] for each in (_cells, _waves))

        # The step of each channel. Specular moves mostly as grey, since only metals tint it.
        self.mixing = torch.block_diag(
            0.3 * torch.eye(2),
            0.6 * torch.eye(3),
            torch.eye(1),
            0.4 * torch.eye(3) + 0.2,
        ).to(start.device)

    @torch.no_grad()
    def offset(self, channels: Float[Tensor, "9"]) -> None:
        """Add `channels` to the change at every pixel."""
        step = torch.linalg.solve(self.mixing.cpu(), channels)
        self.grids[0].add_(step.to(self.start.device)[:, None, None])

    @torch.no_grad()
    def scale(self, share: float) -> None:
        for parameter in self.parameters():
            parameter.mul_(share)

    def forward(self) -> Float[Tensor, "9 h w"]:
        *coarse, finest = self.grids
        # The coarse grids' steps add up, while a pixel's own detail has only the finest grid to move it.
        total, *finer = *coarse, finest * 3
        for grid in finer:
            total = grid + F.interpolate(total, grid.shape[-2:], mode="bilinear")
        change = torch.tensordot(self.mixing, total[0], dims=1) + self.gloss_by_color()
        return change if self.free_gloss else F.pad(change[: GLOSS.start], (0, 0, 0, 0, 0, 4))

    def _color(self, channels: Float[Tensor, "9 h w"]) -> Float[Tensor, "3 h w"]:
        return ((_opponent(channels) - self.mean_color) / self.color_spread).clamp(-3, 3)

    def gloss_by_color(self, channels: Float[Tensor, "9 h w"] | None = None) -> Float[Tensor, "9 h w"]:
        """The part of the change that follows the colour: at `start`, or at any other pixels of its maps."""
        color = self.color if channels is None else self._color(channels)
        return torch.tensordot(self.mixing[:, GLOSS] @ self.gloss_from_color * self.free_gloss, color, dims=1)

    def material(self, change: Float[Tensor, "9 h w"]) -> Material:
        changed = from_channels(self.start + change)
        return same_metal(changed, self.start_maps) if self.lamp else changed

    def prior(self, change: Float[Tensor, "9 h w"], misfit: Tensor) -> Tensor:
        """The cost of a change. `misfit` is 0 for photos that GGX explains, and about 1 for a typical real capture."""
        tilt, diffuse, gloss = change.split([2, 3, 4])
        specular = gloss[1:]
        # One highlight is evidence enough for the whole surface, so the mean gloss moves almost freely.
        uneven_gloss = gloss - 0.9 * gloss.mean((1, 2), keepdim=True)
        # Real highlights are not quite GGX. Blotches of gloss would mimic each, and be wrong under any other light.
        blotches = self.cells[0] @ (gloss - self.gloss_by_color()[GLOSS]) @ self.cells[1].T
        blotches = blotches - blotches.mean((1, 2), keepdim=True)
        # A bowl in the normals, dark corners in the colour and the flash's fall-off look much alike.
        broad = (self.waves[0] @ change[: GLOSS.start] @ self.waves[1].T).flatten(1)
        return (
            STAY_TILT * tilt.square().mean()
            + STAY_DIFFUSE * diffuse.square().mean()
            + (STAY_LEVEL if self.lamp else NO_BOWL) * broad[TILT].square().sum(1).mean()
            + STAY_GLOSS * uneven_gloss.square().mean()
            + STAY_SPECULAR * specular.square().mean()
            + STAY_UNTINTED * (specular - specular.mean(0)).square().mean()
            + NO_BLOTCHES * misfit.square() * blotches.square().mean()
            + NO_DARK_CORNERS * broad[DIFFUSE, 1:].square().sum(1).mean()
        )


def _opponent(channels: Float[Tensor, "9 h w"]) -> Float[Tensor, "3 h w"]:
    red, green, blue = channels[DIFFUSE]
    return torch.stack([(red + green + blue) / 3, red - green, (red + green) / 2 - blue])


def _cells(side: int) -> Float[Tensor, "cells side"]:
    """From a row of pixels to the means of its cells."""
    return resize(torch.eye(side), (min(side, BLOTCH_CELLS), side))


def _waves(side: int) -> Float[Tensor, "waves side"]:
    """To the RMS amplitudes of its lowest cosine waves, the mean first. Cells would leave their edges."""
    order = torch.arange(min(4, side))[:, None]
    return (order * (torch.arange(side) + 0.5) * torch.pi / side).cos() * torch.where(order == 0, 1, 2**0.5) / side
