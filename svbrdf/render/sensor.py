"""From radiance to the numbers in a photo."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import Encoding, encode, luminance
from svbrdf.compiling import for_some


@dataclass(frozen=True, kw_only=True)
class Sensor:
    """A camera's processing, in the order of its fields. Tensors broadcast against [*batch, 3, h, w]."""

    exposure: Tensor | float = 1.0
    white_balance: Tensor | float = 1.0
    blur: Tensor | None = None
    """1 is a 3 × 3 binomial blur, 0 is none, and below 0 sharpens."""
    noise: Tensor | None = None
    """Added in linear light. The caller draws it, so that the sensor is a pure function."""
    saturation: Tensor | None = None
    """1 leaves colours as they are."""
    shoulder: Tensor | None = None
    """0 clips highlights hard; 1 rolls them off."""
    encoding: Encoding = "srgb"
    contrast: Tensor | None = None
    """Strength of an S-shaped tone curve: 0 is none."""
    chroma_blur: Tensor | None = None
    """At 1, colour has about half the resolution of brightness, as in most JPEGs and videos."""
    jpeg_step: Tensor | None = None
    """JPEG's quantisation step for the lowest frequencies, in 8-bit levels: 0 is none."""
    bits: int | None = 8


def develop(radiance: Float[Tensor, "*batch 3 h w"], sensor: Sensor) -> Float[Tensor, "*batch 3 h w"]:
    """The encoded photo, in 0..1."""
    linear = radiance * (sensor.exposure * sensor.white_balance)
    if sensor.blur is not None:
        linear = for_some(sensor.blur != 0, _blurred, linear, sensor.blur)
    if sensor.noise is not None:
        linear = linear + sensor.noise
    if sensor.saturation is not None:
        linear = torch.lerp(luminance(linear), linear, sensor.saturation)
    if sensor.shoulder is not None:
        linear = torch.lerp(linear.clamp_max(1), linear * (linear * linear).add_(1).rsqrt_(), sensor.shoulder)
    photo = encode(linear.clamp(0, 1), sensor.encoding)
    if sensor.contrast is not None:
        photo = torch.lerp(photo, photo * photo * (3 - 2 * photo), sensor.contrast)
    if sensor.chroma_blur is not None:
        chroma = photo - luminance(photo)
        photo = photo + sensor.chroma_blur * (binomial_blur(binomial_blur(chroma)) - chroma)
    if sensor.jpeg_step is not None:
        photo = for_some(sensor.jpeg_step > 0, _jpeg, photo, sensor.jpeg_step)
    photo = photo.clamp(0, 1)
    if sensor.bits is None:
        return photo
    levels = 2**sensor.bits - 1
    return (photo * levels).round_().div_(levels)


def _blurred(linear: Tensor, amount: Tensor) -> Tensor:
    # Sharpening works on what the sensor kept, so a clipped highlight casts no dark ring.
    kept = linear.clamp_max(2)
    return torch.addcmul(linear, amount, binomial_blur(kept).sub_(kept))


def _extended(image: Tensor, sides: tuple[int, int, int, int]) -> Tensor:
    """Repeat the edge pixels on the left, right, top and bottom."""
    padded = F.pad(image.reshape(-1, *image.shape[-3:]), sides, mode="replicate")
    return padded.reshape(*image.shape[:-2], *padded.shape[-2:])


def binomial_blur(image: Float[Tensor, "*batch c h w"]) -> Float[Tensor, "*batch c h w"]:
    padded = _extended(image, (1, 1, 1, 1))
    rows = (padded[..., :-2, :] + padded[..., 2:, :]).add_(padded[..., 1:-1, :], alpha=2)
    return (rows[..., :-2] + rows[..., 2:]).add_(rows[..., 1:-1], alpha=2).div_(16)


def _jpeg(photo: Tensor, step: Tensor) -> Tensor:
    """Quantise 8 × 8 cosine blocks of luma and chroma, more coarsely at high frequencies and in chroma."""
    height, width = photo.shape[-2:]
    padded = _extended(photo, (0, -width % 8, 0, -height % 8))
    red, green, blue = padded.unbind(-3)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    planes = torch.stack([luma, (blue - luma) / 1.772, (red - luma) / 1.402], dim=-3)
    blocks = planes.unflatten(-1, (-1, 8)).unflatten(-3, (-1, 8)).transpose(-3, -2).flatten(-2)

    index = torch.arange(8, device=photo.device, dtype=photo.dtype)
    basis = torch.cos((2 * index + 1) * index[:, None] * math.pi / 16) * torch.where(index == 0, 8**-0.5, 0.5)[:, None]
    transform = (basis[:, None, :, None] * basis[None, :, None, :]).reshape(64, 64)
    growth = torch.where(torch.arange(3, device=photo.device) == 0, 0.6, 2.0)[:, None, None, None]
    steps = (step[..., None] / 255 * (1 + growth * (index + index[:, None]).flatten())).clamp_min(1e-7)
    blocks = (torch.round(blocks @ transform.T / steps) * steps) @ transform

    planes = blocks.unflatten(-1, (8, 8)).transpose(-3, -2).reshape(padded.shape)[..., :height, :width]
    luma, chroma_blue, chroma_red = planes.unbind(-3)
    red, blue = luma + 1.402 * chroma_red, luma + 1.772 * chroma_blue
    return torch.stack([red, (luma - 0.299 * red - 0.114 * blue) / 0.587, blue], dim=-3)
