"""Photos, from files or from memory, cropped and resized to what the predictor takes."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.frame.framing import Framing, frame_photo
from svbrdf.capture.geometry import focal_from_fov
from svbrdf.devices import check_memory
from svbrdf.errors import UserError
from svbrdf.io.photos import Photo
from svbrdf.material import fit_size
from svbrdf.material.resampling import Size, resize
from svbrdf.prediction.camera import field_of_view

_WHOLE = 512
"""The longer side at which a cropped photo's whole frame is kept."""


@dataclass(frozen=True)
class PhotoSet:
    photos: Float[Tensor, "n 3 h w"]
    """Linear and clipped, at the size of the maps."""
    field_of_view: float | None = None
    """Degrees across the longer side of the whole frame, where it was given or the files say."""
    flash_fired: bool | None = None
    framing: Framing | None = None
    """None where nothing is cropped."""
    whole: Float[Tensor, "n 3 h2 w2"] | None = None
    """Small copies of the frames before the crop."""
    files: Sequence[Path] = (Path("the photo"),)
    """For messages."""

    @property
    def size(self) -> Size:
        return self.photos.shape[2], self.photos.shape[3]


def frame_photos(
    given: Iterable[Photo],
    count: int,
    *,
    size: int | None = None,
    corners: Sequence[float] | None = None,
    square: bool = False,
    fov: float | None = None,
) -> PhotoSet:
    """`count` aligned photos of one surface. `size` is their longer side after the crop, and `fov` overrides EXIF."""
    photos, framing, files, views, fired, whole = None, None, [], [], [], []
    for index, photo in enumerate(given):
        file, image, view = photo.path, photo.pixels, fov or field_of_view(photo)
        if image.min() < 0 or image.max() > 1:
            image = image.clamp(0, 1)
        frame = image.shape[1], image.shape[2]
        views += [view] if view else []
        fired += [] if photo.flash_fired is None else [photo.flash_fired]
        files.append(file)
        if index == 0 and (corners is not None or (square and frame[0] != frame[1])):
            try:
                focal = focal_from_fov(view, frame) if view else None
                framing = frame_photo(frame, focal, corners=corners, square=square, size=size)
            except UserError as error:
                raise UserError(f"{file}: {error}") from error
        shape = framing.size if framing else fit_size(frame, size or max(frame))
        check_memory(4 * (3 * count + 11) * shape[0] * shape[1], f"{file} at {shape[1]} × {shape[0]}")
        if framing:
            whole.append(resize(image, fit_size(frame, min(_WHOLE, max(frame)))))
        image = framing.apply(image) if framing else resize(image, shape, grow="cubic")
        if count == 1:
            photos = image[None]
        else:
            photos = image.new_empty(count, *image.shape) if photos is None else photos
            photos[index] = image
    assert photos is not None
    view = statistics.median(views) if views else None
    return PhotoSet(photos, view, any(fired) if fired else None, framing, torch.stack(whole) if whole else None, files)
