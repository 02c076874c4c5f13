"""Materials and photos as pictures to look at: RGB in 0..1, encoded for display."""

import math
import unicodedata
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from svbrdf.color import linear_to_srgb
from svbrdf.io.images import to_pixels, write_image
from svbrdf.material import Material, resize
from svbrdf.render import standard

SHOWN_LIGHTS = [1, 4, 6]
"""Indices into standard.RELIGHT_ANGLES: one high light and two low ones from opposite sides."""


def relit_labels(in_environments: bool) -> list[str]:
    """Of the renders that are shown. A light is named by its elevation and azimuth."""
    if in_environments:
        return [f"Environment {index + 1}" for index in SHOWN_LIGHTS]
    return ["Relit {}°, {}°".format(*standard.RELIGHT_ANGLES[index]) for index in SHOWN_LIGHTS]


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


def mosaic(photos: Float[Tensor, "n 3 h w"], background: float = 0.15) -> Float[Tensor, "3 h w"]:
    """Linear photos in reading order on a square grid, as one picture of a photo's size."""
    from torchvision.utils import make_grid  # Importing it takes seconds, which `predict` should not wait for.

    height, width = photos.shape[-2:]
    side = math.ceil(math.sqrt(len(photos)))
    cell = max(1, height // side), max(1, width // side)
    cells = torch.cat([photo_picture(resize(photos, cell)), torch.full((side**2 - len(photos), 3, *cell), background)])
    return resize(make_grid(cells, side, padding=0), (height, width))


def as_image(picture: Float[Tensor, "3 h w"]) -> Image.Image:
    return Image.fromarray(to_pixels(picture, 8))


def write_sheet(path: str | Path, sheet: Image.Image) -> None:
    write_image(path, torch.from_numpy(np.array(sheet)).permute(2, 0, 1), curve=lambda levels: levels / 255)


def caption(text: str, size: tuple[int, int], color: str = "black", background: str = "white") -> Image.Image:
    """One centred line in a box of (width, height), in smaller letters if it is too long."""
    # Pillow's built-in font has no accented letters, so they lose their accents.
    plain = " ".join("".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)).split())
    letters = 0.7 * size[1]
    letters *= min(1, 0.96 * size[0] / (ImageFont.load_default(letters).getlength(plain) or 1))
    image, font = Image.new("RGB", size, background), ImageFont.load_default(max(letters, 1))
    ImageDraw.Draw(image).text((size[0] / 2, size[1] / 2), plain, color, font, anchor="mm")
    return image
