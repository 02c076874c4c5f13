"""Materials and photos as pictures to look at: RGB in 0..1, encoded for display."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import linear_to_srgb
from svbrdf.material import Material, resize


def photo_picture(photo: Float[Tensor, "*batch 3 h w"]) -> Float[Tensor, "*batch 3 h w"]:
    """Linear light as clipped sRGB."""
    return linear_to_srgb(photo.clamp(0, 1))


def map_pictures(material: Material) -> list[Float[Tensor, "3 h w"]]:
    """The four maps as their files show them, in the order of MAP_NAMES."""
    return [
        (material.normal + 1) / 2,
        photo_picture(material.diffuse),
        material.roughness.expand(3, -1, -1),
        photo_picture(material.specular),
    ]


def mosaic(photos: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "3 h w"]:
    """Linear photos in reading order on a square grid, as one picture of a photo's size."""
    from torchvision.utils import make_grid  # Importing it takes seconds, which `predict` should not wait for.

    height, width = photos.shape[-2:]
    side = math.ceil(math.sqrt(len(photos)))
    cell = max(1, height // side), max(1, width // side)
    cells = torch.cat([photo_picture(resize(photos, cell)), torch.full((side**2 - len(photos), 3, *cell), 0.15)])
    return resize(make_grid(cells, side, padding=0), (height, width))
