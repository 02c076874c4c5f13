"""Lamp sets as subjects of a test: a fixed camera, a moved lamp, and an `.lp` file of its directions."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.shots import FAR, Shots
from svbrdf.color import Encoding
from svbrdf.errors import UserError
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.materials import same_shape
from svbrdf.evaluation.photography import Light
from svbrdf.evaluation.summaries import Scores
from svbrdf.io.lamp_positions import LampPositions, read_lamp_positions
from svbrdf.io.photos import common_size, read_photo
from svbrdf.material import Material, centre_window, unit
from svbrdf.material.resampling import resize
from svbrdf.metrics import angle_between
from svbrdf.render import standard

REFERENCE_NORMAL, REFERENCE_MASK = "reference_normal.png", "reference_mask.png"
_LOWEST = 20
"""Degrees of elevation."""


@dataclass(frozen=True)
class LampCase(RealCase):
    """Its first four lamps are those nearest 45° up at the top, bottom, right and left; then ever the farthest."""

    path: Path

    @staticmethod
    def load(path: Path, side: int | None = None) -> "LampCase":
        lamps, side = tested_lamps(path), side or standard.SIZE
        common_size(lamps.files)
        photos = torch.stack([_square(file, side).clamp(0, 1) for file in lamps.files])
        cameras = torch.tensor([0, 0, FAR]).expand(len(photos), 3)
        reference = path.parent / REFERENCE_NORMAL
        normal = 2 * _square(reference, side, "linear") - 1 if reference.exists() else None
        return LampCase(Shots(photos, FAR * lamps.directions, cameras, lamp=True), normal, lamps.files, path)

    @property
    def light(self) -> Light:
        x, y, _ = self.shots.lights[0].tolist()
        return Light(
            flash=False, azimuth=math.degrees(math.atan2(y, x)) % 360, positions=(self.shots.lights, self.shots.cameras)
        )

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"setup": "lamp"}

    def whole_photos(self, count: int) -> tuple[Float[Tensor, "n 3 h w"], Float[Tensor, "n 3"]]:
        """The photos for `normal_scores`, at their own size, and the directions of their lamps.

        Those are all of a set with a mask. Of another, up to four are as for the other figures, and more are spread
        evenly through the file.
        """
        lamps = read_lamp_positions(self.path)
        files, high = lamps.files, [file for file in lamps.files if file in self.files]
        if not (self.path.parent / REFERENCE_MASK).exists():
            files = [self.files[index] if count <= 4 else high[index * len(high) // count] for index in range(count)]
        photos = torch.stack([read_photo(file).pixels.clamp(0, 1).half() for file in files])
        return photos, lamps.directions[list(map(lamps.files.index, files))]

    def framed(self, material: Material) -> Material:
        return material.centre_square(self.shots.size[0])

    def normal_scores(self, material: Material) -> Scores:
        """The mean angle to the reference, at its own size and within its mask.

        Maps that show only a part of the photo get no figure.
        """
        reference, mask = (self.path.parent / name for name in (REFERENCE_NORMAL, REFERENCE_MASK))
        size = common_size([reference, mask] if mask.exists() else [reference])
        if not same_shape(material.size, size):
            return {}
        angles = angle_between(material.resized(size).normal, unit(2 * read_photo(reference, "linear").pixels - 1))
        inside = angles[read_photo(mask, "linear").pixels[0] > 0.5] if mask.exists() else angles
        return {"normal_degrees": math.degrees(inside.mean())} if inside.numel() else {}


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


def _square(file: Path, side: int, encoding: Encoding | None = None) -> Float[Tensor, "3 side side"]:
    image = read_photo(file, encoding).pixels
    return resize(image[centre_window(image.shape[1:], min(image.shape[1:]))].contiguous(), (side, side))
