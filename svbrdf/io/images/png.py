"""Encoding PNG, and reading the chunks beside the pixels, which their decoder overlooks."""

import struct
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import IO, Any

import numpy as np
from isal import isal_zlib
from PIL import PngImagePlugin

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


def encode_png(bands: Iterable[np.ndarray], text: Mapping[str, str] | None = None) -> bytes:
    """Of an image's bands of rows, each [rows, width, channels] as uint8 or uint16.

    ISA-L deflates maps three times as fast as the zlib of any PNG library.
    """
    deflater, data, height = isal_zlib.compressobj(1), [], 0
    for band in bands:
        rows, width, channels = band.shape
        stored = np.ascontiguousarray(band, band.dtype.newbyteorder(">")).view(np.uint8).reshape(rows, -1)
        # Each line names its filter. This one stores each byte less the same byte of the pixel before.
        lines, step = np.empty((rows, 1 + stored.shape[1]), np.uint8), channels * band.itemsize
        lines[:, 0], lines[:, 1 : 1 + step] = _SUB_FILTER, stored[:, :step]
        np.subtract(stored[:, step:], stored[:, :-step], out=lines[:, 1 + step :])
        if deflated := deflater.compress(lines.data):
            data.append(_chunk(b"IDAT", deflated))
        height += rows
    header = _chunk(b"IHDR", struct.pack(">IIBBxxx", width, height, 8 * band.itemsize, _COLOR_TYPES[channels]))
    notes = [_chunk(b"tEXt", f"{key}\0{value}".encode("latin-1")) for key, value in (text or {}).items()]
    return b"".join([SIGNATURE, header, *notes, *data, _chunk(b"IDAT", deflater.flush()), _chunk(b"IEND", b"")])


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(f">I4s{len(content)}sI", len(content), kind, content, isal_zlib.crc32(kind + content))
