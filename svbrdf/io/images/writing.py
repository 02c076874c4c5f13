"""Writing images."""

import io
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import imageio.v3 as iio
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.errors import UserError
from svbrdf.io.atomic import write_bytes
from svbrdf.material.maps import Material, row_bands

FLOAT_SUFFIXES = (".exr", ".npy")
_DEPTHS = {".png": (8, 16), ".tif": (8, 16), ".tiff": (8, 16), ".jpg": (8,), ".jpeg": (8,)}
_TYPES = {8: np.uint8, 16: np.uint16, 32: np.float32}
_TO_OPENCV = {3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_RGBA2BGRA}
_LONGEST_JPEG_SIDE = 65500

Curve = Callable[[Tensor], Tensor]


def write_image(path: str | Path, image: Float[Tensor, "c h w"], bits: int = 8, *, curve: Curve | None = None) -> None:
    """Write stored values (grey, RGB or RGBA) in the format of the suffix, atomically.

    PNG, TIFF and JPEG clip to 0..1. EXR and `.npy` (H × W × C) hold float32, and ignore `bits`.
    `curve` turns `image` into the stored values a band at a time, which saves a full-size copy.
    """
    path = Path(path)
    try:
        content = encode_image(image, path.suffix, bits, curve=curve)
    except UserError as error:
        raise UserError(f"cannot write {path}: {error}") from error
    write_bytes(path, content)


def encode_image(
    image: Float[Tensor, "c h w"], suffix: str = ".png", bits: int = 8, *, curve: Curve | None = None
) -> bytes:
    """The content of the file that `write_image` would write."""
    check_format(suffix, bits)
    return encode_pixels(to_pixels(image, 32 if suffix.lower() in FLOAT_SUFFIXES else bits, curve), suffix)


def material_png(material: Material, stored: Callable[[Material], Tensor], bits: int = 8) -> bytes:
    """A PNG of a per-pixel function of the maps, which is given a few rows at a time to keep its temporaries small."""
    return encode_pixels(_pixels_by_rows(lambda rows: stored(material[:, rows]), material.size, bits), ".png")


def check_format(suffix: str, bits: int) -> None:
    """Refuse a format that cannot be written, before there is an image to write."""
    suffix = suffix.lower()
    if suffix in FLOAT_SUFFIXES:
        return
    if suffix not in _DEPTHS:
        raise UserError(f"'{suffix}' is not a format that svbrdf writes: use .png, .jpg, .tif, .exr or .npy")
    if bits not in _DEPTHS[suffix]:
        raise UserError(f"a {suffix} file holds {' or '.join(map(str, _DEPTHS[suffix]))} bits, not {bits}")


def to_pixels(image: Float[Tensor, "c h w"], bits: int, curve: Curve | None = None) -> np.ndarray:
    """[height, width, channels] as uint8, uint16, or float32 for 32 bits."""
    assert image.ndim == 3 and len(image) in (1, 3, 4), image.shape
    stored = curve or (lambda band: band)
    return _pixels_by_rows(lambda rows: stored(image[:, rows].detach().to("cpu", torch.float32)), image.shape[1:], bits)


def _pixels_by_rows(stored: Callable[[slice], Tensor], size: Sequence[int], bits: int) -> np.ndarray:
    pixels = np.empty((*size, len(stored(slice(1)))), _TYPES[bits])
    for rows in row_bands(size):
        band = stored(rows).cpu()
        if band.sum().isnan():
            raise UserError("the image has NaN values")
        if bits < 32:
            band = band.clamp(0, 1).mul_(2**bits - 1).round_()
        cv2.merge(list(band.numpy().astype(pixels.dtype)), pixels[rows])
    return pixels


def encode_pixels(pixels: np.ndarray, suffix: str) -> bytes:
    """Encode the result of `to_pixels`, and use it up."""
    suffix, channels = suffix.lower(), pixels.shape[2]
    buffer = io.BytesIO()
    if suffix == ".npy":
        np.save(buffer, pixels)
    elif suffix == ".exr":
        import OpenImageIO

        with tempfile.TemporaryDirectory() as folder:
            path, image = Path(folder, "image.exr"), OpenImageIO.ImageBuf(pixels)
            if not image.write(str(path)):
                raise UserError(image.geterror())
            return path.read_bytes()
    elif suffix in (".jpg", ".jpeg"):
        if max(pixels.shape) > _LONGEST_JPEG_SIDE:
            raise UserError(f"JPEG holds at most {_LONGEST_JPEG_SIDE} pixels a side; use .png")
        opaque = pixels[..., 0] if channels == 1 else pixels[..., :3]
        iio.imwrite(buffer, opaque, plugin="pillow", extension=".jpg", quality=92, subsampling=0)
    else:
        # OpenCV writes 16-bit colour, which Pillow cannot, and its PNG defaults are tuned for speed.
        # Its imageio plugin would go through a temporary file.
        reordered = pixels if channels == 1 else cv2.cvtColor(pixels, _TO_OPENCV[channels], pixels)
        encoded, content = cv2.imencode(suffix, reordered)
        if not encoded:
            raise UserError(f"a {suffix} file cannot hold {pixels.shape[1]} × {pixels.shape[0]} pixels")
        return content.tobytes()
    return buffer.getvalue()
