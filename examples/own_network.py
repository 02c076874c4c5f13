"""A network of your own. From the checkout:

svbrdf train --config cpu --set network.kind=examples.own_network:TinyNetwork --out runs/tiny
svbrdf predict photo.jpg --model runs/tiny --code examples.own_network --out maps
"""

import torch
from torch import Tensor, nn

from svbrdf.material import Material
from svbrdf.models import OwnNetwork


class TinyNetwork(OwnNetwork):
    """Features of each photo, pooled over the photos, and steered by their mean over the frame."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            nn.Conv2d(3, width, 5, padding=2),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1),
        )
        self.steer = nn.Conv2d(width, width, 1)
        self.head = nn.Conv2d(width, 9, 3, padding=1)

    def forward(self, photos: Tensor) -> Material:
        each = self.encode(torch.log(photos.flatten(0, 1) + 0.01))
        features = each.unflatten(0, photos.shape[:2]).amax(1)
        features = features + self.steer(features.mean((2, 3), keepdim=True))
        return self.to_material(self.head(features.relu()))
