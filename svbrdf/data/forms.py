"""Shapes that library materials lack: the slopes of a whole object, the mounds of a carving, and steps."""

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.data.augment import perlin
from svbrdf.data.coats import Value
from svbrdf.data.draws import Draws
from svbrdf.material import Material, normal_from_tilt, tilt_from_normal

_ONE = (1, 1, 1)


def draw_form(draws: Draws, share: float, size: int) -> Float[Tensor, "batch 2 size size"]:
    """The tilts of a height field. It is bold in `share` of the samples, and in the others at most a gentle slope."""

    def sometimes(chance: float, value: Value) -> Value:
        return value * draws.chance(chance, *_ONE)

    def waves(fewest: float, most: float) -> Tensor:
        """In pixels, with slopes of about 1."""
        cells = draws.log_uniform(fewest, most)
        return perlin(draws, size, cells) * (size / cells.view(-1, *_ONE))

    mounds = waves(0.4, 2) * sometimes(0.7, draws.uniform(0, 1.6, *_ONE))
    folds = (waves(1, 5).square() + 0.3).sqrt() * sometimes(0.4, draws.uniform(-0.5, 1.5, *_ONE))
    rim = waves(0.7, 4) + draws.normal(0, 1.5, *_ONE)
    # A step rises at once, and a boss rounds off towards its top.
    step = torch.sigmoid(rim / draws.log_uniform(0.25, 1.2, *_ONE)) * sometimes(0.35, draws.log_uniform(0.5, 7, *_ONE))
    boss = (rim.clamp_min(0) + 0.1).sqrt() * sometimes(0.35, draws.uniform(0.5, 4.5, *_ONE))
    across, down = torch.gradient(mounds + folds + step + boss, dim=(3, 2))
    lean = draws.normal(0, 1, 2, 1, 1) * sometimes(0.4, draws.uniform(0, 0.8, *_ONE))
    bold = (torch.cat([-across, down], dim=1) + lean) * sometimes(share, draws.uniform(0.15, 0.95, *_ONE))
    # Were most smooth samples level, a network would learn to take a gentle slope for an error of the lamps.
    return bold + draws.normal(0, 1, 2, 1, 1) * sometimes(0.9, draws.log_uniform(0.02, 0.2, *_ONE))


def formed(material: Material, form: Float[Tensor, "batch 2 h w"]) -> Material:
    return Material(normal_from_tilt(tilt_from_normal(material.normal) + form), *material.maps[1:])
