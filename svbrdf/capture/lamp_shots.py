"""Aligned photos under a moved lamp to shots: which photos serve, and where each one's lamp was."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture import lamps
from svbrdf.capture.framing import Framing
from svbrdf.capture.shots import FAR, MANY_LAMPS, Shots
from svbrdf.errors import UserError
from svbrdf.material import fit_size, resize

FEWEST_LAMPS = 3
_LOWEST = 4.0
"""Degrees of elevation. A lamp below them leaves nearly everything in shadow."""
_SIDE = 320
_NEAR = 6.0
"""Surface units. The lamps of an `.lp` file are far ones, unless their fall-off puts them nearer than this."""
_USUAL_CAMERA = 6.0


@dataclass(frozen=True)
class Lamps:
    used: list[int]
    left_out: dict[int, str]
    source: str
    """What told the directions."""
    exact: bool
    """Whether their elevations are known. Otherwise the depth of the relief is a guess."""
    sure: bool
    """See `lamps.Directions`."""


def light_shots(
    photos: Float[Tensor, "n 3 h w"],
    files: Sequence[Path],
    framing: Framing,
    *,
    directions: Float[Tensor, "n 3"] | None,
    light_from: Sequence[float | None],
    strays: Sequence[int],
    camera_known: bool,
) -> tuple[Lamps, Shots]:
    """`photos` are used up. Directions and azimuths are those in the whole photo. `strays` match no other photo."""
    size = photos.shape[-2], photos.shape[-1]
    small = torch.stack([resize(photo.float(), fit_size(size, min(_SIDE, max(size)))) for photo in photos])
    if small.mean() < 1e-4:
        raise UserError(f"{files[0]} and the other photos are too dark to show anything; expose them longer")
    left_out = dict.fromkeys(strays, "it is not in line with the others")
    azimuths = lamps.azimuths_in_names(files)
    if directions is None:
        off = lamps.named_off(files)
        if off is None and len(photos) > FEWEST_LAMPS:
            off = lamps.find_lamp_off(small)
        if off is not None:
            left_out[off] = "the lamp was off, so its light is subtracted from the others"
            for each in (photos, small):
                lamps.subtract_room_light(each, off)
    else:
        brightness = small.mean((1, 2, 3)) / directions[:, 2].clamp_min(0.05)
        for index, (up, level) in enumerate(zip(directions[:, 2], brightness, strict=True)):
            if up < math.sin(math.radians(_LOWEST)):
                left_out[index] = f"its lamp is less than {_LOWEST:g}° above the surface"
            elif level < 0.08 * brightness.median():
                left_out[index] = "it is dark, as if the lamp was off"
    used = [index for index in range(len(photos)) if index not in left_out]
    if len(used) < FEWEST_LAMPS:
        why = "".join(f"; {files[index].name}: {reason}" for index, reason in left_out.items())
        raise UserError(f"a moved lamp needs {FEWEST_LAMPS} photos with the lamp on, and there are {len(used)}{why}")
    for slot, index in enumerate(used):
        photos[slot] = photos[index]

    if directions is not None:
        angles = torch.atan2(directions[:, 1], directions[:, 0]).rad2deg().tolist()
        turned = torch.tensor([framing.azimuth(angle) for angle in angles]).deg2rad()
        sideways = directions[:, :2].norm(dim=1, keepdim=True) * torch.stack([turned.cos(), turned.sin()], dim=1)
        found, source = lamps.Directions(torch.cat([sideways, directions[:, 2:]], dim=1)[used]), "the .lp file"
    else:
        told = any(azimuth is not None for azimuth in light_from)
        given = [name if option is None else option for name, option in zip(azimuths, light_from, strict=True)]
        given = [None if (azimuth := given[index]) is None else framing.azimuth(azimuth) for index in used]
        source = "--light-from" if told else "the photos' names" if any(a is not None for a in given) else "the photos"
        if source == "the photos" and not lamps.light_moves(small[used]):
            raise UserError(
                f"{files[0]}: neither the camera nor the light seems to move; for one photo, use `svbrdf predict`"
            )
        found = lamps.estimate_directions(small[used], given)
    camera = framing.camera.tolist() if camera_known else [0, 0, FAR if directions is not None else _USUAL_CAMERA]
    shots = lamp_shots(photos[: len(used)], found.towards, camera, exact=directions is not None)
    return Lamps(used, left_out, source, directions is not None, found.sure), shots


def lamp_shots(
    photos: Float[Tensor, "n 3 h w"], towards: Float[Tensor, "n 3"], camera: Sequence[float], *, exact: bool
) -> Shots:
    """With the lamps at the distance that their fall-off tells.

    Many `exact` directions measure the broad shape too, as of a coin, so those lamps stay far if they can.
    """
    distance = lamps.lamp_distance(torch.stack([F.adaptive_avg_pool2d(photo.float(), 24) for photo in photos]), towards)
    if exact and distance > _NEAR:
        distance = FAR
    distance = min(distance, FAR if exact and len(photos) >= MANY_LAMPS else FAR / 4)
    return Shots(photos, towards * distance, torch.tensor(camera).float().expand(len(photos), 3), lamp=True)
