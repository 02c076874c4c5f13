"""Photo files to what the predictor takes."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.framing import Framing, frame_photo
from svbrdf.capture.pose import focal_from_fov
from svbrdf.color import Encoding
from svbrdf.devices import check_memory
from svbrdf.errors import UserError
from svbrdf.io.photos import read_photo
from svbrdf.material import fit_size
from svbrdf.material.resampling import resample
from svbrdf.prediction.camera import field_of_view

_WHOLE = 512
"""The longer side at which a cropped photo's whole frame is kept."""


@dataclass(frozen=True)
class PhotoSet:
    photos: Float[Tensor, "n 3 h w"]
    """Linear and clipped, at the size of the maps."""
    field_of_view: float | None
    """Degrees across the longer side of the whole frame, where it was given or the files say."""
    flash_fired: bool | None = None
    framing: Framing | None = None
    """None where nothing is cropped."""
    whole: Float[Tensor, "n 3 h2 w2"] | None = None
    """Small copies of the frames before the crop."""


def read_photos(
    files: Sequence[Path],
    *,
    size: int | None,
    encoding: Encoding | None,
    corners: Sequence[float] | None = None,
    square: bool = False,
    fov: float | None = None,
) -> PhotoSet:
    """Aligned photos of one surface. `size` is their longer side after the crop, and `fov` overrides EXIF."""
    photos, framing, views, fired, whole = None, None, [], [], []
    for index, file in enumerate(files):
        photo = read_photo(file, encoding)
        image, view = photo.pixels.clamp_(0, 1), fov or field_of_view(photo)
        frame = image.shape[1], image.shape[2]
        views += [view] if view else []
        fired += [] if photo.flash_fired is None else [photo.flash_fired]
        if index == 0 and (corners is not None or (square and frame[0] != frame[1])):
            try:
                focal = focal_from_fov(view, frame) if view else None
                framing = frame_photo(frame, focal, corners=corners, square=square, size=size)
            except UserError as error:
                raise UserError(f"{file}: {error}") from error
        shape = framing.size if framing else fit_size(frame, size or max(frame))
        check_memory(4 * (3 * len(files) + 11) * shape[0] * shape[1], f"{file} at {shape[1]} × {shape[0]}")
        if framing:
            whole.append(resample(image, fit_size(frame, min(_WHOLE, max(frame)))))
        image = framing.apply(image) if framing else resample(image, shape)
        if len(files) == 1:
            photos = image[None]
        else:
            photos = image.new_empty(len(files), *image.shape) if photos is None else photos
            photos[index] = image
    assert photos is not None
    view = statistics.median(views) if views else None
    return PhotoSet(photos, view, any(fired) if fired else None, framing, torch.stack(whole) if whole else None)
