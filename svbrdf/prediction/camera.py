"""What a photo says about the camera that took it."""

import math

from svbrdf.capture.geometry import FILM_DIAGONAL
from svbrdf.io.photos import Photo

TRAINED_FIELDS_OF_VIEW = 20.0, 70.0


def field_of_view(photo: Photo) -> float | None:
    """Degrees across the longer side, from the EXIF focal length."""
    if not photo.focal_35mm:
        return None
    size = photo.pixels.shape[-2:]
    focal_pixels = photo.focal_35mm * math.hypot(*size) / FILM_DIAGONAL
    return math.degrees(2 * math.atan(max(size) / 2 / focal_pixels))


def flash_distance(degrees: float) -> float:
    """How far off a camera is whose view the surface fills, kept within what networks are trained on."""
    low, high = TRAINED_FIELDS_OF_VIEW
    return 1 / math.tan(math.radians(min(max(degrees, low), high)) / 2)
