"""The last alignment of hand-held photos: each against a render of the maps under its own flash.

Photo against photo would mistake moving shade for motion. And no homography follows a lens's distortion, or a surface
that is not quite flat, so each photo is moved by a smooth field.
"""

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.align.matching import PATCH, patch_shifts
from svbrdf.capture.geometry import Array
from svbrdf.capture.read.texture import Texture
from svbrdf.capture.shots import Shots
from svbrdf.material import Material
from svbrdf.metrics import shown
from svbrdf.refinement.fitting import refine_material
from svbrdf.render import surface_points

_SIDE, _REACH, _NODES = 640, 4, 24


@torch.no_grad()
def realign(shots: Shots, start: Material, device: torch.device | str) -> None:
    """Moves the photos in place. The first one stays."""
    small = shots.within(_SIDE)
    size = small.size
    fit = refine_material(start.resized(size), small, steps=25, grid=32, device=device)
    material, points, fields = fit.material.to(device), surface_points(size, device), []
    for index, photo in enumerate(small.photos):
        rendered = fit.rig.photograph(material, points, slice(index, index + 1))[0].cpu()
        covered = photo[0].isfinite()
        fixed, moving = (
            Texture(255 * shown(image).mean(0).numpy()) for image in (rendered, photo.where(covered, rendered))
        )
        fields.append(_smooth_field(*patch_shifts(fixed.fine, moving.fine, covered.numpy(), _REACH, most=20), size))
    for photo, field in zip(shots.photos[1:], fields[1:], strict=True):
        _move(photo, (field - fields[0]) * (max(start.size) / max(size)))


def _smooth_field(points: Array, shifts: Array, scores: Array, size: tuple[int, int]) -> Array:
    """[nodes, nodes, 2]: local means of the patches' shifts, in which one that departs from them counts little."""
    steps = (np.arange(_NODES) + 0.5) / _NODES
    nodes = np.stack(np.meshgrid(steps * size[1], steps * size[0]), axis=-1) - 0.5

    def mean_at(places: Array, weights: Array) -> Array:
        near = weights * np.exp(-np.square(places[..., None, :] - points).sum(-1) / (2 * PATCH**2))
        return near @ shifts / (near.sum(-1, keepdims=True) + 0.02)

    weights = match_weights = np.square(scores.clip(0))
    for _ in range(3):
        weights = match_weights / (1 + 4 * np.square(shifts - mean_at(points, weights)).sum(-1))
    return mean_at(nodes, weights)


def _move(photo: Float[Tensor, "3 h w"], field: Array) -> None:
    rows, columns = photo.shape[1:]
    source = cv2.resize(field.astype(np.float32), (columns, rows))
    source[..., 0] += np.arange(columns)
    source[..., 1] += np.arange(rows)[:, None]
    for plane in photo:
        moved = cv2.remap(plane.float().numpy(), source, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        plane.copy_(torch.from_numpy(moved).clamp_(0, 1))
