"""What a camera notes beside the pixels."""

import math
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import Any

from PIL import ExifTags, Image
from PIL.ExifTags import Base

from svbrdf.io.images.color_spaces import ADOBE_RGB, ColorSpace

Tags = dict[int, Any]
"""By EXIF's numbers. Any value may be missing or nonsense."""

_FULL_FRAME_DIAGONAL = 43.27
_MILLIMETRES = {2: 25.4, 3: 10, 4: 1, 5: 0.001}
"""In each FocalPlaneResolutionUnit."""
_SENSOR_DIAGONALS = 4, 90
"""Millimetres, from a phone to medium format. An editor that shrank the photo may have left tags that give less."""


def read_tags(load: Callable[[Image.Exif], object]) -> Tags:
    """As many as `load` yields. Damaged EXIF is common, and is no reason to refuse the pixels."""
    exif = Image.Exif()
    tags: Tags = {}
    with suppress(Exception):
        load(exif)
        tags.update(exif)
        tags.update(exif.get_ifd(ExifTags.IFD.Exif))
        tags[Base.InteropIndex] = exif.get_ifd(ExifTags.IFD.Interop)[Base.InteropIndex]
    return tags


def block_tags(block: bytes | None) -> Tags:
    return read_tags(lambda exif: exif.load(block)) if block else {}


def named_tags(attributes: dict[str, Any]) -> Tags:
    """From OpenImageIO's attributes, which bear the tags' names."""
    numbers = {tag.name: tag for tag in Base}
    numbers |= {"PixelXDimension": Base.ExifImageWidth, "PixelYDimension": Base.ExifImageHeight}
    named = {name.removeprefix("Exif:"): value for name, value in attributes.items()}
    return {numbers[name]: value for name, value in named.items() if name in numbers}


def camera_facts(tags: Tags, size: tuple[int, int], *, turned: bool = False) -> dict[str, Any]:
    """The Header's fields for the turn, the lens and the flash. `size` is the stored (height, width).

    `turned` is for a decoder that makes the image upright itself.
    """
    orientation, flash = tags.get(Base.Orientation), tags.get(Base.Flash)
    return {
        "orientation": orientation if orientation in range(1, 9) and not turned else 1,
        "turned": orientation if orientation in range(1, 9) and turned else 1,
        "focal_35mm": _positive(tags, Base.FocalLengthIn35mmFilm) or _focal_from_sensor(tags, size),
        "flash_fired": bool(flash & 1) if isinstance(flash, int) else None,
    }


def camera_color_space(tags: Tags) -> ColorSpace | None:
    """Cameras embed no profile for Adobe RGB. They write "uncalibrated" with the index R03, or the unofficial 2."""
    space, index = tags.get(Base.ColorSpace), str(tags.get(Base.InteropIndex))
    return ADOBE_RGB if space == 2 or (space == 0xFFFF and "R03" in index) else None


def _focal_from_sensor(tags: Tags, size: tuple[int, int]) -> float | None:
    """Most cameras that are not phones give the true focal length, and the sensor's pixels to the inch."""
    focal, across = _positive(tags, Base.FocalLength), _positive(tags, Base.FocalPlaneXResolution)
    unit = _MILLIMETRES.get(int(_positive(tags, Base.FocalPlaneResolutionUnit) or 2))
    if not (focal and across and unit):
        return None
    # The size in the tags is still the sensor's where an editor has shrunk the pixels.
    height, width = _positive(tags, Base.ExifImageHeight), _positive(tags, Base.ExifImageWidth)
    if not (height and width):
        height, width = size
    diagonal = unit * math.hypot(width / across, height / (_positive(tags, Base.FocalPlaneYResolution) or across))
    return focal * _FULL_FRAME_DIAGONAL / diagonal if _SENSOR_DIAGONALS[0] < diagonal < _SENSOR_DIAGONALS[1] else None


def _positive(tags: Tags, tag: int) -> float | None:
    value = tags.get(tag)
    return float(value) if isinstance(value, Real) and 0 < float(value) < math.inf else None
