"""A small network that tells photos with a flash from those without. `scripts/train_light_classifier.py` trains it."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from svbrdf.models.shared.fields import centred, log_color
from svbrdf.models.shared.layers import SURVEY_DARK, Residual, channels_last, conv, linear, to_grid
from svbrdf.render import surface_points

FRAME = 64
"""The side of the photos that it reads, whatever their aspect."""
_CELLS = 16


def light_cues(photos: Float[Tensor, "batch 3 64 64"]) -> Float[Tensor, "batch 9 16 16"]:
    """Each cell's colour, and the darkest, the brightest and the contrast in it. Turning a photo only turns these."""
    grey = torch.log(photos.mean(1, keepdim=True) + SURVEY_DARK)
    logs, cells = log_color(to_grid(photos, _CELLS)), nn.functional.pixel_unshuffle(grey, FRAME // _CELLS)
    extremes = torch.cat([cells.amin(1, keepdim=True), cells.amax(1, keepdim=True)], dim=1)
    contrast = 0.5 * torch.log(cells.std(1, keepdim=True) + 0.01) + 1.3
    planes = torch.asinh(8 * centred(torch.cat([logs, extremes], dim=1))), contrast, 2 * centred(contrast)
    return torch.cat([*planes, 0.6 * logs[:, :1] + 1], dim=1)


class LightClassifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cells = nn.Sequential(conv(10, 24, 3, 1, 1.4), nn.ReLU(), conv(24, 32, 2, 2), Residual(32))
        self.frame = nn.Sequential(
            conv(32, 48, 2, 2, 1.4), nn.ReLU(), nn.Flatten(), linear(48 * 16, 96, 1.4), nn.ReLU()
        )
        self.head = nn.Sequential(linear(96 + 64, 64, 1.4), nn.ReLU(), linear(64, 1, 0.1))

    def forward(self, cues: Float[Tensor, "batch 9 16 16"]) -> Float[Tensor, " batch"]:
        """Log odds of a flash."""
        radius2 = surface_points((_CELLS, _CELLS), cues.device).square().sum(0).expand_as(cues[:, :1])
        cells = self.cells(channels_last([cues, 2 * radius2 - 1.3]))
        return self.head(torch.cat([self.frame(cells), cells.mean((2, 3)), 0.5 * cells.amax((2, 3))], dim=1))[:, 0]

    def log_odds(self, photos: Float[Tensor, "n 3 64 64"]) -> Float[Tensor, " n"]:
        """The mean over a photo's eight turns and mirrors."""
        cues = light_cues(photos)
        return torch.stack([self(turned(cues, index)) for index in range(8)]).mean(0)


def turned(images: Tensor, index: int) -> Tensor:
    """One of the eight symmetries of a square."""
    return (images.mT if index >= 4 else images).rot90(index % 4, (-2, -1))
