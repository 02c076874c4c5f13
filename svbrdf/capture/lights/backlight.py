"""A cut-out from backlit photos, and maps that go on beyond its edge."""

from dataclasses import replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material, resize, unit
from svbrdf.material.resampling import blur

Mask = Float[Tensor, "1 h w"]

_CELLS, _ROUNDS = 96, 10
_CLEAR = 0.7
"""The share of the table's light from which nothing is taken to lie on it."""
_FLARE = 0.015
"""The share that a lens may spill onto what is opaque."""


def opacity_from(backlit: Float[Tensor, "3 h w"]) -> tuple[Mask, Mask]:
    """The share of each pixel that the sample covers, however uneven the table is; and where it lets light through."""
    size = backlit.shape[1], backlit.shape[2]
    cells = F.max_pool2d(backlit, -(-max(size) // _CELLS), ceil_mode=True) + 1e-4
    # From its brightest part, the table is followed into its dim corners.
    table = cells.flatten(1).quantile(0.995, dim=1)[:, None, None]
    for _ in range(_ROUNDS):
        clear = (cells / table).mean(0, keepdim=True) > _CLEAR
        table = blur(continued(cells, clear.float()), 1.5)
    through, most = (backlit / resize(table, size)).aminmax(dim=0, keepdim=True)
    own = continued(through, _eroded((through < _CLEAR).float(), 2))
    covered = (1 - through) / (1 - own.clamp_max(_CLEAR))
    # The ends of the range are noise and grain. A speck of dust is no part of the sample.
    opacity = ((covered - 0.2) / 0.6).clamp(0, 1) * _grown((through < _CLEAR).float(), 1)
    _, parts, sizes, _ = cv2.connectedComponentsWithStats((opacity[0] > 0).byte().numpy())
    opacity *= torch.from_numpy(np.take(sizes[:, cv2.CC_STAT_AREA], parts.astype(int)) > 3e-5 * opacity.numel())
    return opacity, (blur(continued(most, wholly_solid(opacity)), max(size) / 100) / _FLARE).sub(1).mul(4).clamp(0, 1)


def shadow_sides(photos: Float[Tensor, "n 3 h w"], opacity: Mask) -> Float[Tensor, "n 2"]:
    """For each photo, by how much the backdrop is lighter at the sample's right than at its left; and at its top."""
    solid = resize(opacity, (photos.shape[2], photos.shape[3]))
    down, right = torch.gradient(blur(solid, 3)[0])
    outwards, logs = torch.stack([-right, down]) * (solid < 0.01), (photos.mean(1) + 0.01).log()
    return torch.tensordot(logs - logs.mean(0), outwards, dims=([1, 2], [1, 2])) / (outwards.abs().sum() + 1e-9)


def wholly_solid(opacity: Mask) -> Mask:
    """Without the rim, where the lens mixes in the backdrop; but with all that is too thin to have more than a rim."""
    solid, reach = (opacity > 0.9).float(), 1 + max(opacity.shape) // 1500
    inner = _eroded(solid, reach)
    return torch.maximum(inner, solid * (1 - _grown(inner, 4 * reach)))


def black_out_backdrop(photos: Float[Tensor, "n 3 h w"], opacity: Mask) -> None:
    """In place. The sample goes on a little beyond its edge, or the network would take a mesh's holes for a pattern."""
    known = wholly_solid(opacity)
    near = _grown(known, 6)
    for photo in photos:
        photo.copy_(continued(photo.float(), known) * near)


def cut_out(material: Material, opacity: Mask) -> Material:
    """Beyond the edge, the maps go on as they are within it, so that no fringe shows; the normals turn flat."""
    known = wholly_solid(opacity)
    material = material.map(lambda image: continued(image, known))
    near = blur(_grown((opacity > 0).float(), 2), 1).maximum(known)
    normal = material.normal * near + torch.tensor([0, 0, 1.0])[:, None, None] * (1 - near)
    return replace(material, normal=unit(normal)).with_extras(opacity=opacity)


def continued(image: Float[Tensor, "c h w"], known: Mask) -> Float[Tensor, "c h w"]:
    """Where `known` is 0, the mean of the nearest that is 1, from ever coarser copies (Gortler et al. 1996)."""
    size = image.shape[1], image.shape[2]
    if known.all() or not known.any():
        return image * known
    half = (size[0] + 1) // 2, (size[1] + 1) // 2
    share = resize(known, half)
    coarse = continued(resize(image * known, half) / share.clamp_min(1e-6), (share > 1e-4).float())
    return image.where(known > 0, resize(coarse, size))


def _grown(mask: Mask, pixels: int) -> Mask:
    return torch.from_numpy(cv2.dilate(mask[0].numpy(), np.ones((2 * pixels + 1,) * 2, np.uint8)))[None]


def _eroded(mask: Mask, pixels: int) -> Mask:
    return 1 - _grown(1 - mask, pixels)
