"""Transfer curves between linear light and the values that files store."""

from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor

Encoding = Literal["srgb", "gamma22", "linear"]


def _power(base: Tensor, exponent: float) -> Tensor:
    # Several times as fast as `**` on the CPU, and within a few units in the last place.
    return torch.log(base).mul_(exponent).exp_()


def srgb_to_linear(encoded: Tensor) -> Tensor:
    curve = _power(encoded.clamp_min(0.04045).add_(0.055).div_(1.055), 2.4)
    return torch.where(encoded <= 0.04045, encoded / 12.92, curve)


def linear_to_srgb(linear: Tensor) -> Tensor:
    # The clamp keeps the curve's gradient finite at 0. It leaves the line below the curve just where the line applies.
    curve = (1.055 * _power(linear.clamp_min(0.0031308), 1 / 2.4)).sub_(0.055)
    return torch.minimum(linear * 12.92, curve)


def decode(encoded: Tensor, encoding: Encoding) -> Tensor:
    """Stored values to linear light."""
    if encoding == "srgb":
        return srgb_to_linear(encoded)
    return encoded.clamp_min(0) ** 2.2 if encoding == "gamma22" else encoded


def encode(linear: Tensor, encoding: Encoding) -> Tensor:
    """Linear light to stored values. Nothing is clipped above."""
    if encoding == "srgb":
        return linear_to_srgb(linear)
    return linear.clamp_min(1e-12) ** (1 / 2.2) if encoding == "gamma22" else linear


def luminance(rgb: Float[Tensor, "*batch 3 h w"]) -> Float[Tensor, "*batch 1 h w"]:
    """Rec. 709 luminance of linear RGB."""
    red, green, blue = rgb.split(1, dim=-3)
    return (0.2126 * red).add_(green, alpha=0.7152).add_(blue, alpha=0.0722)


def lift_black(rgb: Float[Tensor, "*batch 3 h w"], black: Tensor) -> Float[Tensor, "*batch 3 h w"]:
    """Add grey so that 0 becomes `black`. A colour with a much brighter channel hardly changes, and keeps its hue."""
    brightest = rgb.amax(-3, keepdim=True)
    return (rgb + (brightest.square() + black.square() + 1e-12).sqrt() - brightest).clamp_max(1)
