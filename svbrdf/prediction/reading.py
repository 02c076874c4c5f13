"""Photo files to what the predictor takes."""

import logging
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxtyping import Float
from torch import Tensor

from svbrdf.color import Encoding
from svbrdf.io.photos import read_photo
from svbrdf.material import fit_size, resize
from svbrdf.prediction.camera import field_of_view, seems_unlit

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PhotoSet:
    photos: Float[Tensor, "n 3 h w"]
    """Linear and clipped, at the size of the maps."""
    field_of_view: float | None
    """Degrees across the longer side, where the files say."""


def read_photos(files: Sequence[Path], *, size: int | None, encoding: Encoding | None, expect_flash: bool) -> PhotoSet:
    """Aligned photos of one surface. `size` is their longer side."""
    photos, views, unlit = None, [], expect_flash
    for index, file in enumerate(files):
        photo = read_photo(file, encoding)
        views += [view] if (view := field_of_view(photo)) else []
        unlit = unlit and seems_unlit(photo)
        image = photo.pixels.clamp_(0, 1)
        image = resize(image, fit_size(image.shape[-2:], size)) if size else image
        if len(files) == 1:
            photos = image[None]
        else:
            photos = image.new_empty(len(files), *image.shape) if photos is None else photos
            photos[index] = image
    if unlit:
        log.warning(
            "%s seems to have no flash, so its gloss and normals are guesses: shoot it with the flash on, "
            "or use `svbrdf finetune` with an exemplar",
            files[0],
        )
    assert photos is not None
    return PhotoSet(photos, statistics.median(views) if views else None)
