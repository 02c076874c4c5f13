"""Lamp sets as subjects of a test: a fixed camera, a moved lamp, and an `.lp` file of its directions."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.lamp_shots import lamp_shots
from svbrdf.capture.shots import FAR, Shots
from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.photography import Light
from svbrdf.io.lamp_positions import LampPositions, read_lamp_positions
from svbrdf.io.photos import common_size, read_photo
from svbrdf.material import Material, centre_window
from svbrdf.material.resampling import resample
from svbrdf.refinement.fitting import refine_material
from svbrdf.refinement.starts import flat_start
from svbrdf.render import standard

REFERENCE_NORMAL = "reference_normal.png"
_LOWEST = 20
"""Degrees of elevation."""


@dataclass(frozen=True)
class LampCase(RealCase):
    """Its first four lamps are those nearest 45° up at the top, bottom, right and left; then ever the farthest."""

    @staticmethod
    def load(path: Path) -> "LampCase":
        lamps = tested_lamps(path)
        common_size(lamps.files)
        photos = torch.stack([_square(file).clamp(0, 1) for file in lamps.files])
        cameras = torch.tensor([0, 0, FAR]).expand(len(photos), 3)
        reference = path.parent / REFERENCE_NORMAL
        normal = 2 * _square(reference, "linear") - 1 if reference.exists() else None
        return LampCase(Shots(photos, FAR * lamps.directions, cameras, lamp=True), normal)

    @property
    def light(self) -> Light:
        x, y, _ = self.shots.lights[0].tolist()
        return Light(
            flash=False, azimuth=math.degrees(math.atan2(y, x)) % 360, positions=(self.shots.lights, self.shots.cameras)
        )

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"setup": "lamp"}

    def fitted(self, count: int, device: torch.device) -> Material:
        """As `scan` does it, from the first `count` photos and their directions."""
        shots = lamp_shots(self.photos[:count], self.shots.lights[:count] / FAR, (0, 0, FAR), exact=True)
        return refine_material(flat_start(shots), shots, device=device).material


def tested_lamps(path: Path) -> LampPositions:
    """Those that are high enough, in the order of `LampCase`."""
    lamps = read_lamp_positions(path)
    left = [index for index, up in enumerate(lamps.directions[:, 2]) if up >= math.sin(math.radians(_LOWEST))]
    if not left:
        raise UserError(f"{path} has no lamp that is {_LOWEST}° or more above the surface")
    order: list[int] = []
    closeness = lamps.directions @ torch.tensor([[0.0, 1, 1], [0, -1, 1], [1, 0, 1], [-1, 0, 1]]).T
    while left:
        if len(order) < 4:
            scores = closeness[left, len(order)]
        else:
            scores = -(lamps.directions[left] @ lamps.directions[order].T).amax(1)
        order.append(left.pop(int(scores.argmax())))
    return LampPositions([lamps.files[index] for index in order], lamps.directions[order])


def _square(file: Path, encoding: Encoding | None = None) -> Float[Tensor, "3 side side"]:
    image = read_photo(file, encoding).pixels
    return resample(image[centre_window(image.shape[1:], min(image.shape[1:]))].contiguous(), (standard.SIZE,) * 2)
