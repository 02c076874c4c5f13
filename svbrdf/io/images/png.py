"""The PNG chunks beside the pixels, which the libraries overlook or cannot write."""

import os
import struct
import zlib
from typing import IO

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_END_OF_IHDR = 33


def read_chunks(stream: IO[bytes], kinds: tuple[bytes, ...]) -> list[tuple[bytes, bytes]]:
    """The (kind, content) of every chunk of the given kinds; none for another format.

    Raises EOFError if the file is cut short.
    """
    if stream.read(len(SIGNATURE)) != SIGNATURE:
        return []
    chunks: list[tuple[bytes, bytes]] = []
    while len(start := stream.read(8)) == 8:
        length, kind = struct.unpack(">I4s", start)
        if kind == b"IEND":
            return chunks
        if kind in kinds:
            chunks.append((kind, stream.read(length)))
            length = 0
        stream.seek(length + 4, os.SEEK_CUR)
    raise EOFError("it ends early")


def with_text(png: bytes, key: str, text: str) -> bytes:
    body = f"tEXt{key}\0{text}".encode("latin-1")
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    return b"".join([png[:_END_OF_IHDR], chunk, memoryview(png)[_END_OF_IHDR:]])
