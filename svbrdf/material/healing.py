"""Replacing a part of a material with the surface around it."""

import math

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.errors import UserError
from svbrdf.material.height import height_from_normals
from svbrdf.material.maps import Material, size_within
from svbrdf.material.resampling import blur, resize
from svbrdf.material.synthesis import MIN_SIDE, Task, synthesise

MARGIN = 0.015
"""Of the longer side: how far outside the mask the cuts may run."""
_RADII = 0.07, 0.2
"""Of a patch, in sides. Between these, one patch covers the hole."""
_GRID = 512

Mask = Float[Tensor, "1 h w"]


def heal(
    material: Material,
    hole: Mask,
    *,
    wraps: bool = False,
    margin: float = MARGIN,
    unusable: Mask | None = None,
    trust: float = 0.0,
    quick: bool = False,
) -> Material:
    """A copy in which `hole` continues its surroundings. Nothing is copied from it, nor from what is `unusable`.

    Both are 1 or 0, and of any size over the material. `Task` explains `trust` and `quick`.
    """
    result = material.map(torch.clone)
    if not hole.any():
        return result
    if min(material.size) < MIN_SIDE:
        rows, columns = material.size
        raise UserError(f"{columns} × {rows} is too small to heal: each side needs {MIN_SIDE} pixels")
    grid = size_within(material.size, _GRID)
    inside, side = resize(hole, grid)[0].numpy() > 0, math.sqrt(math.prod(grid))
    radius = np.clip((1.7 * float(distance_to(~inside).max()) + 2 * margin * max(grid)) / side, *_RADII)
    changeable = torch.from_numpy(distance_to(inside, wraps=wraps) <= margin * max(grid)).float()[None]
    task = Task(
        replace=hole,
        radius=radius * math.sqrt(math.prod(material.size)),
        changeable=changeable,
        unusable=hole if unusable is None else torch.maximum(resize(unusable, grid), resize(hole, grid)),
        trust=trust,
        quick=quick,
        wraps=wraps,
        source_wraps=wraps,
    )
    synthesise(result, material, task)
    if "height" in material.extras:
        return result.with_extras(height=_mended_height(material.extras["height"], result.normal, changeable, wraps))
    return result


def _mended_height(height: Mask, normal: Float[Tensor, "3 h w"], changed: Mask, wraps: bool) -> Mask:
    """Where the maps have `changed`, the integral of their normals, bent to meet the `height` around it."""
    integral, size = height_from_normals(normal, periodic=wraps), (height.shape[1], height.shape[2])
    gap = resize(height - integral, (changed.shape[1], changed.shape[2]))
    bend = gap * (1 - changed)
    for sigma in max(changed.shape) / np.geomspace(4, 256, 40):
        bend = gap.lerp(blur(bend, sigma, wraps=wraps), changed)
    share = resize(blur(changed, 1, wraps=wraps).mul_(2).clamp_max_(1), size)
    return height.lerp(integral + resize(bend, size), share)


def distance_to(region: np.ndarray, *, wraps: bool = False) -> Float[np.ndarray, "h w"]:
    """From each pixel to the nearest true one, in pixels."""
    rows, columns = region.shape
    margin = min(rows, columns) // 4 if wraps else 0
    distance = cv2.distanceTransform(np.pad(~region, margin, "wrap").astype(np.uint8), cv2.DIST_L2, 5)
    return distance[margin : margin + rows, margin : margin + columns]


def locate(region: Mask) -> dict[str, object]:
    """For material.json: the share of the image that `region` covers, and a box around each of its largest parts.

    A box is left, top, right and bottom, as parts of the width and the height.
    """
    inside = (region[0] > 0).numpy()
    parts = cv2.connectedComponentsWithStats(inside.astype(np.uint8))[2][1:]
    corners = np.concatenate([parts[:, :2], parts[:, :2] + parts[:, 2:4]], 1) / (inside.shape[::-1] * 2)
    boxes = corners[np.argsort(-parts[:, 4], kind="stable")[:16]]
    return {"share": round(float(inside.mean()), 5), "boxes": boxes.round(4).tolist()}
