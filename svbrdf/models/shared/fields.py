"""Coarse fields that cover the whole frame, and reading them at any pixel."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.models.network import Points
from svbrdf.models.shared.layers import SURVEY_DARK, tent


def log_color(color: Float[Tensor, "... 3 h w"]) -> Float[Tensor, "... 4 h w"]:
    """Brightness, that of the weakest channel, where a white highlight shows best, and two colour differences."""
    logs = torch.log(color + SURVEY_DARK)
    red, green, blue = logs.split(1, dim=-3)
    return torch.cat([logs.mean(-3, keepdim=True), logs.amin(-3, keepdim=True), red - green, blue - green], dim=-3)


def centred(field: Tensor) -> Tensor:
    return field - field.mean((-2, -1), keepdim=True)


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
