"""Train the packaged network of `--light auto` on simulated photos of the materials in DATA."""

from pathlib import Path

import click
import torch
from torch import Tensor
from tqdm import trange

from svbrdf.config import load_config
from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.feeds import feed
from svbrdf.data.library import Library
from svbrdf.data.pool import Pool
from svbrdf.io.weights import PACKAGED_LIGHT, write_tensors
from svbrdf.memory import keep_freed_memory
from svbrdf.models.light_classifier import FRAME, LightClassifier, light_cues, turned
from svbrdf.render import surface_points

BATCH = 64
FRAMES = {"data.size": FRAME, "data.window": 0, "augment.scale": [2, 8], "augment.coat": 0.45, "train.batch": BATCH}
SCENES = (
    {"scene.no_flash": 0, "scene.phone": 0.75},
    {"scene.name": "daylight", "scene.phone": 0.7, "scene.lamp": 0.2},
)
MATERIALS = {"data.procedural": 0.15, "data.procedural_count": 57, "data.refresh_steps": 10**6}
MATERIALS |= {"train.quick_start": False}


def with_dark_corners(photos: Tensor) -> Tensor:
    """A third of them, by up to 1.3 stops, as from a wide-open lens. A bright middle alone does not prove a flash."""
    strength = (1.35 * torch.rand(len(photos), 1, 1, 1) - 0.9).clamp_min(0)
    return photos * torch.exp(-strength * surface_points((FRAME, FRAME)).square().sum(0))


@torch.no_grad()
def simulate(data: Path, batches: int) -> tuple[Tensor, Tensor]:
    """Cues, and whether there was a flash. Both lights fall on the same materials, so those tell nothing."""
    flash, daylight = (
        load_config("packaged", {**FRAMES, **MATERIALS, "data.paths": str(data), **scene}) for scene in SCENES
    )
    pool, bank = Pool(Library(flash), flash, torch.device("cpu")), noise_bank(0, FRAME)
    cues = []
    for step in trange(batches, desc="Simulating"):
        pool.advance(step)
        # A second photo is taken from further aside, as those of a capture are.
        draws, count = Draws(draw_table(0, step, BATCH), bank), 2 if step % 4 == 1 else 1
        photos = feed(pool.atlases(), draws, flash if step % 2 else daylight, count).photos[:, -1]
        cues.append(light_cues(photos if step % 2 else with_dark_corners(photos)))
    return torch.cat(cues), (torch.arange(batches) % 2).repeat_interleave(BATCH).float()


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--batches", default=700, help=f"Of {BATCH} simulated photos.")
@click.option("--steps", default=5000)
def main(data: Path, batches: int, steps: int) -> None:
    keep_freed_memory()
    torch.manual_seed(0)
    (cues, flash), network = simulate(data, batches), LightClassifier()
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, steps, pct_start=0.1)
    for step in trange(steps, desc="Training"):
        rows = torch.randint(len(cues), (2 * BATCH,))
        optimizer.zero_grad()
        odds = network(turned(cues[rows], step % 8))
        torch.nn.functional.binary_cross_entropy_with_logits(odds, flash[rows]).backward()
        optimizer.step()
        schedule.step()
    write_tensors(PACKAGED_LIGHT, "light", {name: value.half() for name, value in network.state_dict().items()}, {})


if __name__ == "__main__":
    main()
