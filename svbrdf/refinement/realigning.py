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
from svbrdf.capture.geometry import Array, pixel_grid
from svbrdf.capture.read.texture import Texture
from svbrdf.capture.shots import Shots
from svbrdf.metrics import shown
from svbrdf.refinement.fitting import Refinement
from svbrdf.render import surface_points
from svbrdf.threads import in_threads

_REACH, _NODES = 4, 24


@torch.no_grad()
def misalignments(shots: Shots, fit: Refinement) -> Array:
    """[n, nodes, nodes, 2]: x and y to where each photo shows a place of the first, as shares of the longer side."""
    size, device = shots.size, fit.rig.lights.device
    material, points = fit.material.to(device), surface_points(size, device)

    def field(index: int) -> Array:
        rendered = fit.rig.only([index]).photograph(material, points)[0].mean(0).cpu()
        photo = shots.photos[index].float().mean(0)
        covered = photo.isfinite()
        fixed, moving = (Texture(255 * shown(image).numpy()) for image in (rendered, photo.where(covered, rendered)))
        return _smooth_field(*patch_shifts(fixed.fine, moving.fine, covered.numpy(), _REACH, most=20), size)

    fields = np.stack(list(in_threads(field, range(len(shots)), device)))
    return (fields - fields[0]) / max(size)


def _smooth_field(points: Array, shifts: Array, scores: Array, size: tuple[int, int]) -> Array:
    """Local means of the patches' shifts, in which one that departs from them counts little."""
    nodes = pixel_grid(size, _NODES)
    x, y = (np.vstack([points, nodes])[:, None, axis] - points[:, axis] for axis in (0, 1))
    near, weights = np.exp(-(x * x + y * y) / (2 * PATCH**2)), np.square(scores.clip(0))[:, None]
    trusted = weights
    for _ in range(4):
        means = near @ (trusted * shifts) / (near @ trusted + 0.02)
        trusted = weights / (1 + 4 * np.square(shifts - means[: len(points)]).sum(-1, keepdims=True))
    return means[len(points) :].reshape(_NODES, _NODES, 2)


def move(photos: Float[Tensor, "n 3 h w"], fields: Array) -> None:
    """By their `misalignments`, in place."""
    rows, columns = photos.shape[2:]
    shifts = (fields * max(rows, columns)).astype(np.float32)

    def move_one(index: int) -> None:
        x, y = (cv2.resize(each, (columns, rows)) for each in cv2.split(shifts[index]))
        np.add(x, np.arange(columns, dtype=np.float32), out=x)
        np.add(y, np.arange(rows, dtype=np.float32)[:, None], out=y)
        for plane in photos[index]:
            moved = cv2.remap(plane.float().numpy(), x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            plane.copy_(torch.from_numpy(moved)).clamp_(0, 1)

    list(in_threads(move_one, range(1, len(photos))))
