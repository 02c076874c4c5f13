"""Photos, from files or from memory, cropped and resized to what the predictor takes."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.capture.frame.framing import Framing, frame_photo
from svbrdf.capture.geometry import focal_from_fov
from svbrdf.capture.lights.color import Calibration, from_grey
from svbrdf.capture.shots import FAR
from svbrdf.devices import check_memory
from svbrdf.errors import UserError
from svbrdf.io.photos import Photo
from svbrdf.material import Material, fit_size, size_within
from svbrdf.material.resampling import Size, resize
from svbrdf.prediction.camera import field_of_view
from svbrdf.render import Scene, render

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
    grey: tuple[Calibration, Framing] | None = None
    """What a grey patch gave, which `photos` have been recoloured by, and where they lie in the whole frame."""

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
    grey: Sequence[float] | None = None,
) -> PhotoSet:
    """`count` aligned photos of one surface. `size` is their longer side after the crop, and `fov` overrides EXIF."""
    photos, framing, files, views, fired, whole = None, None, [], [], [], []
    patch = None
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
        if grey is not None:
            place = framing or frame_photo(frame, None, corners=None, square=False, size=size)
            patch, image = patch or (from_grey(image, np.eye(3), grey), place), image.clone()
            patch[0].recolor(image[None])
            image.clamp_(0, 1)
        shape = framing.size if framing else fit_size(frame, size or max(frame))
        check_memory(4 * (3 * count + 11) * shape[0] * shape[1], f"{file} at {shape[1]} × {shape[0]}")
        if framing:
            whole.append(resize(image, size_within(frame, _WHOLE)))
        image = framing.apply(image) if framing else resize(image, shape, grow="cubic")
        if count == 1:
            photos = image[None]
        else:
            photos = image.new_empty(count, *image.shape) if photos is None else photos
            photos[index] = image
    assert photos is not None
    view = statistics.median(views) if views else None
    return PhotoSet(
        photos, view, any(fired) if fired else None, framing, torch.stack(whole) if whole else None, files, patch
    )


def with_true_brightness(material: Material, read: PhotoSet, *, flash: bool) -> Material:
    """By the grey patch, if there is one. Where the maps do not show it, they tell how strong the light was."""
    if read.grey is None:
        return material
    (calibration, framing), size = read.grey, fit_size(material.size, 32)
    camera = framing.camera.tolist()
    scene = Scene.point(camera if flash else (0, 0, FAR), camera if flash else (FAR, 0, FAR), 1)
    strength = (resize(read.photos[0], size) / (render(material.resized(size).to("cpu"), scene) + 1e-12)).median()
    return calibration.brightened(material, framing, lambda maps, points: strength * render(maps, scene, points))
