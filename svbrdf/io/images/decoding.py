"""Image files to upright pixels."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import Image, ImageCms

from svbrdf.errors import Advice, Message, Option, UserError
from svbrdf.io.files import File
from svbrdf.io.images.headers import Header
from svbrdf.io.images.libraries import open_image
from svbrdf.io.images.profiles import converted_to_srgb
from svbrdf.io.images.rasters import Raster

logger = logging.getLogger(__name__)

_REMEDY = Message(": if that is wrong, save it as sRGB", Advice(" or use ", Option("photo_encoding")))


def read_header(file: File) -> Header:
    with open_image(file) as image:
        return image.header


def read_raster(file: File, *, color: bool = True) -> Raster:
    """The upright image. `color` is false for data such as normals, which no profile applies to."""
    with open_image(file) as image:
        values = np.atleast_3d(image.pixels())
        header = image.header if color else replace(image.header, profile=None, color_space=None)
    if values.dtype.kind == "f":
        if bad := values.size - np.count_nonzero(np.isfinite(values)):
            raise UserError(f"{file} has NaN or infinite values ({bad}); mend them or export it again")
    elif values.dtype not in (np.uint8, np.uint16):
        raise UserError(f"{file} stores {values.dtype} values; save it with 8 or 16 unsigned bits, or floats")
    if header.color_name:
        values, header = _with_usable_color(file, values, header)
    return Raster(upright(values, header.orientation), header)


def _with_usable_color(file: File, values: np.ndarray, header: Header) -> tuple[np.ndarray, Header]:
    """Applies what Raster cannot, and warns of what nothing can."""
    is_float = values.dtype.kind == "f"
    if (conversion := header.conversion(3 if is_float else 256**values.itemsize)) is not None:
        if is_float and not np.allclose(conversion.curves[:, 1], 0.5, atol=0.01):
            logger.warning(
                Message(f"{file} holds floats, so it is read as linear, but its profile has a curve", _REMEDY)
            )
        return values, header
    untagged = replace(header, profile=None, color_space=None)
    if header.profile and not is_float and values.shape[2] >= 3:
        levels = values if values.dtype == np.uint8 else (values >> 8).astype(np.uint8)
        with suppress(ImageCms.PyCMSError):
            color = converted_to_srgb(Image.fromarray(levels[..., :3]), header.profile)
            return np.dstack([color, levels[..., 3:]]), untagged
    what = "profile" if header.profile else f"space ({header.color_name})"
    read_as = "linear" if is_float else "sRGB"
    logger.warning(Message(f"{file}: its colour {what} cannot be applied, so it is read as {read_as}", _REMEDY))
    return values, untagged


def turned(raster: Raster, orientation: int) -> Raster:
    """As if its file stated this `orientation`."""
    own = raster.header.applied_orientation
    values = upright(upright(raster.values, {6: 8, 8: 6}.get(own, own)), orientation)
    return raster if own == orientation else Raster(values, replace(raster.header, orientation=orientation, turned=1))


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """`orientation` is as in EXIF."""
    if orientation >= 5:
        values = values.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return values[:, ::-1] if orientation in (2, 3, 6, 7) else values
