"""Structural similarity (Wang et al. 2004), as a figure and as a loss. Each channel counts on its own."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

_WINDOW, _BAND = 11, 64
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)


def ssim(a: Float[Tensor, "n c h w"], b: Float[Tensor, "n c h w"]) -> float:
    """The mean over pairs of images in 0..1."""
    rows = []
    for top in range(0, max(1, a.shape[-2] - _WINDOW + 1), _BAND):
        # As the channels of one image, side by side in memory, all planes are filtered at once.
        x, y = (
            images.flatten(0, 1)[None, :, top : top + _BAND + _WINDOW - 1].contiguous(memory_format=torch.channels_last)
            for images in (a, b)
        )
        rows.append(torch.mul(*_terms(x, y, 1.0)).mean((0, 1, 3)))
    return torch.cat(rows).mean().item()


def ms_ssim(a: Float[Tensor, "batch c h w"], b: Float[Tensor, "batch c h w"], value_range: float) -> Tensor:
    """Multi-scale (Wang et al. 2003), over as many of its five scales as fit."""
    weights = _SCALE_WEIGHTS[: int(math.log2(min(a.shape[-2:]) / _WINDOW)) + 1]
    similarity = torch.ones(a.shape[:2], device=a.device)
    for scale, weight in enumerate(weights, 1):
        brightness, structure = _terms(a, b, value_range)
        score = brightness * structure if scale == len(weights) else structure
        # A negative score has no fractional power.
        similarity = similarity * score.mean((2, 3)).clamp_min(1e-4) ** (weight / sum(weights))
        a, b = F.avg_pool2d(a, 2), F.avg_pool2d(b, 2)
    return similarity.mean()


def _terms(a: Tensor, b: Tensor, value_range: float) -> tuple[Tensor, Tensor]:
    """How alike the local means are, and the variations about them, in a Gaussian window inside the image."""
    side, planes = min(_WINDOW, *a.shape[-2:]), a.shape[1]
    offsets = torch.arange(side, device=a.device, dtype=a.dtype) - (side - 1) / 2
    window = torch.softmax(-(offsets**2) / (2 * 1.5**2), dim=0)

    def local_mean(image: Tensor) -> Tensor:
        for shape in ((1, side), (side, 1)):
            image = F.conv2d(image, window.view(shape).expand(planes, 1, *shape), groups=planes)
        return image

    c1, c2 = (0.01 * value_range) ** 2, (0.03 * value_range) ** 2
    mean_a, mean_b = local_mean(a), local_mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    covariance, variances = local_mean(a * b) - product, local_mean(a * a + b * b) - squares
    return (2 * product + c1) / (squares + c1), (2 * covariance + c2) / (variances + c2)
