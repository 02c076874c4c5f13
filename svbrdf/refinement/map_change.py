"""The unknowns of refinement: a change to a starting material, and the prior on that change.

Maps are changed as nine unbounded channels, so that no step leaves their range.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.material import Material, normal_from_tilt, tilt_from_normal

TILT, DIFFUSE, GLOSS = slice(0, 2), slice(2, 5), slice(5, 9)
"""GLOSS is roughness and specular: what a photo shows only near its highlight."""

# Weights of the prior, in the units of `photo_loss`; chosen on rendered and on real captures.
STAY_TILT, STAY_DIFFUSE, STAY_GLOSS = 0.015, 0.001, 0.003
STAY_SPECULAR, STAY_UNTINTED = 0.004, 0.005
NO_BOWL, NO_DARK_CORNERS = 0.3, 0.01
SMOOTH_GLOSS, NO_CURL = 0.015, 0.1
NO_BLOTCHES, BLOTCH_CELLS = 0.5, 12


def to_channels(material: Material) -> Float[Tensor, "9 h w"]:
    # Square roots spread the dark albedos, where most surfaces lie. At 0 or 1 a sigmoid has no slope.
    bounded = torch.cat([material.diffuse.sqrt(), material.roughness, material.specular.sqrt()])
    return torch.cat([tilt_from_normal(material.normal), bounded.clamp(0.02, 0.99).logit()])


def from_channels(channels: Float[Tensor, "9 h w"]) -> Material:
    diffuse, roughness, specular = channels[2:].sigmoid().split([3, 1, 3])
    return Material(normal_from_tilt(channels[TILT]), diffuse.square(), roughness, specular.square())


class MapChange(nn.Module):
    """A change to `start`, as a sum of ever coarser grids.

    A coarse cell moves many pixels at once, so what one highlight tells spreads to the pixels around it.
    Unless the change is `local`, the grids go down to one cell, and gloss also follows the start's colour:
    what is learned about the red paint under the highlight then holds for red paint elsewhere.
    """

    def __init__(self, start: Material, *, local: bool = False) -> None:
        super().__init__()
        self.start, self.local = to_channels(start), local
        sizes = [start.size]
        while max(sizes[-1]) > 1 and not (local and len(sizes) == 3):
            sizes.append(((sizes[-1][0] + 1) // 2, (sizes[-1][1] + 1) // 2))
        self.grids = nn.ParameterList(self.start.new_zeros(1, 9, *size) for size in reversed(sizes))
        self.gloss_from_color = nn.Parameter(self.start.new_zeros(4, 3))

        color = self.start[DIFFUSE] - self.start[DIFFUSE].mean((1, 2), keepdim=True)
        red, green, blue = color
        opponent = torch.stack([color.mean(0), red - green, (red + green) / 2 - blue])
        self.color = (opponent / (opponent.square().mean((1, 2), keepdim=True).sqrt() + 0.1)).clamp(-3, 3)
        # Gloss may jump where the colour does.
        self.smoothness = [(-3 * step.abs().mean(0)).exp() for step in _differences(color)]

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

    def forward(self) -> Float[Tensor, "9 h w"]:
        *coarse, finest = self.grids
        # The coarse grids' steps add up, while a pixel's own detail has only the finest grid to move it.
        total, *finer = *coarse, finest * (6 if self.local else 3)
        for grid in finer:
            total = grid + F.interpolate(total, grid.shape[-2:], mode="bilinear")
        return torch.tensordot(self.mixing, total[0], dims=1) + F.pad(
            self._guided_gloss(), (0, 0, 0, 0, GLOSS.start, 0)
        )

    def _guided_gloss(self) -> Float[Tensor, "4 h w"]:
        weights = self.mixing[GLOSS, GLOSS] @ self.gloss_from_color * (not self.local)
        return torch.tensordot(weights, self.color, dims=1)

    def material(self, change: Float[Tensor, "9 h w"]) -> Material:
        return from_channels(self.start + change)

    def prior(self, change: Float[Tensor, "9 h w"], misfit: Tensor) -> Tensor:
        """The cost of a change. `misfit` is 0 for photos that GGX explains, and about 1 for a typical real capture."""
        tilt, diffuse, gloss = change.split([2, 3, 4])
        specular = gloss[1:]
        # One highlight is evidence enough for the whole surface, so the mean gloss moves almost freely.
        uneven_gloss = gloss if self.local else gloss - 0.9 * gloss.mean((1, 2), keepdim=True)
        # Real highlights are not quite GGX. Blotches of gloss would mimic each, and be wrong under any other light.
        cells = min(gloss.shape[1], BLOTCH_CELLS), min(gloss.shape[2], BLOTCH_CELLS)
        blotches = F.adaptive_avg_pool2d(gloss - self._guided_gloss(), cells)
        blotches = blotches if self.local else blotches - blotches.mean((1, 2), keepdim=True)
        # A bowl in the normals, dark corners in the colour and the flash's fall-off look much alike.
        broad = _broad_waves(change[: GLOSS.start])
        cost = (
            STAY_TILT * tilt.square().mean()
            + STAY_DIFFUSE * diffuse.square().mean()
            + STAY_GLOSS * uneven_gloss.square().mean()
            + NO_BLOTCHES * misfit.square() * blotches.square().mean()
            + STAY_SPECULAR * specular.square().mean()
            + STAY_UNTINTED * (specular - specular.mean(0)).square().mean()
            + NO_BOWL * broad[TILT].square().sum(1).mean()
            + NO_DARK_CORNERS * broad[DIFFUSE, 1:].square().sum(1).mean()
        )
        if min(change.shape[-2:]) < 2:
            return cost
        for step, weight in zip(_differences(gloss), self.smoothness, strict=True):
            cost = cost + SMOOTH_GLOSS * (weight * (step.square().mean(0) + 1e-4).sqrt()).mean()
        return cost + NO_CURL * _curl(self.start[TILT] + tilt).square().mean()


def _differences(image: Tensor) -> tuple[Tensor, Tensor]:
    """Differences between neighbours, downwards and to the right."""
    return image.diff(dim=-2), image.diff(dim=-1)


def _broad_waves(image: Float[Tensor, "c h w"]) -> Float[Tensor, "c waves"]:
    """RMS amplitudes of the lowest cosine waves, the mean first. Block means would leave their edges."""

    def basis(side: int) -> Tensor:
        order = torch.arange(min(4, side), device=image.device)[:, None]
        waves = (order * (torch.arange(side, device=image.device) + 0.5) * torch.pi / side).cos()
        return waves * torch.where(order == 0, 1, 2**0.5) / side

    return (basis(image.shape[1]) @ image @ basis(image.shape[2]).T).flatten(1)


def _curl(tilt: Float[Tensor, "2 h w"]) -> Tensor:
    """Zero for the slopes of a height field. It ties the slope that a flash hides to the one it shows."""
    x_down, y_right = tilt[0].diff(dim=0), tilt[1].diff(dim=1)
    return (x_down[:, 1:] + x_down[:, :-1] + y_right[1:] + y_right[:-1]) / 2
