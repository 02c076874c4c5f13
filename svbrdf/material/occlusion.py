"""Ambient occlusion from height, by the horizon in eight directions (Bavoil et al. 2008)."""

import math

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material.maps import for_bands
from svbrdf.material.seams import image_wraps

REACH = 1 / 16
"""How far the horizon is looked for, as a part of the longer side."""
_SLICES = (0, 1), (1, 1), (1, 0), (1, -1)
"""(down, across) of each line through a pixel. It is followed both ways."""
_GROWTH = 1.6
"""From each distance that is looked at to the next."""
_HOLLOWS, _DEEPENING = 0.6, 50
"""The light that should reach the deepest fiftieth of a surface, and the highest power that is taken to get there."""


@torch.no_grad()
def ambient_occlusion(height: Float[Tensor, "1 h w"], *, periodic: bool | None = None) -> Float[Tensor, "1 h w"]:
    """The part of an even sky's light that reaches each pixel: 1 on a plane, however it leans, and less in hollows.

    Normals miss a joint's steep walls, so their height is too shallow to shade it. The result is therefore deepened.
    `height` is in surface units. With `periodic` the result wraps; by default it does if the height does.
    """
    periodic = image_wraps(height, expected=True) if periodic is None else periodic
    rows, columns = height.shape[-2:]
    reach = max(1, round(REACH * max(rows, columns)))
    distances = sorted({round(_GROWTH**power) for power in range(int(math.log(reach, _GROWTH)) + 1)})
    margin = distances[-1]
    plane = height[0].float().cpu().numpy() * (max(rows, columns) / 2)  # in pixels
    # An odd reflection carries a slope on past the edge, where a flat margin would make a crease.
    padded = torch.from_numpy(
        np.pad(plane, margin, "wrap") if periodic else np.pad(plane, margin, "reflect", reflect_type="odd")
    )

    def horizon(band: slice, down: int, across: int) -> Tensor:
        def moved(steps: int) -> Tensor:
            top, left = margin + steps * down, margin + steps * across
            return padded[top + band.start : top + band.stop, left : left + columns]

        steepest = moved(1) - moved(0)
        rise = torch.empty_like(steepest)
        for distance in distances[1:]:
            torch.maximum(steepest, torch.sub(moved(distance), moved(0), out=rise).mul_(1 / distance), out=steepest)
        return steepest.div_(math.hypot(down, across)).atan_()

    result = torch.zeros(1, rows, columns)

    def shade(band: slice) -> None:
        for down, across in _SLICES:
            # Cosine-weighted, a horizon of θ all round leaves cos² θ = (1 + cos 2θ) / 2. Here 2θ is both sides' sum.
            closed = horizon(band, down, across).add_(horizon(band, -down, -across)).clamp_min_(0)
            result[0, band] += closed.cos_().add_(1)

    for_bands(shade, (rows, columns))
    result /= 2 * len(_SLICES)
    hollows = result.flatten()[:: 1 + result.numel() // 100_003].quantile(0.02).clamp(1e-3, 1 - 1e-6).item()
    deepened = result.pow(min(math.log(_HOLLOWS, hollows), _DEEPENING)).clamp_min_(_HOLLOWS**1.5)
    return torch.minimum(result, deepened).to(height.device)
