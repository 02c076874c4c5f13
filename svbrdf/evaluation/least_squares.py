"""The baseline for lamp sets: photometric stereo by Lambert's law (Woodham 1980), made robust by reweighting."""

from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material, unit
from svbrdf.material.maps import row_bands

_SOLVES = 4


def robust_least_squares(photos: Float[Tensor, "n 3 h w"], towards: Float[Tensor, "n 3"]) -> Material:
    """Each solve weights a photo by 1 / (1 + (residual / (0.1 albedo))²), from the solve before."""
    plain = Material.uniform((photos.shape[-2], photos.shape[-1]))
    normal, color = plain.normal, plain.diffuse
    for rows in row_bands(plain.size, 2**15):
        band = photos[:, :, rows].float().permute(2, 3, 0, 1)
        grey = band.mean(-1, keepdim=True)
        weights = torch.ones_like(grey)
        for _ in range(_SOLVES):
            weighted = (weights * towards).mT
            # The ridge settles only what fewer than three lamps leave open.
            scaled = torch.linalg.solve(weighted @ towards + 1e-6 * torch.eye(3), weighted @ grey)
            albedo = scaled.norm(dim=-2, keepdim=True)
            weights = 1 / (1 + ((grey - towards @ scaled) / (0.1 * albedo + 1e-9)).square())
        normal[:, rows] = unit(scaled[..., 0].permute(2, 0, 1) + torch.tensor([0, 0, 1e-9])[:, None, None])
        tint = (weights * band).sum(-2) / ((weights * grey).sum(-2) + 1e-9)
        color[:, rows] = (albedo[..., 0] * tint).permute(2, 0, 1)
    return replace(plain, normal=normal, diffuse=color.clamp_(0, 1))
