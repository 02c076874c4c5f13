"""The U-Net's output as a correction to the flat baseline."""

import math
from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.compiling import compilable
from svbrdf.material import DIELECTRIC_SPECULAR, Material, normal_from_tilt
from svbrdf.models.shared.cues import Cues, direct_tilt
from svbrdf.models.shared.layers import CUE_DARK

OUTPUT_CHANNELS = 14


def split_output(output: Float[Tensor, "batch 14 h w"]) -> tuple[Tensor, ...]:
    """What `to_material` takes. Compiled with it, the split makes a CPU's backward pass ten times as slow."""
    return output.split([2, 1, 1, 1, 1, 3, 1, 3, 1], 1)


@compilable()
def to_material(
    output: Sequence[Tensor],
    cues: Cues,
    log_typical: Float[Tensor, "batch 3 1 1"],
    relief: Float[Tensor, "batch 2 h w"] | float,
) -> tuple[Material, Float[Tensor, "batch 1 h w"]]:
    """The maps, and how far each pixel's colour was filled in. An output of zero is nearly the flat baseline.

    `log_typical` is the surface's colour away from highlights, and `relief` a tilt to add.
    """
    *shape, highlight, fill, albedo, roughness, specular, tint = output
    normal = normal_from_tilt(direct_tilt(shape, cues) + relief)

    # A dielectric's highlight is white and adds to the colour below it, so it is subtracted; the floor is soft.
    flat = cues.flat
    kept = flat - CUE_DARK - 0.3 * highlight * flat.mean(1, keepdim=True)
    kept = (kept + torch.sqrt(kept * kept + (0.1 * flat) ** 2)) / 2
    # Where a highlight hides the colour altogether, the typical one stands in.
    fill = torch.sigmoid(2 * fill + 5 * cues.clipped - 3)
    log_diffuse = torch.lerp(kept.log(), log_typical, fill) + 0.5 * albedo + albedo.mean(1, keepdim=True)
    diffuse = log_diffuse.clamp_max(2).exp()
    # Saturates towards 1 without a kink, so that too bright a guess still has a gradient.
    diffuse = diffuse * (1 + diffuse.square().square().square()).sqrt().sqrt().rsqrt()

    hue = torch.lerp(cues.log_flat, log_typical, fill)
    hue = hue - hue.mean(1, keepdim=True)
    odds = math.log(DIELECTRIC_SPECULAR / (1 - DIELECTRIC_SPECULAR))
    specular = torch.sigmoid(odds + 0.5 * specular + specular.mean(1, keepdim=True) + tint * hue)
    return Material(normal, diffuse, torch.sigmoid(0.4 + roughness), specular), fill
