"""The properties of an AVIF file's main image (ISO 23008-12). Pillow and OpenCV decode it, and report none of them."""

import io
import struct
from collections.abc import Iterator


def read_properties(content: bytes) -> dict[bytes, bytes]:
    """The body of each by its type, such as b"clap". A colour property goes by its subtype, such as b"nclx"."""
    meta = dict(_boxes(dict(_boxes(content)).get(b"meta", b"")[4:]))
    if b"pitm" not in meta:  # An animation needs no main image.
        return {}
    tables, main = dict(_boxes(meta[b"iprp"])), int.from_bytes(meta[b"pitm"][4:])
    listed, links = list(_boxes(tables[b"ipco"])), io.BytesIO(tables[b"ipma"])
    version, flags, count = struct.unpack(">B2xBI", links.read(8))
    index_bytes = 1 + (flags & 1)
    for _ in range(count):
        item = int.from_bytes(links.read(4 if version else 2))
        # An index counts from 1, and its top bit marks the property as essential.
        indices = [
            int.from_bytes(links.read(index_bytes)) % 2 ** (8 * index_bytes - 1) for _ in range(links.read(1)[0])
        ]
        if item == main:
            found = (listed[index - 1] for index in indices if index)
            return dict((body[:4], body[4:]) if kind == b"colr" else (kind, body) for kind, body in found)
    return {}


def bit_depth(properties: dict[bytes, bytes]) -> int:
    if b"av1C" in properties:
        return {0x40: 10, 0x60: 12}.get(properties[b"av1C"][2] & 0x60, 8)
    return properties[b"pixi"][5] if b"pixi" in properties else 8  # A grid of tiles has no av1C.


def crop(properties: dict[bytes, bytes], size: tuple[int, int]) -> tuple[range, range]:
    """The rows and columns to show. `clap` holds fractions: a width, a height, and the offsets of their centre."""
    if b"clap" not in properties:
        return range(size[0]), range(size[1])
    terms = struct.unpack_from(">8i", properties[b"clap"])
    width, height, right, down = (a / b for a, b in zip(terms[::2], terms[1::2], strict=True))

    def span(whole: int, length: float, offset: float) -> range:
        start = max(0, int((whole - length) / 2 + offset))
        return range(whole)[start : start + max(1, round(length))]

    return span(size[0], height, down), span(size[1], width, right)


def _boxes(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """(type, body) of each. A length of 1 says that a longer one follows, and 0 stands for all the rest."""
    start = 0
    while start + 8 <= len(content):
        (length, kind), header = struct.unpack_from(">I4s", content, start), 8
        if length == 1:
            length, header = int.from_bytes(content[start + 8 : start + 16]), 16
        end = start + length if length >= header else len(content)
        yield kind, content[start + header : end]
        start = end
