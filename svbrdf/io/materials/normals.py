"""Normal maps: from stored values to unit vectors, and which way their Y points."""

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.io.images.rasters import Raster
from svbrdf.io.materials.map_tags import ALPHA
from svbrdf.material import fit_size, resize, tilt_from_normal, unit
from svbrdf.material.maps import row_bands

Y_UP_NOTE = "svbrdf-normal", "+Y up"
"""The key and text of the PNG chunk in an exported normal map, whose plain name does not give the convention."""
FAINT_EVIDENCE = 0.001
"""Within this of 0, `y_up_evidence` tells nothing, as for flat maps and straight ridges."""
CLEAR_EVIDENCE = 0.05
"""Within this of 0, its sign is usually right, and worth a look."""


def decode_normals(raster: Raster) -> Float[Tensor, "3 h w"]:
    """Unit vectors on the camera's side of the surface, with Y as stored."""
    normal = raster.data((ALPHA, 1, 2) if (swizzled := _has_x_in_alpha(raster)) else None)
    if swizzled:
        normal[2] = 0
    # Some float files hold the vectors themselves, with X and Y around 0 and not around 0.5.
    if raster.values.dtype.kind != "f" or normal[:2].mean() > 0.25:
        normal.mul_(2).sub_(1)
    # Maps packed for engines leave blue black or mid-grey.
    has_z = normal[2].max() > 0.1
    for rows in row_bands(raster.size):
        band = normal[:, rows]
        if not has_z:
            band[2] = (1 - band[:2].square().sum(0)).clamp_min(0).sqrt()
        band[2].clamp_min_(1e-3)
        band.copy_(unit(band))
    return normal


def _has_x_in_alpha(raster: Raster) -> bool:
    """DXT5nm moves X to alpha, which DXT5 keeps best, and fills red with black or white, or with green."""
    if raster.header.format != "DDS" or raster.values.shape[2] != 4:
        return False
    red, green, blue, alpha = raster.data(range(4))[:, ::4, ::4]
    is_filled = abs(red.mean() - 0.5) > 0.48 or torch.maximum((red - green).abs(), (blue - green).abs()).mean() < 0.02
    return bool(is_filled and abs(alpha.mean() - 0.5) < 0.25)


def y_up_evidence(normal: Float[Tensor, "3 h w"]) -> float:
    """From 1, where the slopes have no curl with +Y up, to -1, where they have none with +Y down.

    The curl is a + b on one reading and a - b on the other; this compares their energies.
    """
    size = normal.shape[-2], normal.shape[-1]
    if min(size) < 2:
        return 0.0
    # Shrinking averages out compression noise, which has curl on both readings.
    if max(size) > 512 and min(fit_size(size, 512)) >= 2:
        normal = resize(normal, fit_size(size, 512))
    tilt_x, tilt_y = tilt_from_normal(normal).clamp(-3, 3)
    across, down = tilt_y.diff(dim=1), tilt_x.diff(dim=0)
    a, b = across[1:] + across[:-1], down[:, 1:] + down[:, :-1]
    return (-2 * (a * b).mean() / torch.clamp_min((a * a + b * b).mean(), 1e-12)).item()
