"""The GGX microfacet BRDF of Deschaintre et al. 2018.

n: normal, l: towards the light, v: towards the viewer, h: their half vector; all unit, on axis -3.
alpha is roughness squared.
"""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material, unit

MIN_ROUGHNESS = 0.05


def dot(a: Float[Tensor, "*#batch 3 #h #w"], b: Float[Tensor, "*#batch 3 #h #w"]) -> Float[Tensor, "*batch 1 h w"]:
    return (a * b).sum(-3, keepdim=True)


def versine_between(normal: Tensor, half: Tensor) -> Float[Tensor, "*batch 1 h w"]:
    """1 - n·h, up to 1. For unit vectors it is |n - h|² / 2, which stays exact as h nears n."""
    return ((normal - half).square().sum(-3, keepdim=True) / 2).clamp_max(1)


def ggx_distribution(versine: Float[Tensor, "..."], alpha: Float[Tensor, "..."]) -> Float[Tensor, "..."]:
    """Density of microfacets that face the half vector (Walter et al. 2007), from versine = 1 - n·h.

    The usual bracket (n·h)² (alpha² - 1) + 1 cancels to 6e-6 at the lowest roughness, where float32 keeps
    two digits of it. As sin² + alpha² cos² it has no subtraction of near-equal numbers.
    """
    alpha2 = alpha * alpha
    bracket = versine * (2 - versine) + alpha2 * (1 - versine) ** 2
    return alpha2 / (math.pi * bracket * bracket)


def smith_visibility(n_dot_l: Tensor, n_dot_v: Tensor, alpha: Tensor) -> Tensor:
    """Masking and shadowing divided by (n·l)(n·v), in Schlick's form (Karis 2013)."""
    k = alpha / 2
    return 1 / ((n_dot_l * (1 - k) + k) * (n_dot_v * (1 - k) + k))


def schlick_fresnel(v_dot_h: Tensor, specular: Tensor) -> Tensor:
    """Reflectance of a microfacet, with a spherical Gaussian for the fifth power (Karis 2013)."""
    grazing = torch.exp2((-5.55473 * v_dot_h - 6.98316) * v_dot_h)
    return torch.addcmul(grazing, specular, 1 - grazing)


def brdf(
    material: Material,
    to_light: Float[Tensor, "*#batch 3 #h #w"],
    to_viewer: Float[Tensor, "*#batch 3 #h #w"],
    *,
    diffuse_term: bool = True,
) -> Float[Tensor, "*batch 3 h w"]:
    """f(l, v), without the cosine."""
    normal, half = material.normal, unit(to_light + to_viewer)
    alpha = material.roughness.clamp_min(MIN_ROUGHNESS) ** 2
    lobe = ggx_distribution(versine_between(normal, half), alpha) * smith_visibility(
        dot(normal, to_light).clamp_min(0), dot(normal, to_viewer).clamp_min(0), alpha
    )
    value = lobe / 4 * schlick_fresnel(dot(to_viewer, half).clamp_min(0), material.specular)
    return torch.addcmul(value, material.diffuse, 1 - material.specular, value=1 / math.pi) if diffuse_term else value
