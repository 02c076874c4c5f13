"""Image files to pixels, each format by the library that reads it exactly."""

import io
import logging
from dataclasses import replace
from typing import IO

import cv2
import numpy as np
from PIL import Image, ImageCms

from svbrdf.errors import UserError
from svbrdf.io.files import File
from svbrdf.io.headers import (
    Header,
    decoder_errors,
    open_heic,
    open_raw,
    open_with_pillow,
    openexr,
    parse_header,
)
from svbrdf.io.profiles import parse_profile
from svbrdf.io.rasters import Raster

logger = logging.getLogger(__name__)


def read_raster(file: File, *, color: bool = True) -> Raster:
    """The upright image. `color` is false for data such as normals, which no profile applies to."""
    with file.open() as stream:
        header = parse_header(file, stream)
        if not color:
            header = replace(header, profile=None)
        stream.seek(0)
        with decoder_errors(file, header.format):
            if header.format == "EXR":
                values = _decode_exr(file, stream)
            elif header.format == "RAW":
                values = _decode_raw(file, stream)
            elif header.format == "HEIC":
                values = np.array(open_heic(file, stream))
            elif header.bits > 8:
                values = _decode_deep(stream)
            else:
                values, header = _decode_with_pillow(stream, header)
    values = np.atleast_3d(values)
    if values.dtype.kind == "f":
        if bad := values.size - np.count_nonzero(np.isfinite(values)):
            raise UserError(f"{file} has NaN or infinite values ({bad}); mend them or export it again")
    elif values.dtype not in (np.uint8, np.uint16):
        raise UserError(f"{file} stores {values.dtype} values; save it with 8 or 16 unsigned bits, or floats")
    elif header.profile and parse_profile(header.profile, 2) is None:
        logger.warning("%s: its colour profile cannot be applied, so it is read as sRGB", file)
    # Both TIFF decoders turn the image themselves.
    return Raster(values if header.format == "TIFF" else _upright(values, header.orientation), header)


def _decode_with_pillow(stream: IO[bytes], header: Header) -> tuple[np.ndarray, Header]:
    image: Image.Image = open_with_pillow(stream, header.format)
    image.load()
    if header.profile and parse_profile(header.profile, 2) is None:
        # A profile made of lookup tables, as for CMYK, takes a colour engine, and Pillow's has 8 bits.
        try:
            source, srgb = (
                ImageCms.ImageCmsProfile(io.BytesIO(header.profile)),
                ImageCms.createProfile("sRGB"),
            )
            intent = ImageCms.Intent.RELATIVE_COLORIMETRIC
            converted = ImageCms.profileToProfile(image, source, srgb, intent, outputMode="RGB")
            return np.asarray(converted), replace(header, profile=None)
        except (OSError, ImageCms.PyCMSError):
            pass  # read_raster warns of the profile that is still there.
    if image.mode not in ("L", "LA", "RGB", "RGBA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image), header


def _decode_deep(stream: IO[bytes]) -> np.ndarray:
    """16-bit and float PNG and TIFF, which Pillow would cut to 8 bits."""
    values = cv2.imdecode(np.frombuffer(stream.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError("its pixels cannot be decoded")
    if values.ndim == 3 and values.shape[2] == 4:
        return values[..., [2, 1, 0, 3]]
    return values[..., ::-1] if values.ndim == 3 and values.shape[2] == 3 else values


def _decode_exr(file: File, stream: IO[bytes]) -> np.ndarray:
    channels = openexr(file).File(io.BytesIO(stream.read()), separate_channels=True).channels()
    # Renderers name channels by layer, as in "ViewLayer.Combined.R".
    for layer in sorted({name[:-1] for name in channels if name.endswith("R")}, key=len):
        if all(layer + letter in channels for letter in "RGB"):
            return np.stack([channels[layer + letter].pixels for letter in "RGB"], axis=-1)
    grey = [name for name in channels if name != "A"]
    if len(grey) != 1:
        raise UserError(f"{file} has the channels {', '.join(channels)}; save it as R, G, B or as one channel")
    return channels[grey[0]].pixels.copy()


def _decode_raw(file: File, stream: IO[bytes]) -> np.ndarray:
    with open_raw(file, stream) as raw:
        return raw.postprocess(
            gamma=(1, 1), no_auto_bright=True, output_bps=16, use_camera_wb=True, adjust_maximum_thr=0
        )


def _upright(values: np.ndarray, orientation: int) -> np.ndarray:
    if orientation >= 5:
        values = values.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return values[:, ::-1] if orientation in (2, 3, 6, 7) else values
