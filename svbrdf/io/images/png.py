"""The PNG chunks beside the pixels, which the pixels' decoder and encoder overlook."""

import io
from contextlib import suppress
from typing import IO, Any

from PIL import PngImagePlugin

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_NOTES = (b"eXIf", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"tEXt")
_END_OF_IHDR = 33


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


def with_text(png: bytes, key: str, text: str) -> bytes:
    chunk = io.BytesIO()
    PngImagePlugin.putchunk(chunk, b"tEXt", f"{key}\0{text}".encode("latin-1"))
    return b"".join([png[:_END_OF_IHDR], chunk.getvalue(), memoryview(png)[_END_OF_IHDR:]])
