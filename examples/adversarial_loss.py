"""A loss with weights and an optimiser of its own: a critic of patches of the maps. From the checkout:

svbrdf train --config cpu --set loss.extra=examples.adversarial_loss:Adversarial=0.05 --out runs/adversarial
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from svbrdf.material import Material
from svbrdf.models import TrainingBatch


class Adversarial(nn.Module):
    """The run moves, saves and resumes the critic and its optimiser, and averages its gradients over processes."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.critic = nn.Sequential(
            nn.Conv2d(10, width, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(width, 2 * width, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(2 * width, 1, 3, padding=1),
        )
        self.optimizer = torch.optim.Adam(self.critic.parameters(), 2e-4, betas=(0.5, 0.99))

    def judge(self, material: Material) -> Tensor:
        """For each patch, the log odds that it is a true material's."""
        return self.critic(torch.cat([4 * material.normal, *material.maps[1:]], dim=1))

    def forward(self, predicted: Material, target: Material) -> dict[str, Tensor]:
        fake, real = self.judge(predicted.map(Tensor.detach)), self.judge(target)
        critic_loss = F.softplus(fake).mean() + F.softplus(-real).mean()
        self.optimizer.zero_grad()
        critic_loss.backward()
        self.optimizer.step()
        # The network learns from "loss". The other values are only drawn in TensorBoard.
        return {"loss": F.softplus(-self.judge(predicted)).mean(), "critic": critic_loss.detach()}

    def validation_step(self, predicted: Material, batch: TrainingBatch) -> dict[str, Tensor]:
        belief = self.judge(predicted).sigmoid()
        return {"critic_fooled": belief.mean(), "critic_belief": belief}
