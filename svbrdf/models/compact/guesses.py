"""Guesses at the height, one for each octave of detail, that the compact network weighs instead of relearning.

Two things in a photo speak of height. Hollows tend to be dark. And a slope that faces the light is bright, so
the divergence of `lean` is about minus the Laplacian of the height. How far to trust each depends on the material
and on the octave, which is what the network decides. Slopes made this way have no curl, as real ones have none.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.compiling import compilable
from svbrdf.models.shared.cues import Cues, compress, local_contrast
from svbrdf.models.shared.layers import gradient

_WAVELENGTHS = (1.0, 1.3, 2.4, 4.0)
"""Of each octave, in pixels over 2π: what brings their slopes to one size."""
GUESSES = 2 * len(_WAVELENGTHS)


@compilable()
def height_guesses(cues: Cues) -> Float[Tensor, "batch 8 h w"]:
    """In pixels, up to a gain."""
    slopes = gradient(cues.lean)
    source = torch.cat(
        [compress(local_contrast(cues.log_flat.mean(1, keepdim=True))), slopes[:, :1] + slopes[:, 3:]], 1
    )
    guesses = []
    for octave, wavelength in enumerate(_WAVELENGTHS):
        band = source
        if octave < len(_WAVELENGTHS) - 1:
            source = _blur(source, 2**octave)
            band = band - source
        brightness, divergence = band.split(1, dim=1)
        guesses += [brightness * wavelength, divergence * wavelength**2]
    return torch.cat(guesses, dim=1)


def height_tilt(
    guesses: Float[Tensor, "batch 8 h w"], gains: Float[Tensor, "batch 8 h w"]
) -> Float[Tensor, "batch 2 h w"]:
    return -0.3 * gradient((guesses * gains).sum(1, keepdim=True))


def _blur(image: Tensor, step: int) -> Tensor:
    """A binomial kernel with its taps `step` apart: one level of the à trous wavelet transform."""
    padded = F.pad(image, (step,) * 4)
    rows = (padded[..., : -2 * step, :] + padded[..., 2 * step :, :]).add_(padded[..., step:-step, :], alpha=2)
    return (rows[..., : -2 * step] + rows[..., 2 * step :]).add_(rows[..., step:-step], alpha=2).div_(16)
