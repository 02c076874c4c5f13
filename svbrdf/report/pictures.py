"""Materials and photos as pictures to look at: RGB in 0..1, encoded for display."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import Material, resize
from svbrdf.metrics import shown
from svbrdf.render import standard

SHOWN_LIGHTS = [1, 4, 6]
"""Indices into standard.RELIGHT_ANGLES: one high light and two low ones from opposite sides."""


def relit_labels(in_environments: bool) -> list[str]:
    """Of the renders that are shown. A light is named by its elevation and azimuth."""
    if in_environments:
        return [f"Environment {index + 1}" for index in SHOWN_LIGHTS]
    return ["Relit {}°, {}°".format(*standard.RELIGHT_ANGLES[index]) for index in SHOWN_LIGHTS]


def map_pictures(material: Material) -> list[Float[Tensor, "3 h w"]]:
    """The four maps as their files show them, in the order of MAP_NAMES."""
    return [
        (material.normal + 1) / 2,
        shown(material.diffuse),
        material.roughness.expand(3, -1, -1),
        shown(material.specular),
    ]


def mosaic(photos: Float[Tensor, "n 3 h w"], background: float = 0.15) -> Float[Tensor, "3 h w"]:
    """Linear photos in reading order on a square grid, as one picture of a photo's size."""
    if len(photos) == 1:
        return shown(photos[0])
    from torchvision.utils import make_grid  # Importing it takes seconds.

    height, width = photos.shape[-2:]
    side = math.ceil(math.sqrt(len(photos)))
    cell = max(1, height // side), max(1, width // side)
    cells = torch.cat([shown(resize(photos, cell)), torch.full((side**2 - len(photos), 3, *cell), background)])
    return resize(make_grid(cells, side, padding=0), (height, width))
