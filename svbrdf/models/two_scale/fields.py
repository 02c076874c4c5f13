"""Coarse fields that cover the whole frame: making them from photos, and reading them at any pixel."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.models.layers import tent, to_grid
from svbrdf.models.network import Photos, Points

CELLS = 32
RINGS = 12
DARK = 0.004
"""Added before a logarithm or a division: about the least that an 8-bit photo resolves."""


@dataclass(frozen=True)
class Thumbnails:
    color: Float[Tensor, "batch n 3 32 32"]
    clipped: Float[Tensor, "batch n 1 32 32"]
    """The share of each cell's pixels."""
    texture: Float[Tensor, "batch n 1 32 32"]
    """Log of the contrast inside each cell, scaled to about ±1."""
    points: Float[Tensor, "batch 1 3 32 32"]


def thumbnails(photos: Photos, points: Points) -> Thumbnails:
    frames = photos.flatten(0, 1)
    grey = frames.mean(1, keepdim=True)
    planes = frames, (grey * 8 - 7).clamp_min(0), grey * grey
    color, clipped, square = (to_grid(plane, CELLS).unflatten(0, photos.shape[:2]) for plane in planes)
    mean = color.mean(2, keepdim=True)
    texture = 0.35 * torch.log((square - mean * mean).clamp_min(0) / (mean + DARK) ** 2 + 3e-4) + 1.4
    return Thumbnails(color, clipped, texture, to_grid(points, CELLS)[:, None])


def log_color(color: Float[Tensor, "... 3 h w"]) -> Float[Tensor, "... 4 h w"]:
    """Brightness, that of the weakest channel, where a white highlight shows best, and two colour differences."""
    logs = torch.log(color + DARK)
    red, green, blue = logs.split(1, dim=-3)
    return torch.cat([logs.mean(-3, keepdim=True), logs.amin(-3, keepdim=True), red - green, blue - green], dim=-3)


def centred(field: Tensor) -> Tensor:
    return field - field.mean((-2, -1), keepdim=True)


class Rings:
    """Means over rings around each photo's flash. On an even surface they hold the highlight's whole shape."""

    def __init__(self, points: Float[Tensor, "batch 1 3 h w"], flash: Float[Tensor, "batch n 2"]) -> None:
        self.offset = points[:, :, :2] - flash[..., None, None]
        self.radius = (self.offset.square().sum(2, keepdim=True) + 1e-6).sqrt()
        # From 0.04 to 1.5 units across, and wider further out.
        place = (self.radius.sqrt() - 0.2) * ((RINGS - 1) / (1.5**0.5 - 0.2))
        self.weights = tent(place.flatten(2), RINGS)
        self.area = self.weights.sum(2)[:, :, None]

    def profile(self, field: Float[Tensor, "batch n c h w"]) -> Float[Tensor, "batch c_rings"]:
        """Over all photos."""
        return ((field.flatten(3) @ self.weights).sum(1) / (self.area.sum(1) + 0.1)).flatten(1)

    def evened(self, field: Float[Tensor, "batch #n c h w"]) -> Float[Tensor, "batch n c h w"]:
        """Each cell as the mean of its ring."""
        means = (field.flatten(3) @ self.weights) / (self.area + 1e-4)
        return (means @ self.weights.mT).unflatten(3, field.shape[-2:])


def blur(field: Float[Tensor, "... side side"], cells: float) -> Float[Tensor, "... side side"]:
    """A Gaussian of that deviation."""
    index = torch.arange(field.shape[-1], device=field.device, dtype=field.dtype)
    weights = torch.softmax(-((index[:, None] - index) ** 2) / (2 * cells**2), dim=1)
    return weights @ field @ weights.T


def read_field(
    field: Float[Tensor, "batch c side side"], extent: Float[Tensor, "batch 2"], points: Points, block: int = 1
) -> Float[Tensor, "batch c h w"]:
    """Bilinear values at the centre of each `block` × `block` pixels of `points`. `extent` is half the frame's size."""
    side = field.shape[-1]

    def weights(coordinate: Tensor) -> Tensor:
        return tent((F.avg_pool1d(coordinate[:, None], block) + 1) * (side / 2) - 0.5, side)

    return weights(-points[:, 1, :, 0] / extent[:, 1:]) @ (field @ weights(points[:, 0, 0] / extent[:, :1]).mT)
