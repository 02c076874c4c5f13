"""Opening an image with the library that reads it: OpenImageIO, and others for the camera formats that it lacks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import OpenImageIO
from PIL import AvifImagePlugin

from svbrdf.errors import UserError, import_extra
from svbrdf.io.files import File, refuse_placeholder
from svbrdf.io.images import png
from svbrdf.io.images.headers import MAX_PIXELS, RAW_SUFFIXES, Header, camera_facts, decoder_errors, exif_facts

_NAMES = {"openexr": "EXR", "targa": "TGA"}


@dataclass(frozen=True)
class OpenImage:
    header: Header
    pixels: Callable[[], np.ndarray]
    """[height, width] or [height, width, channels], as stored."""
    check_whole: Callable[[], object] = lambda: None
    """Raises for a file that ends early, for less than reading it costs."""


@contextmanager
def open_image(file: File) -> Iterator[OpenImage]:
    """Refuses a file that is no image or is too large. Any later fault of its decoder becomes a UserError too."""
    with file.open() as stream, decoder_errors(file, file.suffix[1:].upper() or "image"):
        start = stream.read(64)
        refuse_placeholder(file, start)
        stream.seek(0)
        if file.suffix in RAW_SUFFIXES and not start.startswith((b"\xff\xd8", png.SIGNATURE)):
            opener = _raw
        elif start[4:8] == b"ftyp":
            opener = _avif if b"avif" in start else _heic
        else:
            opener = _general
        with opener(file, stream) as image:
            height, width = image.header.stored_size
            if height * width > MAX_PIXELS:
                raise UserError(
                    f"{file} is {width} × {height} pixels, above the limit of {MAX_PIXELS // 10**6} megapixels;"
                    " shrink or crop it"
                )
            yield image


@contextmanager
def _general(file: File, stream: IO[bytes]) -> Iterator[OpenImage]:
    # libpng prints its own complaint about a cut file, and overlooks chunks after the pixels.
    chunks = png.read_chunks(stream, (b"eXIf", b"iCCP", b"tEXt"))
    options = OpenImageIO.ImageSpec()
    options["oiio:UnassociatedAlpha"] = 1
    with file.on_disk() as path:
        source = OpenImageIO.ImageInput.open(str(path), options)
        if source is None:
            if "could not find a format reader" in (reason := OpenImageIO.geterror()) or _is_text(stream):
                raise UserError(
                    f"{file} is not an image that svbrdf reads: use JPEG, PNG, TIFF, WebP, HEIC, EXR or RAW"
                )
            raise ValueError(reason.replace(str(path), file.name))
        try:
            yield _described(file, source, chunks)
        finally:
            source.close()


def _is_text(stream: IO[bytes]) -> bool:
    stream.seek(0)
    return all(9 <= byte < 127 for byte in stream.read(256))


def _described(file: File, source: Any, chunks: list[tuple[bytes, bytes]]) -> OpenImage:
    spec, name, late = source.spec(), source.format_name(), dict(chunks)
    bits = 32 if name == "openexr" else max(8, 8 * spec.format.size())
    if bits > 8 and spec.get("tiff:ColorSpace") in ("CMYK", "CIELAB", "ICCLAB"):
        raise UserError(f"{file} is CMYK or Lab at {bits} bits; save it as RGB")
    profile = spec.get("ICCProfile")
    facts = camera_facts(spec.get("Orientation"), spec.get("Exif:FocalLengthIn35mmFilm"), spec.get("Exif:Flash"))
    texts = [content.decode("latin-1").partition("\0") for kind, content in chunks if kind == b"tEXt"]
    header = Header(
        format=_NAMES.get(name, name.upper()),
        stored_size=(spec.height, spec.width),
        bits=bits,
        # One that libpng dropped as damaged is passed on, to be warned of.
        profile=late.get(b"iCCP") if profile is None else bytes(profile),
        text={key: text for key, _, text in texts},
        **(exif_facts(late[b"eXIf"]) if b"eXIf" in late else facts),
    )

    def checked(values: np.ndarray | None) -> np.ndarray:
        # libjpeg fills in what is missing and only warns; its other warnings are of harmless flaws.
        if "premature end" in (reason := source.geterror()).lower() or values is None:
            raise EOFError(reason or "it ends early")
        return values

    def pixels() -> np.ndarray:
        values = checked(source.read_image(OpenImageIO.UNKNOWN if not spec.channelformats else OpenImageIO.FLOAT))
        return values[..., _color_channels(file, spec.channelnames)] if name == "openexr" else values

    def check_whole() -> None:
        if name != "png":
            checked(source.read_image(0, 1, OpenImageIO.UINT8))

    return OpenImage(header, pixels, check_whole)


def _color_channels(file: File, names: tuple[str, ...]) -> list[int]:
    # Renderers name channels by layer, as in "ViewLayer.Combined.R".
    for layer in sorted({name[:-1] for name in names if name.endswith("R")}, key=len):
        if all(layer + letter in names for letter in "RGB"):
            return [names.index(layer + letter) for letter in "RGB"]
    grey = [index for index, name in enumerate(names) if name != "A"]
    if len(grey) != 1:
        raise UserError(f"{file} has the channels {', '.join(names)}; save it as R, G, B or as one channel")
    return grey


@contextmanager
def _raw(file: File, stream: IO[bytes]) -> Iterator[OpenImage]:
    # LibRaw turns the image itself; bit 2 of its `flip` is the transposition.
    facts: dict[str, Any] = exif_facts(stream) | {"orientation": 1}
    stream.seek(0)
    with import_extra("rawpy", "raw", f"{file}: camera RAW").imread(stream) as raw:
        size = (raw.sizes.width, raw.sizes.height) if raw.sizes.flip & 4 else (raw.sizes.height, raw.sizes.width)
        linear = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "adjust_maximum_thr": 0}
        header = Header(format="RAW", stored_size=size, bits=16, **facts)
        yield OpenImage(header, lambda: raw.postprocess(use_camera_wb=True, **linear))


@contextmanager
def _heic(file: File, stream: IO[bytes]) -> Iterator[OpenImage]:
    image = import_extra("pillow_heif", "heic", f"{file}: HEIC").open_heif(stream, convert_hdr_to_8bit=False)
    # pillow-heif turns the image itself.
    facts: dict[str, Any] = exif_facts(image.info.get("exif")) | {
        "orientation": 1,
        "profile": image.info.get("icc_profile"),
    }
    header = Header(format="HEIC", stored_size=image.size[::-1], bits=image.info.get("bit_depth", 8), **facts)
    yield OpenImage(header, lambda: np.array(image))


@contextmanager
def _avif(file: File, stream: IO[bytes]) -> Iterator[OpenImage]:
    image = AvifImagePlugin.AvifImageFile(stream)
    facts: dict[str, Any] = exif_facts(image.info.get("exif")) | {"profile": image.info.get("icc_profile")}
    yield OpenImage(Header(format="AVIF", stored_size=(image.height, image.width), **facts), lambda: np.asarray(image))
