"""Encoding PNG, and reading the chunks beside the pixels, which their decoder overlooks."""

import io
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

import numpy as np
from isal import isal_zlib
from PIL import PngImagePlugin

from svbrdf.material.maps import row_bands

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_NOTES = (b"eXIf", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"tEXt")
_COLOR_TYPES = {1: 0, 3: 2, 4: 6}
"""By the number of channels."""
_SUB_FILTER = 1


def read_notes(stream: IO[bytes]) -> dict[Any, Any]:
    """Pillow's `info`, with the chunks that follow the pixels, and the texts under "text". Empty for another format.

    Raises EOFError if the file is cut short.
    """
    stream.seek(0)
    if stream.read(len(SIGNATURE)) != SIGNATURE:
        return {}
    chunks = PngImagePlugin.PngStream(stream)
    while True:
        try:
            kind, start, length = chunks.read()
        except Exception as error:
            raise EOFError("it ends early") from error
        if kind == b"IEND":
            return chunks.im_info | {"text": chunks.im_text}
        if kind in _NOTES:
            with suppress(Exception):  # A damaged note is no reason to refuse the pixels.
                chunks.call(kind, start, length)
        stream.seek(start + length + 4)


def encode_png(pixels: np.ndarray, text: Mapping[str, str] | None = None) -> bytes:
    """Of [height, width, channels] as uint8 or uint16. ISA-L deflates maps three times as fast as libpng's zlib."""
    height, width, channels = pixels.shape
    file, deflater, step = io.BytesIO(), isal_zlib.compressobj(1), channels * pixels.itemsize
    file.write(SIGNATURE)
    header = struct.pack(">IIBBxxx", width, height, 8 * pixels.itemsize, _COLOR_TYPES[channels])
    PngImagePlugin.putchunk(file, b"IHDR", header)
    for key, value in (text or {}).items():
        PngImagePlugin.putchunk(file, b"tEXt", f"{key}\0{value}".encode("latin-1"))
    for rows in row_bands((height, width)):
        big_endian = np.ascontiguousarray(pixels[rows], pixels.dtype.newbyteorder(">"))
        stored = big_endian.view(np.uint8).reshape(-1, width * step)
        # Each line names its filter. This one stores each byte less the same byte of the pixel before.
        lines = np.empty((len(stored), 1 + width * step), np.uint8)
        lines[:, 0], lines[:, 1 : 1 + step] = _SUB_FILTER, stored[:, :step]
        np.subtract(stored[:, step:], stored[:, :-step], out=lines[:, 1 + step :])
        if deflated := deflater.compress(lines.data):
            PngImagePlugin.putchunk(file, b"IDAT", deflated)
    PngImagePlugin.putchunk(file, b"IDAT", deflater.flush())
    PngImagePlugin.putchunk(file, b"IEND")
    return file.getvalue()
