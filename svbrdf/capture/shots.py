"""A capture in memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material import resize, size_within
from svbrdf.material.resampling import Size
from svbrdf.threads import in_threads

CLIPPED = 0.96
"""Linear value from which a pixel says only "at least this bright". JPEG rings a little below white."""
FAR = 200.0
"""The distance, in surface units, that stands for a far lamp or camera."""
NEAREST = 2.5
"""The least distance of a lamp."""


@dataclass(frozen=True)
class Shots:
    """Aligned linear photos, and where the light and the camera were.

    Photos may be float16, and are NaN where they do not cover the surface.
    """

    photos: Float[Tensor, "n 3 h w"]
    lights: Float[Tensor, "n 3"]
    cameras: Float[Tensor, "n 3"]
    axes: Float[Tensor, "n 3 3"] | None = None
    """Each phone's right, up and forward, where the photos were taken by hand and aligned here."""
    lamp: bool = False
    """Whether a lamp moved under a fixed camera. Otherwise the light is a flash beside the lens."""
    positions_known: bool = True
    """Otherwise the lights are only a first guess, which the fit may move."""
    crossed: Float[Tensor, "n 3 h w"] | None = None
    """Each photo again through a crossed polariser, which shuts out the gloss."""
    translucent: Float[Tensor, "1 h2 w2"] | None = None
    """At any size, where a backlight shines through the surface."""

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, chosen: slice | list[int]) -> "Shots":
        axes = None if self.axes is None else self.axes[chosen]
        chosen_shots = self._with_photos(lambda photos: photos[chosen])
        return replace(chosen_shots, lights=self.lights[chosen], cameras=self.cameras[chosen], axes=axes)

    @property
    def size(self) -> Size:
        return self.photos.shape[-2], self.photos.shape[-1]

    def resized(self, size: Size, dtype: torch.dtype = torch.float32) -> "Shots":
        return self._with_photos(lambda photos: resized(photos, size, dtype))

    def within(self, side: int) -> "Shots":
        """A copy whose longer side is at most `side`."""
        return self.resized(size_within(self.size, side))

    def _with_photos(self, change: Callable[[Tensor], Tensor]) -> "Shots":
        crossed = None if self.crossed is None else change(self.crossed)
        return replace(self, photos=change(self.photos), crossed=crossed)


def resized(photos: Float[Tensor, "n 3 h w"], size: Size, dtype: torch.dtype = torch.float32) -> Tensor:
    """Always a copy."""
    return torch.cat(list(in_threads(lambda some: resize(some, size).to(dtype), photos.chunk(torch.get_num_threads()))))


def evenly(count: int, most: int) -> list[int]:
    """At most so many indices, spread from the first to the last."""
    return torch.linspace(0, count - 1, min(count, most)).round().long().tolist()


def without_gaps(photos: Float[Tensor, "n 3 h w"]) -> Float[Tensor, "n 3 h w"]:
    """Where a photo does not show the surface, the others' mean stands in."""
    if not photos.sum().isnan():
        return photos
    known = photos.nan_to_num()
    shown = (photos * 0 + 1).nan_to_num_()  # Arithmetic is several times as fast as masks.
    mean = (known.sum(0) / shown.sum(0)).nan_to_num_((known.sum() / shown.sum()).nan_to_num().item())
    return known.addcmul_(1 - shown, mean)
