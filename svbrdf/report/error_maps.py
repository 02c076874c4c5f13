"""Where a method errs, as heat maps. Their scales are fixed, so that any two can be compared."""

from functools import cache

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material
from svbrdf.metrics import angle_between

FULL_DEGREES = 30
FULL_DIFFERENCE = 0.3
"""The errors that get the last colour."""


def map_errors(material: Material, truth: Material) -> list[Float[Tensor, "3 h w"]]:
    """In the order of MAP_NAMES."""
    degrees = angle_between(material.normal, truth.normal).rad2deg()
    others = [difference(a, b) for a, b in zip(material.maps[1:], truth.maps[1:], strict=True)]
    return [_heat(degrees / FULL_DEGREES), *others]


def difference(a: Float[Tensor, "c h w"], b: Float[Tensor, "c h w"]) -> Float[Tensor, "3 h w"]:
    return _heat((a - b).square().mean(0).sqrt() / FULL_DIFFERENCE)


def legend() -> dict[str, object]:
    colours = ", ".join("#{:02x}{:02x}{:02x}".format(*colour) for colour in _colours()[::17].tolist())
    return {"colours": colours, "degrees": FULL_DEGREES, "difference": FULL_DIFFERENCE}


def _heat(share: Float[Tensor, "h w"]) -> Float[Tensor, "3 h w"]:
    return _colours()[(255 * share.clamp(0, 1)).round().long()].permute(2, 0, 1) / 255


@cache
def _colours() -> Tensor:
    """Inferno, whose lightness rises evenly, so that it also reads in grey."""
    bgr = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_INFERNO)
    return torch.from_numpy(bgr.reshape(256, 3)).flip(-1)
