"""What the survey reads: each photo as 32 × 32 cells, and means over rings around its flash."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.models.network import Photos, Points
from svbrdf.models.shared.layers import SURVEY_DARK, tent, to_grid

CELLS = 32
RINGS = 12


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
    texture = 0.35 * torch.log((square - mean * mean).clamp_min(0) / (mean + SURVEY_DARK) ** 2 + 3e-4) + 1.4
    return Thumbnails(color, clipped, texture, to_grid(points, CELLS)[:, None])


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
