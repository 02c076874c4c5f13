"""Teach one survey to answer as NEW does where a surface has a label, and as OLD does elsewhere.

Any further run of the flash network also moves what it gives on real photos, mostly for the worse. This keeps only
what `packaged-labels` was run for. The photos are simulated from the materials in DATA.
"""

import dataclasses
from pathlib import Path

import click
import torch
from torch import Tensor
from tqdm import trange

from svbrdf.cli import options
from svbrdf.config import load_config
from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.feeds import Batch, feed, photo_count
from svbrdf.data.library import Library
from svbrdf.data.pool import Pool
from svbrdf.io.weights import read_weights, write_weights
from svbrdf.memory import keep_freed_memory
from svbrdf.models import Hints, Network
from svbrdf.models.shared.layers import to_grid
from svbrdf.prediction.predictor import Predictor

BATCH = 16
SETTINGS = {"data.procedural_count": 57, "data.refresh_steps": 10**6, "train.quick_start": False, "train.batch": BATCH}
HINTS = Hints(), Hints(), Hints(), Hints(distance=2.0), Hints(metal=True), Hints(intensity=24, metal=False)


def answers(network: Network, batch: Batch, hints: Hints) -> list[Tensor]:
    """All that the U-Net is told, each scaled by how much it matters."""
    survey = network.survey(batch.photos, batch.points, hints)
    light, level = survey.light, survey.flat.detach().mean((1, 2, 3, 4)).view(-1, 1, 1, 1)
    colors = [4 * torch.asinh(image / level) for image in (survey.color, survey.highlights.flatten(1, 2))]
    camera = [3 * light.flash, 2 * light.log_shading(to_grid(batch.points, 8)), survey.exposure.log(), survey.flash]
    return [*colors, *camera, 2 * survey.gloss, survey.smoother, survey.gain, 2 * survey.about]


@click.command(help=__doc__)
@click.argument("old", type=options.PATH)
@click.argument("new", type=options.PATH)
@click.argument("data", type=options.PATH)
@click.option("--out", type=options.PATH, required=True, help="The weights file to write.")
@click.option("--steps", default=2400)
def main(old: Path, new: Path, data: Path, out: Path, steps: int) -> None:
    keep_freed_memory()
    *teachers, network = (Predictor.load(model, "cpu").network for model in (old, new, new))
    settings = {**SETTINGS, "data.paths": str(data)}
    configs = [load_config("packaged-labels", {**settings, "augment.label": share}) for share in (0, 1)]
    pool, bank = Pool(Library(configs[0]), configs[0], torch.device("cpu")), noise_bank(0, configs[0].data.size)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-4, steps, pct_start=0.05)
    for step in trange(steps):
        pool.advance(step)
        labelled = step % 5 == 4
        config, hints = configs[labelled], HINTS[step % len(HINTS)]
        batch = feed(
            pool.atlases(), Draws(draw_table(0, step, BATCH), bank), config, photo_count(config.scene, 0, step)
        )
        with torch.no_grad():
            wanted = answers(teachers[labelled], batch, hints)
        optimizer.zero_grad()
        pairs = zip(answers(network, batch, hints), wanted, strict=True)
        torch.stack([(ours - theirs).abs().mean() for ours, theirs in pairs]).sum().backward()
        optimizer.step()
        schedule.step()
    write_weights(out, dataclasses.replace(read_weights(new), tensors=network.state_dict()))


if __name__ == "__main__":
    main()
