"""Changing an image's size, and blurring it. An export can trace all of it with the sizes left open."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

Size = tuple[int, int]
Growth = Literal["linear", "cubic", "area"]


def resize(
    image: Float[Tensor, "*batch h w"], size: Size, *, grow: Growth = "linear", wraps: bool = False
) -> Float[Tensor, "*batch h2 w2"]:
    """To (height, width). Shrinking gives each pixel the exact mean of the area that it covers.

    Growing by "area" does so too, and leaves blocks. "cubic" is the sharpest of the smooth ways: it keeps to the
    image's range, goes on across the borders of an image that `wraps`, and has no gradient.
    """
    if torch.compiler.is_exporting():
        return _by_weights(image, size, linear=grow != "area")
    rows, columns = image.shape[-2:]
    if size[0] < rows or size[1] < columns:
        image = _shrunk(image, (min(size[0], rows), min(size[1], columns)))
    if tuple(image.shape[-2:]) == tuple(size):
        return image
    if grow == "area":
        return _by_weights(image, size)
    if grow == "cubic":
        return _each_plane(image, size, partial(_grow_by_cubics, wraps=wraps))
    return spread(image, size)


def _shrunk(image: Float[Tensor, "*batch h w"], size: Size) -> Float[Tensor, "*batch h2 w2"]:
    """The same means, by whichever way is quickest."""
    if suits_opencv(image):
        return _each_plane(image, size, _shrink_plane)
    if image.shape[-2] % size[0] == 0 and image.shape[-1] % size[1] == 0:
        return image.unflatten(-1, (size[1], -1)).unflatten(-3, (size[0], -1)).mean(-3).mean(-1)
    missing = image.isnan()  # A product with the weights would spread one NaN over the whole image.
    means = _by_weights(image.masked_fill(missing, 0), size)
    return means.masked_fill(_by_weights(missing.to(image.dtype), size) > 0, torch.nan)


def _shrink_plane(plane: np.ndarray, out: np.ndarray) -> None:
    """OpenCV is quick only at halving. For more, weighted sums of whole rows do most of the work five times as fast."""
    source, target = len(plane), len(out)
    if source > 2 * target and plane.size > 2**16 and plane.flags.c_contiguous:
        edges = np.arange(target + 1)[:, None] * source / target
        rows = edges[:-1].astype(int) + np.arange(source // target + 2)
        weights = (np.minimum(rows + 1, edges[1:]) - np.maximum(rows, edges[:-1])) * (target / source)
        used, table = weights > 0, torch.from_numpy(plane)
        starts, shares = torch.from_numpy(used.sum(1).cumsum() - used.sum(1)), torch.from_numpy(weights[used]).to(table)
        sums = F.embedding_bag(torch.from_numpy(rows[used]), table, starts, mode="sum", per_sample_weights=shares)
        plane = sums.numpy()
    cv2.resize(plane, out.shape[::-1], out, interpolation=cv2.INTER_AREA)


def _by_weights(image: Float[Tensor, "*batch h w"], size: Size, linear: bool = False) -> Float[Tensor, "*batch h2 w2"]:
    """With `linear`, a new pixel counts as at least one old pixel wide, which interpolates where the image grows."""

    def weights(source: int, target: int) -> Tensor:
        ratio = as_tensor(source, image.device) / as_tensor(target, image.device)
        centres = (torch.arange(target, device=image.device)[:, None] + 0.5) * ratio
        reach = ratio.clamp_min(float(linear)) / 2
        cells = torch.arange(source, device=image.device)
        overlap = (torch.minimum(centres + reach, cells + 1.0) - torch.maximum(centres - reach, cells + 0.0)).relu()
        return (overlap / overlap.sum(1, keepdim=True)).to(image.dtype)

    return weights(image.shape[-2], size[0]) @ (image @ weights(image.shape[-1], size[1]).T)


def suits_opencv(image: Tensor) -> bool:
    return image.is_cpu and not image.requires_grad and not torch.compiler.is_compiling()


def _each_plane(image: Tensor, size: Size, fill: Callable[[np.ndarray, np.ndarray], object]) -> Tensor:
    """For OpenCV, which works on the CPU and has no half precision."""
    result = torch.empty(*image.shape[:-2], *size, dtype=torch.promote_types(image.dtype, torch.float32), device="cpu")
    scratch = None if image.is_cpu and image.dtype == result.dtype else result.new_empty(image.shape[-2:])
    for index in np.ndindex(image.shape[:-2]):
        plane = image[index].detach()
        fill((plane if scratch is None else scratch.copy_(plane)).numpy(), result[index].numpy())
    return result.to(image)


def _grow_by_cubics(plane: np.ndarray, out: np.ndarray, *, wraps: bool) -> None:
    if wraps:
        down, across = np.divide(plane.shape, out.shape)
        to_source = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]])
        cv2.warpAffine(plane, to_source, out.shape[::-1], out, cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, cv2.BORDER_WRAP)
    else:
        cv2.resize(plane, out.shape[::-1], out, interpolation=cv2.INTER_CUBIC)
    out.clip(np.nanmin(plane), np.nanmax(plane), out=out)


def spread(image: Float[Tensor, "*batch h w"], size: Size) -> Float[Tensor, "*batch h2 w2"]:
    """Linear interpolation, for a smooth field. OpenCV is five times as fast at it as PyTorch."""
    if suits_opencv(image):
        return _each_plane(image, size, lambda plane, out: cv2.resize(plane, out.shape[::-1], out))
    planes = image.reshape(1, -1, *image.shape[-2:])
    return F.interpolate(planes, size, mode="bilinear").reshape(*image.shape[:-2], *size)


def as_tensor(length: int, device: torch.device) -> Tensor:
    """A length as a value in the graph, which keeps a symbolic one from being fixed."""
    return torch.ones(length, device=device).sum()


def blur(image: Float[Tensor, "c h w"], sigma: float, *, wraps: bool = False) -> Float[Tensor, "c h w"]:
    """Gaussian, on the CPU. A wide one is worked out on fewer pixels."""
    if torch.compiler.is_exporting():
        return _gaussian_weights(image.shape[1], sigma) @ image @ _gaussian_weights(image.shape[2], sigma).T
    size = image.shape[1], image.shape[2]
    step = max(1, int(sigma / 3))
    small = resize(image, (-(-size[0] // step), -(-size[1] // step)))
    margin = int(4 * sigma / step) + 1 if wraps else 0
    result = torch.empty_like(small, memory_format=torch.contiguous_format)
    for plane, target in zip(small.numpy(), result.numpy(), strict=True):
        padded = np.pad(plane, margin, "wrap")
        blurred = cv2.GaussianBlur(padded, (0, 0), sigma / step, borderType=cv2.BORDER_REFLECT)
        target[:] = blurred[margin : margin + plane.shape[0], margin : margin + plane.shape[1]]
    return resize(result, size, grow="cubic", wraps=wraps)


def _gaussian_weights(length: int, sigma: float) -> Float[Tensor, "length length"]:
    """For a line that is mirrored at both ends."""
    centres = torch.arange(length) + 0.5
    sources = torch.stack([centres, -centres, 2 * centres[-1] + 1 - centres])
    weights = torch.exp(-((centres[:, None, None] - sources) ** 2) / (2 * sigma**2)).sum(1)
    return weights / weights.sum(1, keepdim=True)
