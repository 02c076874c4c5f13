"""The U-Net that learns the normals. Networks hold it as `relief`, which is its name in the weights files.

Its blocks are gated, because a slope is a product of the local shading and of how far that can be trusted. It is
symmetric under turns and mirrors, and sees only its surroundings and a few numbers about the whole frame,
so it can learn on small crops.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.compiling import compilable
from svbrdf.config.networks import SurveyConfig
from svbrdf.material import normal_from_tilt
from svbrdf.models.network import pooled_features
from svbrdf.models.shared.cues import JOINT, PHOTO, Cues, direct_tilt
from svbrdf.models.shared.layers import box_mean, channels_last, double, enlarge, gradient, modulate
from svbrdf.models.shared.symmetry import SCALAR, VECTOR, SymmetricConv, hidden_channels
from svbrdf.models.shared.texture import GRAIN, STATISTICS, SUMMARY, block_statistics, read_grain

_OUTPUT = VECTOR + SCALAR * 3
"""What `direct_tilt` takes, and a height."""
ABOUT = SUMMARY + SCALAR * 2
"""What it is told of the whole frame."""
_NEIGHBOURHOOD = 7
"""Blocks of 8 pixels across, over which features are averaged."""


class Gated(nn.Module):
    def __init__(self, channels: Any, layer: Callable[..., nn.Module] = SymmetricConv) -> None:
        super().__init__()
        self.look, self.write = layer(channels, channels * 2), layer(channels, channels, 1, gain=0.3)

    @compilable()
    def forward(self, features: Tensor) -> Tensor:
        value, gate = self.look(features * (features.square().mean(1, keepdim=True) + 0.05).rsqrt()).chunk(2, dim=1)
        return self.write(value * F.relu(gate)).add_(features)


class NormalUNet(nn.Module):
    def __init__(self, config: SurveyConfig) -> None:
        super().__init__()
        self.pooling = config.pooling
        half, quarter, eighth = map(hidden_channels, config.relief_widths)
        self.stem, self.photo_stem = SymmetricConv(JOINT + GRAIN, half, 4, 2, 1.4), SymmetricConv(PHOTO, half, 2, 2)
        self.down_half = Gated(half)
        self.to_quarter, self.down_quarter = SymmetricConv(half, quarter, 4, 2), Gated(quarter)
        self.to_eighth, self.down_eighth = SymmetricConv(quarter, eighth, 2, 2), Gated(eighth)
        self.statistics = SymmetricConv(STATISTICS, eighth, 1)
        self.frame = SymmetricConv(ABOUT, eighth * 2, 1)
        self.around = SymmetricConv(eighth * 2, eighth * 2, 1, gain=1.4)
        self.steer_eighth, self.up_eighth = SymmetricConv(eighth * 2, eighth * 2, 1, gain=0.3), Gated(eighth)
        self.steer_quarter, self.up_quarter = SymmetricConv(eighth, quarter * 2, 1, gain=0.3), Gated(quarter)
        self.steer_half, self.up_half = SymmetricConv(quarter, half * 2, 1, gain=0.3), Gated(half)
        # Each level adds to the output at twice its own resolution.
        self.heads = nn.ModuleList(
            SymmetricConv(level, _OUTPUT.unshuffled(), 1, gain=0.01) for level in (half, quarter, eighth)
        )

    def forward(self, cues: Cues, each: Float[Tensor, "all 5 h w"], about: Tensor) -> Float[Tensor, "batch 3 h w"]:
        return self.normal(self.levels(cues, each, about), cues)

    def normal(self, levels: list[Tensor], cues: Cues) -> Float[Tensor, "batch 3 h w"]:
        return _normal([head(level) for head, level in zip(self.heads, levels, strict=True)], cues)

    def levels(self, cues: Cues, each: Tensor, about: Tensor, more: Tensor | float = 0.0) -> list[Tensor]:
        half, quarter, eighth = self.encode(cues, each, more)
        return self.decode([half, quarter, eighth], surroundings(eighth), about)

    def encode(self, cues: Cues, each: Tensor, more: Tensor | float = 0.0) -> list[Tensor]:
        """Features at 1/2, 1/4 and 1/8 of the size, with `more` added to the first layer's output."""
        joint, statistics = _inputs(cues)
        pooled = pooled_features(self.photo_stem, each, len(joint), self.pooling)
        half = self.stem(joint).add_(pooled).add_(more)
        del joint, pooled
        half = self.down_half(half)
        quarter = self.down_quarter(self.to_quarter(half))
        return [half, quarter, self.down_eighth(self.to_eighth(quarter) + self.statistics(statistics))]

    def decode(self, encoded: list[Tensor], around: Tensor, about: Tensor) -> list[Tensor]:
        """The decoder's features at the same sizes, steered by each block's `surroundings`."""
        half, quarter, eighth = encoded
        eighth = self.up_eighth(modulate(eighth, self.steer_eighth(F.relu(self.around(around) + self.frame(about)))))
        quarter = self.up_quarter(modulate(quarter, double(self.steer_quarter(eighth))))
        half = self.up_half(modulate(half, double(self.steer_half(quarter))))
        return [half, quarter, eighth]


def surroundings(blocks: Float[Tensor, "batch c h8 w8"]) -> Float[Tensor, "batch c2 h8 w8"]:
    return box_mean(torch.cat([blocks, F.relu(blocks)], dim=1), _NEIGHBOURHOOD)


@compilable()
def _inputs(cues: Cues) -> tuple[Tensor, Tensor]:
    return torch.cat([cues.joint, channels_last([read_grain(cues)])], dim=1), block_statistics(cues)


@compilable()
def _normal(outputs: list[Tensor], cues: Cues) -> Tensor:
    """Part of the slopes is the gradient of a height. That has no curl, like a real surface, and so couples x and y."""
    fine, middle, coarse = (F.pixel_shuffle(output.float(), 2) for output in outputs)
    # A height is in its own level's pixels.
    to_finer = torch.where(torch.arange(len(_OUTPUT), device=fine.device) < len(_OUTPUT) - 1, 1, 2)[:, None, None]
    output = enlarge(enlarge(coarse * to_finer, 2).add_(middle) * to_finer, 2).add_(fine)
    *shape, height = output.split([2, 1, 1, 1], 1)
    return normal_from_tilt(direct_tilt(shape, cues) - 0.3 * gradient(height, "replicate"))
