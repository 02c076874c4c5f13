"""What changes from one aligned photo to the next as the lamp moves, without the colour."""

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material.resampling import blur

BLACK = 0.003
"""About the noise of a dark pixel."""

Photos = Float[Tensor, "n 3 h w"]


def shading_of(photos: Photos, usual: Tensor | slice = slice(None)) -> Float[Tensor, "n h w"]:
    """Each photo without its exposure, its fall-off and the colour, which the `usual` photos tell. 0 is flat."""
    grey = photos.mean(1)
    even = grey / blur(grey, max(grey.shape[1:]) / 16).clamp_min(BLACK)
    mean = even[usual].mean(0)
    # The floor quiets the noise of dark paint, and the limit quiets glints.
    shading = blur(((even - mean) / (mean + 0.1)).clamp(-1, 1), 0.8)
    shading = shading - blur(shading, 4)
    # A sheen adds the same light to dark and to light paint, and differs from paint to paint. That is no shading.
    logs = photos[usual].mean(0).add(BLACK).log()
    colours = blur(torch.cat([1 / (mean[None] + 0.1), logs - logs.mean(0)]), 0.8)
    colours = colours - blur(colours, 4)
    return shading - torch.tensordot(regress(shading, colours), colours, dims=1)


def regress(images: Float[Tensor, "n h w"], on: Float[Tensor, "k h w"]) -> Float[Tensor, "n k"]:
    on = on.flatten(1) - on.flatten(1).mean(1, keepdim=True)
    return images.flatten(1) @ on.T @ torch.linalg.pinv(on @ on.T, rtol=1e-4)


def main_patterns(shading: Float[Tensor, "n h w"]) -> tuple[Float[Tensor, "n 2"], Float[Tensor, "2 h w"]]:
    """The two strongest patterns, and each photo's amount of them. The amounts are orthonormal."""
    # A photo full of glints gets no more say than a typical one.
    sizes = shading.flatten(1).norm(dim=1) + 1e-9
    say = (sizes.median() / sizes).clamp_max(1).square()[:, None]
    weighted = shading.flatten(1) * say
    patterns = torch.linalg.eigh(weighted @ weighted.T)[1][:, -2:].T @ weighted
    loadings, mixing = torch.linalg.qr(regress(shading, patterns[:, None]))
    return loadings, (mixing @ patterns).view(2, *shading.shape[1:])
