"""Changing an image's size in a way that an export can trace with the sizes left open."""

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
