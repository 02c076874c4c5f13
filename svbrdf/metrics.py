"""The error figures of `svbrdf test`, and the flat baseline that they are read against."""

import math
from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material
from svbrdf.render import Scene, irradiance, standard, surface_points

METRICS = ("relight_rmse", "normal_degrees", "normal_rmse", "diffuse_rmse", "roughness_rmse", "specular_rmse")


def rmse(a: Tensor, b: Tensor) -> float:
    return (a - b).square().mean().sqrt().item()


def compare(predicted: Material, truth: Material) -> dict[str, float]:
    """Every figure in METRICS, for one material."""
    # The chord gives small angles exactly, where the arc cosine of a dot product does not.
    chord = (predicted.normal - truth.normal).square().sum(-3).sqrt()
    return {
        "relight_rmse": rmse(standard.relit_srgb(predicted), standard.relit_srgb(truth)),
        "normal_degrees": math.degrees(2 * torch.asin((chord / 2).clamp_max(1)).mean().item()),
        "normal_rmse": rmse(predicted.normal, truth.normal) / 2,
        "diffuse_rmse": rmse(predicted.diffuse, truth.diffuse),
        "roughness_rmse": rmse(predicted.roughness, truth.roughness),
        "specular_rmse": rmse(predicted.specular, truth.specular),
    }


def average(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    return {key: sum(score[key] for score in scores) / len(scores) for key in scores[0]}


def flat_baseline(photo: Float[Tensor, "3 h w"], scene: Scene | None = None) -> Material:
    """What one gets without a network: the linear photo with its light's fall-off divided out.

    `scene` is that of the photo; the default is the first photo of the standard capture.
    """
    size = photo.shape[-2], photo.shape[-1]
    scene = scene or standard.capture_scene(1, photo.device)
    white = irradiance(scene, surface_points(size, photo.device)).reshape(-1, *size) / math.pi
    flat = Material.uniform(size).to(photo.device)
    return Material(flat.normal, (photo / white).clamp(0, 1), flat.roughness, flat.specular)
