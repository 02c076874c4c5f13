"""What an image file is, from its content and without decoding its pixels."""

import io
import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from types import ModuleType
from typing import IO, Any

from PIL import ExifTags, Image, ImageFile

from svbrdf.errors import UserError, import_extra
from svbrdf.io import png
from svbrdf.io.files import File, refuse_placeholder

MAX_PIXELS = 16384 * 16384
"""A 16K texture, which is also more than a 200-megapixel camera gives."""

RAW_SUFFIXES = frozenset({".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef"})
IMAGE_SUFFIXES = RAW_SUFFIXES | {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".webp", ".bmp", ".tga"),
    *(".exr", ".heic", ".heif", ".hif", ".avif"),
}

Tag = ExifTags.Base

# Pillow's own limit lies below what phones give. Ours is checked before any pixel is decoded.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
# Pillow warns of a damaged TIFF directory without naming the file. Our own message follows where it matters.
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")


@dataclass(frozen=True, kw_only=True)
class Header:
    format: str
    stored_size: tuple[int, int]
    """(height, width) before `orientation` is applied."""
    bits: int = 8
    orientation: int = 1
    """As in EXIF, 1 to 8."""
    profile: bytes | None = None
    focal_35mm: float | None = None
    flash_fired: bool | None = None
    text: dict[str, str] = field(default_factory=dict)
    """A PNG's text chunks."""

    @property
    def size(self) -> tuple[int, int]:
        """(height, width) of the upright image."""
        height, width = self.stored_size
        return (width, height) if self.orientation >= 5 else (height, width)


def read_header(file: File) -> Header:
    with file.open() as stream:
        return parse_header(file, stream)


def parse_header(file: File, stream: IO[bytes]) -> Header:
    """Refuses a file that is no image, is too large, or visibly ends early."""
    start = stream.read(64)
    refuse_placeholder(file, start)
    stream.seek(0)
    format = _sniff(file, start)
    with decoder_errors(file, format):
        return _PARSERS.get(format, _pillow_header)(file, stream, format)


@contextmanager
def decoder_errors(file: File, format: str) -> Iterator[None]:
    """Decoders meet a damaged file with exceptions of every type, so all become one message."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split()) or type(error).__name__
        raise UserError(f"{file} is a damaged or cut {format} file ({reason}); copy or download it again") from error


def open_with_pillow(stream: IO[bytes], format: str) -> ImageFile.ImageFile:
    """Like Image.open, but with the format settled, and leaving the size check to us."""
    Image.init()
    stream.seek(0)
    return Image.OPEN[format][0](stream, "")


def openexr(file: File | str) -> ModuleType:
    return import_extra("OpenEXR", "exr", f"{file}: EXR")


def open_heic(file: File, stream: IO[bytes]) -> Any:
    stream.seek(0)
    return import_extra("pillow_heif", "heic", f"{file}: HEIC").open_heif(stream, convert_hdr_to_8bit=False)


def open_raw(file: File, stream: IO[bytes]) -> Any:
    stream.seek(0)
    return import_extra("rawpy", "raw", f"{file}: camera RAW").imread(stream)


def _sniff(file: File, start: bytes) -> str:
    if start.startswith(png.SIGNATURE):
        return "PNG"
    if start.startswith(b"\xff\xd8\xff"):
        return "JPEG"
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "TIFF"
    if start.startswith(b"RIFF") and start[8:12] == b"WEBP":
        return "WEBP"
    if start.startswith(b"v/1\x01"):
        return "EXR"
    if start.startswith((b"FUJIFILM", b"IIRO", b"IIRS", b"MMOR", b"IIU\0")) or start[4:12] == b"ftypcrx ":
        return "RAW"
    if start[4:8] == b"ftyp" and b"avif" in start:
        Image.init()
        if "AVIF" not in Image.OPEN:
            raise UserError(f"{file}: AVIF needs a newer Pillow; run pip install --upgrade pillow")
        return "AVIF"
    if start[4:8] == b"ftyp" and start[8:12] in (b"heic", b"heix", b"hevc", b"mif1", b"msf1"):
        return "HEIC"
    if start.startswith(b"BM"):
        return "BMP"
    if file.suffix == ".tga":  # The format has no signature.
        return "TGA"
    raise UserError(f"{file} is not an image that svbrdf reads: use JPEG, PNG, TIFF, WebP, HEIC, EXR or RAW")


def _checked_size(file: File, height: int, width: int) -> tuple[int, int]:
    if height * width > MAX_PIXELS:
        raise UserError(
            f"{file} is {width} × {height} pixels, above the limit of {MAX_PIXELS // 10**6} megapixels;"
            " shrink or crop it"
        )
    if min(height, width) < 1:
        raise ValueError("it has no pixels")
    return int(height), int(width)


def _camera_facts(exif: Image.Exif | bytes | None) -> dict[str, Any]:
    """The Header fields that EXIF gives. Damaged EXIF is common, and is no reason to refuse the pixels."""
    facts: dict[str, Any] = {}
    with suppress(Exception):
        if not isinstance(exif, Image.Exif):
            content, exif = exif, Image.Exif()
            exif.load(content or b"")
        if exif.get(Tag.Orientation) in range(1, 9):
            facts["orientation"] = int(exif[Tag.Orientation])
        camera = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        if camera.get(Tag.FocalLengthIn35mmFilm, 0) > 0:
            facts["focal_35mm"] = float(camera[Tag.FocalLengthIn35mmFilm])
        if Tag.Flash in camera:
            facts["flash_fired"] = bool(camera[Tag.Flash] & 1)
    return facts


def _pillow_header(file: File, stream: IO[bytes], format: str) -> Header:
    image = open_with_pillow(stream, format)
    size = _checked_size(file, image.height, image.width)
    # Pillow stops where the scan begins, past any thumbnail. Phones append data after the end marker.
    if format == "JPEG" and b"\xff\xd9" not in stream.read():
        raise EOFError("it ends early")
    facts = _camera_facts(image.info.get("exif"))
    return Header(format=format, stored_size=size, profile=image.info.get("icc_profile"), **facts)


def _png_header(file: File, stream: IO[bytes], format: str) -> Header:
    image = open_with_pillow(stream, format)
    size = _checked_size(file, image.height, image.width)
    chunks = png.read_chunks(stream, (b"IHDR", b"eXIf", b"tEXt"))
    texts = [content.decode("latin-1").partition("\0") for kind, content in chunks if kind == b"tEXt"]
    return Header(
        format=format,
        stored_size=size,
        bits=dict(chunks)[b"IHDR"][8],
        profile=image.info.get("icc_profile"),
        text={key: text for key, _, text in texts},
        **_camera_facts(dict(chunks).get(b"eXIf")),
    )


def _tiff_header(file: File, stream: IO[bytes], format: str) -> Header:
    # Pillow opens no float RGB image, but its EXIF reader takes any TIFF directory.
    tags = Image.Exif()
    tags.load_from_fp(stream)
    if Tag.ImageWidth not in tags and file.suffix not in RAW_SUFFIXES:
        raise EOFError("its directory is missing")
    facts = _camera_facts(tags)
    # Makers' RAW formats are TIFF files whose first image is a small 8-bit preview.
    if Tag.DNGVersion in tags or (file.suffix in RAW_SUFFIXES and Tag.Make in tags):
        return _raw_header(file, stream, "RAW", facts)

    def numbers(tag: int) -> tuple[int, ...]:
        value = tags.get(tag, ())
        return value if isinstance(value, tuple) else (value,)

    size = _checked_size(file, tags[Tag.ImageLength], tags[Tag.ImageWidth])
    starts = numbers(Tag.StripOffsets) + numbers(Tag.TileOffsets)
    lengths = numbers(Tag.StripByteCounts) + numbers(Tag.TileByteCounts)
    if max(map(sum, zip(starts, lengths, strict=False)), default=0) > stream.seek(0, os.SEEK_END):
        raise EOFError("it ends early")
    bits = max(numbers(Tag.BitsPerSample), default=1)
    if bits > 8 and tags.get(Tag.PhotometricInterpretation) in (5, 8, 9):
        raise UserError(f"{file} is CMYK or Lab at {bits} bits; save it as RGB")
    return Header(format=format, stored_size=size, bits=bits, profile=tags.get(Tag.InterColorProfile), **facts)


def _raw_header(file: File, stream: IO[bytes], format: str, facts: dict[str, Any] | None = None) -> Header:
    with open_raw(file, stream) as raw:
        sizes = raw.sizes
    # LibRaw turns the image itself; bit 2 of its `flip` is the transposition.
    size = (sizes.width, sizes.height) if sizes.flip & 4 else (sizes.height, sizes.width)
    facts = {**(facts or {}), "orientation": 1}
    return Header(format=format, stored_size=_checked_size(file, *size), bits=16, **facts)


def _heic_header(file: File, stream: IO[bytes], format: str) -> Header:
    image = open_heic(file, stream)
    # pillow-heif turns the image itself.
    facts = {**_camera_facts(image.info.get("exif")), "orientation": 1}
    return Header(
        format=format,
        stored_size=_checked_size(file, image.size[1], image.size[0]),
        bits=image.info.get("bit_depth", 8),
        profile=image.info.get("icc_profile"),
        **facts,
    )


def _exr_header(file: File, stream: IO[bytes], format: str) -> Header:
    exr, content = openexr(file), stream.read()
    if _exr_length(content) > len(content):
        raise EOFError("it ends early")
    image = exr.File(io.BytesIO(content), header_only=True)
    (left, top), (right, bottom) = image.header()["dataWindow"]
    size = _checked_size(file, int(bottom) - int(top) + 1, int(right) - int(left) + 1)
    return Header(format=format, stored_size=size, bits=32)


def _exr_length(content: bytes) -> int:
    """Where the last block of pixels ends. OpenEXR meets a cut file by printing, not by raising."""
    (flags,) = struct.unpack_from("<I", content, 4)
    tiled, deep_or_multipart = flags & 0x200, flags & 0x1800
    if deep_or_multipart:
        return 0
    position = 8
    while content[position]:  # An attribute is a name, a type, a length and a value.
        position = content.index(0, content.index(0, position) + 1) + 1
        position += 4 + struct.unpack_from("<I", content, position)[0]
    # The table of offsets runs up to the first block.
    position, first, last = position + 1, len(content), 0
    while position < first:
        (offset,) = struct.unpack_from("<Q", content, position)
        position, first, last = position + 8, min(first, offset), max(last, offset)
    length_at = last + (16 if tiled else 4)
    return length_at + 4 + int.from_bytes(content[length_at : length_at + 4], "little")


_PARSERS = {
    "PNG": _png_header,
    "TIFF": _tiff_header,
    "RAW": _raw_header,
    "HEIC": _heic_header,
    "EXR": _exr_header,
}
