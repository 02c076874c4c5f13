"""A network with one more map. Training scores it against the targets' height, and `predict` saves it:

svbrdf train --config cpu --set network.kind=examples.height_head:HeightNetwork --out runs/height
svbrdf predict photo.jpg --model runs/height --code examples.height_head --out maps
"""

import torch
from torch import Tensor, nn

from svbrdf.material import Material
from svbrdf.models import OwnNetwork


class HeightNetwork(OwnNetwork):
    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.look = nn.Conv2d(3, width, 5, padding=2)
        self.blocks = nn.ModuleList(nn.Conv2d(width, width, 3, padding=far, dilation=far) for far in (1, 2, 4))
        self.head, self.height_head = nn.Conv2d(width, 9, 3, padding=1), nn.Conv2d(width, 1, 3, padding=1)

    def forward(self, photos: Tensor) -> Material:
        each = self.look(torch.log(photos.flatten(0, 1) + 0.01) / 2 + 1)
        features = each.unflatten(0, photos.shape[:2]).amax(1)
        for block in self.blocks:
            features = features + block(features.relu())
        # A crop of data.size pixels is 2 units wide, and most relief is about a hundredth of that.
        return self.to_material(self.head(features)).with_extras(height=0.02 * self.height_head(features))
