"""The pattern of the roughness, from the patterns of colour and relief.

One photo shows gloss only where it mirrors the light. But gloss follows what can be seen everywhere: mortar is paler
than its bricks, dust lies in hollows, and rust is redder than steel. Which way it follows depends on the surface, so
the network gives each of these features a weight, and the features give the pattern its sharpness.
"""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.material import Material
from svbrdf.material.maps import DARK
from svbrdf.models.shared.cues import chroma, compress
from svbrdf.models.shared.layers import add_as_idle, box_mean, enlarge, gradient, local_mean
from svbrdf.models.shared.symmetry import SCALAR, Channels, SymmetricConv
from svbrdf.render.sensor import binomial_blur

_FEATURES = 10
_LEVEL_BLOCKS = 5
"""Blocks of 8 pixels across. What is finer counts as pattern."""


class RoughnessPattern(nn.Module):
    def __init__(self, channels: Channels) -> None:
        super().__init__()
        self.hidden = SymmetricConv(channels, channels * 2, 1)
        self.weights = SymmetricConv(channels * 2, SCALAR * _FEATURES, 1, gain=0.01)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *others: Any) -> None:
        add_as_idle(self, state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *others)

    def forward(
        self, material: Material, blocks: Float[Tensor, "batch c h8 w8"], mean_albedo: Float[Tensor, "batch 3 1 1"]
    ) -> Material:
        """`blocks` are the U-Net's features at an eighth of the size, and `mean_albedo` is of the whole frame."""
        weights = enlarge(self.weights(self.hidden(blocks).relu()), 8)
        with torch.no_grad(), torch.autocast(blocks.device.type, enabled=False):
            features = _features(material, mean_albedo)
        odds = torch.exp(0.1 * (weights * features).sum(1, keepdim=True).clamp(-40, 40))
        return replace(material, roughness=material.roughness * odds / (1 + material.roughness * (odds - 1)))


class FrameGloss(nn.Module):
    """Trades each place's own guess at the level of the gloss for the whole frame's."""

    share: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("share", torch.ones(1))

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *others: Any) -> None:
        add_as_idle(self, state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *others)

    def forward(self, gloss: Float[Tensor, "batch 2 h w"], of_frame: Float[Tensor, "batch 2 1 1"] | None) -> Tensor:
        """Only the roughness, which comes first, keeps a fine pattern. Without `of_frame`, `gloss` covers the frame."""
        around = enlarge(box_mean(F.avg_pool2d(gloss[:, :1], 8), _LEVEL_BLOCKS), 8)
        level = gloss.mean((2, 3), keepdim=True) if of_frame is None else of_frame
        return gloss + self.share * (level - torch.cat([around, gloss[:, 1:]], dim=1))


def _features(material: Material, mean_albedo: Tensor) -> Float[Tensor, "batch 10 h w"]:
    """Brightness and hue against the frame and against the surroundings; the grain; and how steep and hollow it is."""
    logs = torch.log((material.diffuse + material.specular + DARK) / (mean_albedo + DARK))
    color = torch.cat([logs.mean(1, keepdim=True), 2 * chroma(logs)], dim=1)
    nearby = color - local_mean(color)
    grain = 2 * (color[:, :1] - binomial_blur(color[:, :1]))
    lean = material.normal[:, :2]
    steepness, changes = (lean.square().sum(1, keepdim=True) + 1e-6).sqrt(), gradient(lean, "replicate")
    hollowness = -2 * (changes[:, :1] + changes[:, 3:])
    return compress(torch.cat([color, nearby, grain, nearby[:, :1].abs(), steepness, hollowness], dim=1))
