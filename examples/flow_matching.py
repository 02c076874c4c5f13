"""A network with a training step of its own: it samples materials by flow matching. From the checkout:

svbrdf train --config cpu --set network.kind=examples.flow_matching:FlowNetwork --out runs/flow
svbrdf predict photo.jpg --model runs/flow --code examples.flow_matching --out maps
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from svbrdf.material import Material, normal_from_tilt, tilt_from_normal
from svbrdf.models import OwnNetwork, TrainingBatch


def encode(material: Material) -> Tensor:
    """Nine channels of about -1 to 1."""
    tones = torch.cat([material.diffuse.sqrt(), material.roughness, material.specular.sqrt()], dim=1)
    return torch.cat([2 * tilt_from_normal(material.normal).clamp(-1, 1), 2 * tones - 1], dim=1)


def decode(state: Tensor) -> Material:
    diffuse, roughness, specular = ((state[:, 2:] + 1) / 2).clamp(0, 1).split([3, 1, 3], dim=1)
    return Material(normal_from_tilt(state[:, :2] / 2), diffuse.square(), roughness, specular.square())


class FlowNetwork(OwnNetwork):
    """Learns the straight path from noise, at time 0, to the maps of the photos, at time 1."""

    def __init__(self, width: int = 48, steps: int = 8) -> None:
        super().__init__()
        self.steps = steps
        self.look, self.read = nn.Conv2d(3, width, 5, padding=2), nn.Conv2d(9 + 1, width, 3, padding=1)
        self.blocks = nn.ModuleList(nn.Conv2d(width, width, 3, padding=far, dilation=far) for far in (1, 2, 4))
        self.steer, self.head = nn.Conv2d(width, width, 1), nn.Conv2d(width, 9, 3, padding=1)

    def condition(self, photos: Tensor) -> Tensor:
        each = self.look(torch.log(photos.flatten(0, 1) + 0.01) / 2 + 1)
        return each.unflatten(0, photos.shape[:2]).amax(1)

    def destination(self, state: Tensor, time: Tensor, condition: Tensor) -> Tensor:
        """Where the path through `state` ends."""
        features = condition + self.read(torch.cat([state * time, time.expand_as(state[:, :1])], dim=1))
        features = features + self.steer(F.silu(features).mean((2, 3), keepdim=True))
        for block in self.blocks:
            features = features + block(F.silu(features))
        return self.head(F.silu(features)).float()

    def training_step(self, batch: TrainingBatch) -> dict[str, Tensor]:
        """torch's generator is seeded for each step, so a resumed run draws the same noise."""
        target = encode(batch.material)
        time = torch.rand_like(target[:, :1, :1, :1])
        state = torch.randn_like(target).lerp(target, time)
        return {"flow": F.mse_loss(self.destination(state, time, self.condition(batch.photos)), target)}

    def forward(self, photos: Tensor) -> Material:
        """Euler steps from fresh noise."""
        condition, state = self.condition(photos), photos.new_empty(len(photos), 9, *photos.shape[-2:]).normal_()
        for step in range(self.steps):
            time = torch.full_like(state[:, :1, :1, :1], step / self.steps)
            state = state.lerp(self.destination(state, time, condition), 1 / (self.steps - step))
        return decode(state)
