"""The error figures of `svbrdf test`, and the flat baseline that they are read against."""

import math
import statistics
from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import linear_to_srgb
from svbrdf.material import Material
from svbrdf.render import Scene, irradiance, render, standard, surface_points

LEAST_ROUGHNESS_DEVIATION = 0.02
"""A true roughness that varies less has no pattern to find, and gets no `roughness_correlation`."""
MAX_PSNR = 100.0
"""In dB. Equal images have no finite PSNR, and a mean needs one."""


def rmse(a: Tensor, b: Tensor) -> float:
    return (a - b).square().mean().sqrt().item()


def psnr(a: Float[Tensor, "n c h w"], b: Float[Tensor, "n c h w"]) -> float:
    """The mean peak signal-to-noise ratio of pairs of images in 0..1, in dB."""
    return (-10 * (a - b).square().mean((1, 2, 3)).log10()).clamp_max(MAX_PSNR).mean().item()


def shown(radiance: Tensor) -> Tensor:
    """As clipped sRGB."""
    return linear_to_srgb(radiance.clamp(0, 1))


def exposed_like(radiance: Float[Tensor, "n 3 h w"], photos: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "n 3 h w"]:
    """Each render as clipped sRGB, at the gain that brings it nearest to its sRGB photo."""
    return shown(radiance * matching_gain(radiance, photos))


def matching_gain(
    radiance: Float[Tensor, "*n c h w"], photos: Float[Tensor, "*#n c h w"], *, shared: bool = False
) -> Float[Tensor, "*#n 1 1 1"]:
    """The gain that brings each clipped render nearest to its sRGB photo, by Gauss-Newton in its log.

    A `shared` gain is one for all, with the least mean RMSE. What is NaN in a photo does not count.
    """
    radiance, photos = radiance * photos.isfinite(), photos.nan_to_num()

    def mean(images: Tensor, weights: Tensor | float = 1.0) -> Tensor:
        means = images.mean((-3, -2, -1), keepdim=True) * weights
        return means.mean(0, keepdim=True) if shared else means

    gain = (mean(photos).clamp_min(1e-4) / mean(radiance.clamp_min(1e-30) ** (1 / 2.2))) ** 2.2
    for _ in range(4):
        renders = shown(radiance * gain)
        slope = torch.where(renders < 0.999, torch.minimum(renders, (renders + 0.055) / 2.4), 0)
        left = photos - renders
        weights = (left.square().mean((-3, -2, -1), keepdim=True) + 1e-8).rsqrt() if shared else 1.0
        gain = gain * (mean(slope * left, weights) / (mean(slope * slope, weights) + 1e-9)).clamp(-1, 1).exp()
    return gain


@torch.no_grad()
def matching_shift(
    material: Material,
    points: Float[Tensor, "batch 3 h w"],
    photos: Float[Tensor, "batch n 3 h w"],
    lights: Float[Tensor, "batch n 3"],
    cameras: Float[Tensor, "batch n 3"],
    steps: Sequence[float],
    reluctance: float = 1e-6,
) -> Float[Tensor, "batch 3"]:
    """The one shift of up to 1, of all lights and cameras, with which the renders best match the sRGB photos.

    A highlight that is missed altogether gives no gradient, so this searches grids of ever finer `steps`. On a matte
    surface all shifts are about as good: then `reluctance` favours the least.
    """
    best, photos = torch.zeros_like(lights[:, 0]), photos[:, None]
    for index, step in enumerate(steps):
        reach = 1 if index else 2
        line = step * torch.arange(-reach, reach + 1, device=best.device)
        shifts = (best[:, None] + torch.cartesian_prod(line, line, line.new_zeros(1))).clamp(-1, 1)
        moved, eyes = (places[:, None] + shifts[:, :, None] for places in (lights, cameras))
        scene = Scene(light=moved, camera=eyes, intensity=moved.square().sum(-1, keepdim=True))
        renders = exposed_like(render(material[:, None, None], scene, points[:, None, None]), photos)
        errors = (renders - photos).nan_to_num().square().mean((2, 3, 4, 5))
        choice = (errors * (1 + reluctance * shifts.square().sum(-1))).argmin(1)
        best = shifts.gather(1, choice[:, None, None].expand(-1, 1, 3))[:, 0]
    return best


def angle_between(a: Float[Tensor, "*batch 3 h w"], b: Float[Tensor, "*batch 3 h w"]) -> Float[Tensor, "*batch h w"]:
    """Of unit normals, in radians. The chord gives small angles exactly, where the arc cosine does not."""
    return 2 * torch.asin(((a - b).square().sum(-3).sqrt() / 2).clamp_max(1))


def compare(predicted: Material, truth: Material) -> dict[str, float]:
    """The figures of one material."""
    relit = rmse(standard.relit_srgb(predicted), standard.relit_srgb(truth))
    return {"relight_rmse": relit, **compare_maps(predicted, truth)}


def compare_maps(predicted: Material, truth: Material) -> dict[str, float]:
    scores = {
        "normal_degrees": math.degrees(angle_between(predicted.normal, truth.normal).mean().item()),
        "normal_rmse": rmse(predicted.normal, truth.normal) / 2,
        "diffuse_rmse": rmse(predicted.diffuse, truth.diffuse),
        "roughness_rmse": rmse(predicted.roughness, truth.roughness),
        "specular_rmse": rmse(predicted.specular, truth.specular),
    }
    if truth.roughness.std(correction=0) >= LEAST_ROUGHNESS_DEVIATION:
        scores["roughness_correlation"] = correlation(predicted.roughness, truth.roughness)
    return scores


def correlation(a: Tensor, b: Tensor) -> float:
    """Pearson's, over all values. 0 if either is constant, to within the rounding of float32."""
    pair = torch.stack([a.flatten(), b.flatten()]).cpu().double()
    return torch.corrcoef(pair)[0, 1].item() if pair.std(1).min() > 1e-6 else 0.0


def average(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    """The mean of each figure, over the scores that have it."""
    keys = dict.fromkeys(key for own in scores for key in own)
    return {key: statistics.fmean(own[key] for own in scores if key in own) for key in keys}


def flat_baseline(photo: Float[Tensor, "3 h w"], scene: Scene | None = None) -> Material:
    """What one gets without a network: the linear photo with its light's fall-off divided out.

    `scene` is that of the photo; the default is the first photo of the standard capture.
    """
    size = photo.shape[-2], photo.shape[-1]
    scene = scene or standard.capture_scene(1, photo.device)
    white = irradiance(scene, surface_points(size, photo.device)).reshape(-1, *size) / math.pi
    flat = Material.uniform(size).to(photo.device)
    return Material(flat.normal, (photo / white).clamp(0, 1), flat.roughness, flat.specular)
