"""Shapes that library materials lack: the slopes of a whole object, the mounds of a carving, and steps."""

import torch
from torch import Tensor

from svbrdf.data.augment import perlin
from svbrdf.data.draws import PER_MAP, Draws
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal


def formed(material: Material, draws: Draws, share: float) -> Material:
    """With the slopes of a form added: a bold one in `share` of the samples, and in the others at most a gentle one."""
    size, sometimes = material.size[0], draws.sometimes

    def waves(fewest: float, most: float) -> Tensor:
        """In pixels, with slopes of about 1."""
        cells = draws.log_uniform(fewest, most)
        return perlin(draws, size, cells) * (size / cells.view(-1, *PER_MAP))

    mounds = waves(0.4, 2) * sometimes(0.7, draws.uniform(0, 1.6, *PER_MAP))
    folds = (waves(1, 5).square() + 0.3).sqrt() * sometimes(0.4, draws.uniform(-0.5, 1.5, *PER_MAP))
    rim = waves(0.7, 4) + draws.normal(0, 1.5, *PER_MAP)
    # A step rises at once, and a boss rounds off towards its top.
    step = torch.sigmoid(rim / draws.log_uniform(0.25, 1.2, *PER_MAP)) * sometimes(
        0.35, draws.log_uniform(0.5, 7, *PER_MAP)
    )
    boss = (rim.clamp_min(0) + 0.1).sqrt() * sometimes(0.35, draws.uniform(0.5, 4.5, *PER_MAP))
    across, down = torch.gradient(mounds + folds + step + boss, dim=(3, 2))
    lean = draws.normal(0, 1, 2, 1, 1) * sometimes(0.4, draws.uniform(0, 0.8, *PER_MAP))
    bold = (torch.cat([-across, down], dim=1) + lean) * sometimes(share, draws.uniform(0.15, 0.95, *PER_MAP))
    # Were most smooth samples level, a network would learn to take a gentle slope for an error of the lamps.
    gentle = draws.normal(0, 1, 2, 1, 1) * sometimes(0.9, draws.log_uniform(0.02, 0.2, *PER_MAP))
    return Material(normal_from_tilt(tilt_from_normal(material.normal) + bold + gentle), *material.maps[1:])
