"""Opening an image with the library that reads it."""

from collections.abc import Iterator
from contextlib import contextmanager

from svbrdf.errors import UserError
from svbrdf.io.files import File, refuse_placeholder
from svbrdf.io.images import png
from svbrdf.io.images.camera_formats import open_avif, open_heic, open_raw
from svbrdf.io.images.general_formats import open_dds, open_general
from svbrdf.io.images.headers import MAX_PIXELS, RAW_SUFFIXES, OpenImage, decoder_errors


@contextmanager
def open_image(file: File) -> Iterator[OpenImage]:
    """Refuses a file that is no image or is too large. Any later fault of its decoder becomes a UserError too."""
    with file.open() as stream, decoder_errors(file, file.suffix[1:].upper() or "image"):
        start = stream.read(64)
        refuse_placeholder(file, start)
        stream.seek(0)
        if file.suffix in RAW_SUFFIXES and not start.startswith((b"\xff\xd8", png.SIGNATURE)):
            opener = open_raw
        elif start[4:8] == b"ftyp":
            opener = open_avif if b"avif" in start else open_heic
        else:
            opener = open_dds if start.startswith(b"DDS ") else open_general
        with opener(file, stream) as image:
            height, width = image.header.stored_size
            if height * width > MAX_PIXELS:
                raise UserError(
                    f"{file} is {width} × {height} pixels, above the limit of {MAX_PIXELS // 10**6} megapixels;"
                    " shrink or crop it"
                )
            yield image
