"""Building blocks of our networks. None of them normalises over space, so a tile sees only its surroundings."""

import cv2
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.material.resampling import spread, suits_opencv

SURVEY_DARK, CUE_DARK = 0.004, 0.005
"""Added before a logarithm or a division: about the least that an 8-bit photo resolves. The two differ only because
the stored weights were trained with these values."""
_MOST_MERGED = 128
"""OpenCV's limit on channels."""


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, gain: float = 1.0) -> nn.Conv2d:
    """A convolution that keeps the variance of its input, times `gain` squared."""
    layer = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2)
    initialise(layer, gain)
    return layer


def linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    initialise(layer, gain)
    return layer


def initialise(layer: nn.Conv2d | nn.Linear, gain: float) -> None:
    assert layer.bias is not None
    nn.init.normal_(layer.weight, std=gain * layer.weight[0].numel() ** -0.5)
    nn.init.zeros_(layer.bias)


def add_as_idle(part: nn.Module, state_dict: dict[str, Tensor], prefix: str) -> None:
    """For weights from before 0.3.0, which lack `part`: zeros after its hidden layer, so that it changes nothing."""
    for name, tensor in part.state_dict().items():
        state_dict.setdefault(prefix + name, tensor if name.startswith("hidden") else torch.zeros_like(tensor))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width, gain=1.4), conv(width, width, gain=0.3)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features).relu_()).add_(features)


def modulate(features: Tensor, control: Tensor) -> Tensor:
    """Scale and shift by the two halves of `control`. This is how global context steers local features."""
    scale, shift = control.chunk(2, dim=1)
    return torch.addcmul(shift, features, scale).add_(features)


def double(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2, mode="bilinear")


def halve(image: Tensor) -> Tensor:
    """The mean of each 2 × 2 block. On a CPU, pooling takes four times as long unless the channels come last."""
    return F.interpolate(image, scale_factor=0.5, mode="bilinear")


def fourth_power(value: Tensor) -> Tensor:
    """Seven times as fast as `** 4` on a CPU."""
    return value.square().square()


def enlarge(image: Float[Tensor, "batch c h w"], factor: int) -> Float[Tensor, "batch c h2 w2"]:
    """Bilinear enlargement in float32; in training as two matrix products, whose backward pass needs no scatter."""
    if not torch.is_grad_enabled():
        return spread(image.float().contiguous(), (factor * image.shape[-2], factor * image.shape[-1]))

    def weights(length: int) -> Tensor:
        place = (torch.arange(length * factor, device=image.device) + 0.5) / factor - 0.5
        return tent(place, length)

    with torch.autocast(image.device.type, enabled=False):
        return weights(image.shape[-2]) @ (image.float() @ weights(image.shape[-1]).T)


def local_mean(image: Float[Tensor, "batch c h w"]) -> Float[Tensor, "batch c h w"]:
    """Over about 24 pixels across."""
    return enlarge(box_mean(F.avg_pool2d(image, 8), 3), 8)


def box_mean(image: Float[Tensor, "batch c h w"], side: int) -> Float[Tensor, "batch c h w"]:
    """The mean of the pixels of the image that lie in a square around each.

    Pooling's own padding gives wrong gradients on CUDA when the channels come last (pytorch issue 188344).
    """

    def pooled(values: Tensor) -> Tensor:
        return F.avg_pool2d(F.avg_pool2d(F.pad(values, (side // 2,) * 4), (1, side), 1), (side, 1), 1)

    return pooled(image) / pooled(torch.ones_like(image[:1, :1]))


def tent(place: Float[Tensor, "*batch n"], length: int) -> Float[Tensor, "*batch n length"]:
    """Weights that read a row of `length` values linearly at each `place`."""
    cells = torch.arange(length, device=place.device)
    return (1 - (torch.minimum(place.clamp_min(0), cells[-1])[..., None] - cells).abs()).clamp_min(0)


def to_grid(image: Float[Tensor, "batch c h w"], side: int) -> Float[Tensor, "batch c side side"]:
    """Average a square image down to `side` pixels."""
    factor = max(1, image.shape[-1] // side)
    image = F.avg_pool2d(image, factor) if factor > 1 else image
    return image if image.shape[-1] == side else F.interpolate(image, (side, side), mode="bilinear")


def gradient(image: Float[Tensor, "batch c h w"], edge: str = "constant") -> Float[Tensor, "batch twice_c h w"]:
    """Central differences: all channels along +X, then all along +Y, which is up."""
    padded = F.pad(image, (1, 1, 1, 1), mode=edge)
    across, up = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2], padded[..., :-2, 1:-1] - padded[..., 2:, 1:-1]
    return torch.cat([across, up], dim=1).mul_(0.5)


def channels_last(parts: list[Tensor]) -> Tensor:
    channels, (batch, _, *size) = sum(part.shape[1] for part in parts), parts[0].shape
    if channels <= _MOST_MERGED and all(suits_opencv(part) and part.dtype == torch.float32 for part in parts):
        pixels = parts[0].new_empty(batch, *size, channels)
        for index, out in enumerate(pixels.numpy()):  # In a third of PyTorch's time.
            cv2.merge([plane for part in parts for plane in part[index].numpy()], out)
        return pixels.permute(0, 3, 1, 2)
    return torch.cat(parts, dim=1).contiguous(memory_format=torch.channels_last)


def nearby(image: Tensor, weight: Float[Tensor, "batch 1 h w"], side: int) -> Tensor:
    """The weighted mean around each cell. Weights fall as distance to the fourth (Shepard 1968), so a hole of any
    size is filled from its edge."""
    weight = weight + 1e-8
    cells = to_grid(torch.cat([image * weight, weight], dim=1), side)
    gaps = (torch.arange(side, device=image.device) - torch.arange(side, device=image.device)[:, None]).square()
    kernel = (1.0 + gaps[:, None, :, None] + gaps[:, None, :]).reshape(side * side, -1) ** -2
    sums = (cells.flatten(2) @ kernel).view(cells.shape)
    return sums[:, :-1] / sums[:, -1:]
