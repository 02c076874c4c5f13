"""A capture in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.io.captures import Capture
from svbrdf.io.photos import common_size, read_photo
from svbrdf.material import fit_size, resize

CLIPPED = 0.96
"""Linear value from which a pixel says only "at least this bright". JPEG rings a little below white."""
FAR = 200.0
"""The distance, in surface units, that stands for a far lamp or camera."""


@dataclass(frozen=True)
class Shots:
    """Aligned linear photos, and where the light and the camera were.

    Photos may be float16, and are NaN where they do not cover the surface.
    """

    photos: Float[Tensor, "n 3 h w"]
    lights: Float[Tensor, "n 3"]
    cameras: Float[Tensor, "n 3"]
    axes: Float[Tensor, "n 3 3"] | None = None
    """Each phone's right, up and forward, where they are known."""
    lamp: bool = False
    """Whether a lamp moved under a fixed camera. Otherwise the light is a flash beside the lens."""

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, chosen: slice | list[int]) -> "Shots":
        axes = None if self.axes is None else self.axes[chosen]
        return Shots(self.photos[chosen], self.lights[chosen], self.cameras[chosen], axes, self.lamp)

    @property
    def size(self) -> tuple[int, int]:
        return self.photos.shape[-2], self.photos.shape[-1]

    def resized(self, size: tuple[int, int], dtype: torch.dtype = torch.float32) -> "Shots":
        return replace(self, photos=torch.stack([resize(photo.float(), size).to(dtype) for photo in self.photos]))


def load_shots(capture: Capture, size: int | None = None, order: Sequence[int] | None = None) -> Shots:
    """The capture's photos, or those in `order`, as float16 and with `size` as their longer side."""
    full = common_size(capture.files)
    chosen = list(range(len(capture.files)) if order is None else order)
    shape = full if size is None else fit_size(full, size)
    photos = torch.empty(len(chosen), 3, *shape, dtype=torch.float16)
    for slot, index in enumerate(chosen):
        pixels = read_photo(capture.files[index], capture.encoding).pixels
        photos[slot] = resize(pixels, shape).clamp(0, torch.finfo(photos.dtype).max)
    return Shots(photos, capture.lights[chosen], capture.cameras[chosen])
