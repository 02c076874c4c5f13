"""What an image file says of itself, beside its pixels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from svbrdf.errors import UserError
from svbrdf.io.files import File
from svbrdf.io.images.color_spaces import ColorSpace, Conversion
from svbrdf.io.images.profiles import profile_conversion

MAX_PIXELS = 16384 * 16384
"""A 16K texture, which is also more than a 200-megapixel camera gives."""

RAW_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "dng crw cr2 cr3 nef nrw arw sr2 raf orf rw2 rwl pef srw 3fr iiq".split()  # noqa: SIM905
)
CAMERA_SUFFIXES = RAW_SUFFIXES | {".heic", ".heif", ".hif"}
IMAGE_SUFFIXES = CAMERA_SUFFIXES | {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".webp", ".bmp", ".tga"),
    *(".exr", ".hdr", ".avif", ".jxl", ".dds"),
}


@dataclass(frozen=True, kw_only=True)
class Header:
    format: str
    stored_size: tuple[int, int]
    """(height, width) before `orientation` is applied."""
    bits: int = 8
    orientation: int = 1
    """As in EXIF, 1 to 8."""
    turned: int = 1
    """The orientation that a decoder has applied already, so that `orientation` is 1."""
    profile: bytes | None = None
    """ICC. It overrules `color_space`."""
    color_space: ColorSpace | None = None
    focal_35mm: float | None = None
    flash_fired: bool | None = None
    text: dict[str, str] = field(default_factory=dict)
    """A PNG's text chunks."""

    @property
    def size(self) -> tuple[int, int]:
        """(height, width) of the upright image."""
        height, width = self.stored_size
        return (width, height) if self.orientation >= 5 else (height, width)

    @property
    def applied_orientation(self) -> int:
        return max(self.orientation, self.turned)

    @property
    def color_name(self) -> str | None:
        """What the file says of its colour, unless that is nothing or plain sRGB."""
        return "ICC profile" if self.profile else self.color_space.name if self.color_space else None

    def conversion(self, levels: int) -> Conversion | None:
        """None where the file says nothing of its colour, or nothing that curves and a matrix express."""
        if self.profile:
            return profile_conversion(self.profile, levels)
        return self.color_space.conversion(levels) if self.color_space else None


@dataclass(frozen=True)
class OpenImage:
    header: Header
    pixels: Callable[[], np.ndarray]
    """[height, width] or [height, width, channels], as stored."""


@contextmanager
def decoder_errors(file: File, format: str) -> Iterator[None]:
    """Decoders meet a damaged file with exceptions of every type, so all become one message."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split("\n")[0].split()) or type(error).__name__
        raise UserError(
            f"{file} is a damaged or cut {format} file, or a rare kind of one ({reason}); copy or save it again"
        ) from error
