"""Opening an image with the library that reads it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from svbrdf.errors import UserError
from svbrdf.io.files import File, refuse_placeholder
from svbrdf.io.images import png
from svbrdf.io.images.camera_formats import open_avif, open_heic, open_raw
from svbrdf.io.images.general_formats import open_dds, open_general
from svbrdf.io.images.headers import MAX_PIXELS, RAW_SUFFIXES, OpenImage, decoder_errors

_HEIF = re.compile(rb"....ftyp.*(hei[cxms]|hev[cxms]|mif[12]|msf1|avi[fs])", re.DOTALL)
_VIDEO = re.compile(
    rb"....(ftyp(?!crx )|moov|mdat|wide)|\x1aE\xdf\xa3|RIFF....AVI |\0\0\x01\xba|0&\xb2u|(....)?G@[\0\x11]\x10",
    re.DOTALL,
)
"""The start of MP4 and QuickTime, Matroska and WebM, AVI, MPEG, WMV, and MTS. Canon's RAW has the brand crx."""


@contextmanager
def open_image(file: File) -> Iterator[OpenImage]:
    """Refuses a file that is no image or is too large. Any later fault of its decoder becomes a UserError too."""
    with file.open() as stream, decoder_errors(file, file.suffix[1:].upper() or "image"):
        start = stream.read(64)
        refuse_placeholder(file, start)
        stream.seek(0)
        if file.suffix in RAW_SUFFIXES and not start.startswith((b"\xff\xd8", png.SIGNATURE)):
            opener = open_raw
        elif _HEIF.match(start):
            opener = open_avif if b"avif" in start or b"avis" in start else open_heic
        elif _VIDEO.match(start):
            raise UserError(f"{file} is a video, not a photo: use `svbrdf scan` for it")
        elif file.suffix == ".lp":
            raise UserError(f"{file} lists lamp positions, and is no image: give it to `svbrdf scan`")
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
