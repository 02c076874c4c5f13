"""Masks: grey images in which white marks a part of a material."""

from pathlib import Path

from jaxtyping import Float
from torch import Tensor

from svbrdf.errors import UserError
from svbrdf.io.files import File
from svbrdf.io.images.decoding import read_header, read_raster

MAX_PIXELS = 8192 * 8192


def read_mask(path: str | Path) -> Float[Tensor, "1 h w"]:
    """Upright, from 0 to 1 as the values are stored. Colours count by their mean, and transparency as black."""
    file = File(Path(path))
    rows, columns = read_header(file).size
    if rows * columns > MAX_PIXELS:
        raise UserError(f"{path} is {columns} × {rows}, and a mask may have the pixels of 8192 × 8192: shrink it")
    raster = read_raster(file, color=False)
    channels = raster.values.shape[2]
    mask = raster.data(sorted(set(raster.rgb))).mean(0, keepdim=True)
    if channels in (2, 4):
        mask *= raster.data([channels - 1])
    return mask.clamp_(0, 1)
