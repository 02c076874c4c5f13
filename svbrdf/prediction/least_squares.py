"""Photometric stereo by Lambert's law (Woodham 1980), made robust by reweighting."""

from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material, unit
from svbrdf.material.maps import row_bands
from svbrdf.models.lamps import solve_lambert
from svbrdf.render.brdf import dot

_SOLVES = 4
_NO_PRIOR = 1e4
"""A weight beside which the solver's leaning to flat settles only what fewer than three lamps leave open."""


def robust_least_squares(photos: Float[Tensor, "n 3 h w"], towards: Float[Tensor, "n 3"]) -> Material:
    """Each solve weights a photo by 1 / (1 + (residual / (0.1 albedo))²), from the solve before."""
    plain, to_light = Material.uniform((photos.shape[-2], photos.shape[-1])), towards[..., None, None]
    normal, color = plain.normal, plain.diffuse
    for rows in row_bands(plain.size, 2**15):
        band = photos[:, :, rows].float()
        grey = band.mean(1, keepdim=True)
        weights = torch.ones_like(grey)
        for _ in range(_SOLVES):
            scaled = solve_lambert(grey[None], to_light[None], _NO_PRIOR * weights[None])[0, 0]
            albedo = scaled.norm(dim=0)
            weights = 1 / (1 + ((grey - dot(scaled, to_light)) / (0.1 * albedo + 1e-9)).square())
        normal[:, rows] = unit(scaled)
        color[:, rows] = albedo * (weights * band).sum(0) / ((weights * grey).sum(0) + 1e-9)
    return replace(plain, normal=normal, diffuse=color.clamp_(0, 1))
