"""Changing an image's size. An export can trace `shrink` and `spread` with the sizes left open."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

Size = tuple[int, int]


def shrink(image: Float[Tensor, "*batch h w"], size: Size) -> Float[Tensor, "*batch h2 w2"]:
    """Resize by exact area."""
    height, width = image.shape[-2:]
    if not torch.compiler.is_exporting() and height % size[0] == 0 and width % size[1] == 0:
        blocks = image.unflatten(-1, (size[1], -1)).unflatten(-3, (size[0], -1))
        return blocks.mean(-3).mean(-1)

    def weights(source: int, target: int) -> Tensor:
        ratio = as_tensor(source, image.device) / as_tensor(target, image.device)
        starts, cells = (
            torch.arange(target, device=image.device)[:, None] * ratio,
            torch.arange(source, device=image.device),
        )
        overlap = (torch.minimum(starts + ratio, cells + 1.0) - torch.maximum(starts, cells + 0.0)).clamp_min(0)
        return overlap / overlap.sum(1, keepdim=True)

    return weights(image.shape[-2], size[0]) @ (image @ weights(image.shape[-1], size[1]).T)


def spread(image: Float[Tensor, "c h w"], size: Size) -> Float[Tensor, "c h2 w2"]:
    return F.interpolate(image[None], size, mode="bilinear")[0]


def as_tensor(length: int, device: torch.device) -> Tensor:
    """A length as a value in the graph, which keeps a symbolic one from being fixed."""
    return torch.ones(length, device=device).sum()


def resample(image: Float[Tensor, "c h w"], size: Size, *, wraps: bool = False) -> Float[Tensor, "c h2 w2"]:
    """Resize on the CPU: by exact area when shrinking, and by cubics, within the image's range, when growing."""
    rows, columns = image.shape[1:]
    if (rows, columns) == tuple(size):
        return image
    result = image.new_empty(len(image), *size)
    for plane, target in zip(image.detach().numpy(), result.numpy(), strict=True):
        if size[0] <= rows and size[1] <= columns:
            cv2.resize(plane, size[::-1], target, interpolation=cv2.INTER_AREA)
            continue
        if wraps:
            down, across = rows / size[0], columns / size[1]
            to_source = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]])
            cv2.warpAffine(
                plane, to_source, size[::-1], target, cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, cv2.BORDER_WRAP
            )
        else:
            cv2.resize(plane, size[::-1], target, interpolation=cv2.INTER_CUBIC)
        target.clip(plane.min(), plane.max(), out=target)
    return result


def blur(image: Float[Tensor, "c h w"], sigma: float, *, wraps: bool = False) -> Float[Tensor, "c h w"]:
    """Gaussian, on the CPU. A wide one is worked out on fewer pixels."""
    size = image.shape[1], image.shape[2]
    step = max(1, int(sigma / 3))
    small = resample(image, (-(-size[0] // step), -(-size[1] // step)))
    margin = int(4 * sigma / step) + 1 if wraps else 0
    result = torch.empty_like(small, memory_format=torch.contiguous_format)
    for plane, target in zip(small.numpy(), result.numpy(), strict=True):
        padded = np.pad(plane, margin, "wrap")
        blurred = cv2.GaussianBlur(padded, (0, 0), sigma / step, borderType=cv2.BORDER_REFLECT)
        target[:] = blurred[margin : margin + plane.shape[0], margin : margin + plane.shape[1]]
    return resample(result, size, wraps=wraps)
