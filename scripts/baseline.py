"""The plain way to train, as the open PyTorch port does it: what benchmark.py measures against.

The paper-2018 network in eager float32 at batch 8, photos rendered one at a time on the CPU, and the
rendering loss looped over samples and lights.
"""

import math
import random

import torch
from torch import Tensor

from svbrdf.config import load_config
from svbrdf.data.draws import Draws, draw_table
from svbrdf.data.procedural import held_out_materials
from svbrdf.losses import draw_probes, log_renders
from svbrdf.material import Material
from svbrdf.models import build_network
from svbrdf.render import Scene, render, surface_points

BATCH, SIZE = 8, 256
CONFIG = load_config("paper-2018")


class Baseline:
    def __init__(self, device: torch.device) -> None:
        self.device, self.steps = device, 0
        self.materials = held_out_materials(9, SIZE + 32)
        self.points = surface_points((SIZE, SIZE), device)[None]
        self.network = build_network(CONFIG.network).to(device)
        self.optimizer = torch.optim.Adam(self.network.parameters(), 2e-5, (0.5, 0.999))

    def feed(self) -> tuple[Tensor, Material]:
        photos, materials = [], []
        for _ in range(BATCH):
            material = self._crop().blended(self._crop(), torch.tensor(random.uniform(0.1, 0.9)))
            light = random.uniform(-0.75, 0.75), random.uniform(-0.75, 0.75), 2.197
            radiance = render(material, Scene.point(light, (0, 0, 2.75), 13 * math.pi))
            photos.append((radiance + 0.005 * torch.randn_like(radiance)).clamp(0, 1))
            materials.append(material)
        return torch.stack(photos)[:, None].to(self.device), Material.stack(materials).to(self.device)

    def loss(self, predicted: Material, target: Material) -> Tensor:
        self.steps += 1
        scene = draw_probes(Draws(draw_table(0, self.steps, BATCH).to(self.device)), CONFIG.loss, SIZE).scene
        terms = []
        for sample in range(BATCH):
            pair = predicted[sample : sample + 1], target[sample : sample + 1]
            for light, camera in zip(scene.light[sample], scene.camera[sample], strict=True):
                one = Scene(light=light[None, None], camera=camera[None, None], intensity=scene.intensity)
                ours, theirs = (log_renders(material, self.points, one, CONFIG.loss) for material in pair)
                terms.append((ours - theirs).abs().mean())
        return torch.stack(terms).mean()

    def step(self) -> None:
        photos, target = self.feed()
        loss = self.loss(self.network(photos, self.points.expand(BATCH, -1, -1, -1)).material, target)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        loss.item()

    def _crop(self) -> Material:
        top, left = random.randrange(33), random.randrange(33)
        return self.materials[random.randrange(9), :, top : top + SIZE, left : left + SIZE]
