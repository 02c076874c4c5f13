"""What an image file says of itself, beside its pixels."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, Any

from PIL import ExifTags, Image

from svbrdf.errors import UserError
from svbrdf.io.files import File

MAX_PIXELS = 16384 * 16384
"""A 16K texture, which is also more than a 200-megapixel camera gives."""

RAW_SUFFIXES = frozenset({".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef"})
IMAGE_SUFFIXES = RAW_SUFFIXES | {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".webp", ".bmp", ".tga"),
    *(".exr", ".hdr", ".heic", ".heif", ".hif", ".avif"),
}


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


def camera_facts(orientation: Any, focal_35mm: Any, flash: Any) -> dict[str, Any]:
    """The Header fields for these EXIF values, any of which may be missing or nonsense."""
    return {
        "orientation": orientation if orientation in range(1, 9) else 1,
        "focal_35mm": float(focal_35mm) if isinstance(focal_35mm, int | float) and focal_35mm > 0 else None,
        "flash_fired": bool(flash & 1) if isinstance(flash, int) else None,
    }


def exif_facts(source: bytes | IO[bytes] | None) -> dict[str, Any]:
    """From an EXIF block or a TIFF stream. Damaged EXIF is common, and is no reason to refuse the pixels."""
    exif = Image.Exif()
    tags: dict[int, Any] = {}
    with suppress(Exception):
        exif.load(source or b"") if isinstance(source, bytes | None) else exif.load_from_fp(source)
        tags.update(exif)
        tags.update(exif.get_ifd(ExifTags.IFD.Exif))
    tag = ExifTags.Base
    return camera_facts(tags.get(tag.Orientation), tags.get(tag.FocalLengthIn35mmFilm), tags.get(tag.Flash))


@contextmanager
def decoder_errors(file: File, format: str) -> Iterator[None]:
    """Decoders meet a damaged file with exceptions of every type, so all become one message."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split("\n")[0].split()) or type(error).__name__
        raise UserError(f"{file} is a damaged or cut {format} file ({reason}); copy or download it again") from error
