"""What the daylight network's blocks are told of the whole frame's texture."""

from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.models.shared.layers import add_as_idle
from svbrdf.models.shared.normal_unet import surroundings
from svbrdf.models.shared.symmetry import Channels, SymmetricConv


class FrameTexture(nn.Module):
    """Moves each block's surroundings towards the whole frame's texture, as far as the two look like one surface.

    Whether grain is shading or colour shows only in its statistics, and a few blocks are a small sample of those.
    """

    def __init__(self, eighth: Channels) -> None:
        super().__init__()
        self.hidden = SymmetricConv(eighth * 4, eighth * 2, 1, gain=1.4)
        self.share_head = SymmetricConv(eighth * 2, eighth * 2, 1, gain=0.01)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *others: Any) -> None:
        add_as_idle(self, state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *others)

    def forward(self, blocks: Float[Tensor, "batch c h8 w8"], of_frame: Float[Tensor, "batch c2 1 1"] | None) -> Tensor:
        """Without `of_frame`, `blocks` cover the frame."""
        around = surroundings(blocks)
        gap = (mean_texture(blocks) if of_frame is None else of_frame) - around
        return around + gap * self.share_head(self.hidden(torch.cat([around, 3 * gap.abs()], dim=1)).relu())


def mean_texture(blocks: Float[Tensor, "batch c h8 w8"]) -> Float[Tensor, "batch c2 1 1"]:
    return torch.cat([blocks, F.relu(blocks)], dim=1).mean((2, 3), keepdim=True)
