"""What photos under lamps leave open, settled by taking a surface for level where it may be.

Unequal lamps make a flat surface seem to lean, and near ones make it seem a dome.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import NEAREST
from svbrdf.color import luminance
from svbrdf.material import fit_size, normal_from_tilt, tilt_from_normal
from svbrdf.material.maps import DARK
from svbrdf.material.resampling import blur, resize
from svbrdf.refinement.rigs import LampRig
from svbrdf.render import surface_points

_CELLS, _FEWEST_CELLS = 24, 8
_LEVEL_SHARE = 0.35
_CARVED, _CARVED_BY_HAND = 0.09, 0.2
"""A surface is a carving or a figure if `_LEVEL_SHARE` of it cannot be levelled to within this slope. A lamp that is
held by hand is likelier to be near and uneven than a rig's."""
_GENTLE = 0.15


def levelled(normal: Float[Tensor, "3 h w"], color: Float[Tensor, "3 h w"], rig: LampRig) -> Float[Tensor, "3 h w"]:
    """The normals without the lean and the dome that leave most of them level, as around a boss.

    The lamps of `rig` move to the distance that explains that dome. A carving or a figure keeps its form.
    """
    size, brightness = normal.shape[-2:], luminance(color)
    cells, points = fit_size(size, _CELLS), surface_points(size)[:2]
    # A black backdrop is flat whatever the lamps are.
    shown = (brightness > 0.1 * brightness.mean() + DARK / 2).float()
    kept = resize(shown, cells)[0] > 0.5
    if kept.sum() < _FEWEST_CELLS:
        return normal
    broad = tilt_from_normal(blur(resize(normal * shown, cells), 0.7))[:, kept]

    # From the distance D, a lamp at the elevation e tilts the normals outwards by 3 sin(e) / D a unit.
    outwards = 3 * F.normalize(rig.lights, dim=1)[:, 2].mean().item()
    domes = outwards * (torch.linspace(0, 1 / NEAREST, 81) - rig.nearness.item())
    left = broad - domes[:, None, None] * resize(points, cells)[:, kept]
    leans = left.median(2, keepdim=True).values
    uneven, best = (left - leans).norm(dim=1).quantile(_LEVEL_SHARE, dim=1).min(0)
    share = 1 / (1 + (uneven / (_CARVED if rig.positions_known else _CARVED_BY_HAND)) ** 6)
    rig.move_lamps((share * domes[best]).item() / outwards)
    return normal_from_tilt(tilt_from_normal(normal) - share * shown * (leans[best, ..., None] + domes[best] * points))


def without_gentle_slopes(normal: Float[Tensor, "3 h w"]) -> Float[Tensor, "3 h w"]:
    """For fitting the rig. A camera that is nearer than thought makes gloss seem to slope, and would stay unnoticed."""
    tilt = tilt_from_normal(normal)
    broad = blur(tilt, max(tilt.shape) / 16)
    return normal_from_tilt(tilt - broad * torch.exp(-(broad.norm(dim=0) / _GENTLE).square()))
