"""Every format that OpenImageIO reads. Pillow adds the metadata that it misses."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import OpenImageIO
from PIL import DdsImagePlugin, JpegImagePlugin, TiffImagePlugin, WebPImagePlugin
from PIL.ExifTags import Base

from svbrdf.errors import UserError
from svbrdf.io.files import File
from svbrdf.io.images import exr, png
from svbrdf.io.images.color_spaces import ColorSpace, from_code_points, from_exr, from_gamma
from svbrdf.io.images.exif import Tags, block_tags, camera_color_space, camera_facts, read_tags
from svbrdf.io.images.headers import Header, OpenImage

_NAMES = {"openexr": "EXR", "targa": "TGA", "jpegxl": "JPEG XL"}
_TAG_NUMBERS = {tag.name: tag for tag in Base} | {
    "PixelXDimension": Base.ExifImageWidth,
    "PixelYDimension": Base.ExifImageHeight,
}
_EXIF_READERS = {"jpeg": JpegImagePlugin.JpegImageFile, "webp": WebPImagePlugin.WebPImageFile}
_ENDS_EARLY = re.compile("premature end|instead of RST", re.IGNORECASE)
_UNCOMPRESSED, _YCBCR, _PLANAR = 1, 6, 2
"""Values of TIFF's Compression, PhotometricInterpretation and PlanarConfiguration."""
_MISSING_COMPRESSIONS = (34925, 50000)
"""LZMA and Zstandard, which OpenImageIO's libtiff is built without."""


@contextmanager
def open_general(file: File, stream: IO[bytes]) -> Iterator[OpenImage]:
    # First, because libpng prints its own complaint about a cut file.
    notes = png.read_notes(stream)
    options = OpenImageIO.ImageSpec()
    options["oiio:UnassociatedAlpha"] = 1
    with file.on_disk(stream) as path:
        source = OpenImageIO.ImageInput.open(str(path), options)
        reason = OpenImageIO.geterror()
        if source is None and "Subsampled channels" in reason:
            yield exr.luminance_chroma(file, stream)
            return
        if source is None:
            if "could not find a format reader" in reason or _is_text(stream):
                raise UserError(
                    f"{file} is not an image that svbrdf reads: use JPEG, PNG, TIFF, WebP, HEIC, EXR or RAW"
                )
            raise ValueError(reason.replace(str(path), file.name))
        try:
            yield _described(file, stream, source, notes)
        finally:
            source.close()


@contextmanager
def open_dds(file: File, stream: IO[bytes]) -> Iterator[OpenImage]:
    """Pillow knows more block compressions and reads grey files right. OpenImageIO has the formats of 16 bits."""
    try:
        image = DdsImagePlugin.DdsImageFile(stream)
    except NotImplementedError:
        with open_general(file, stream) as other:
            yield other
    else:
        header = Header(format="DDS", stored_size=(image.height, image.width))
        yield OpenImage(header, lambda: np.asarray(image.convert("RGB") if image.mode == "P" else image), image.load)


def _is_text(stream: IO[bytes]) -> bool:
    stream.seek(0)
    return all(9 <= byte < 127 for byte in stream.read(256))


def _tags(source: Any, stream: IO[bytes], notes: dict[Any, Any]) -> Tags:
    """OpenImageIO's, and over them Pillow's, which has the interoperability index and numbers of any type."""
    named = {entry.name.removeprefix("Exif:"): entry for entry in source.spec().extra_attribs}
    tags: Tags = {_TAG_NUMBERS[name]: entry.value for name, entry in named.items() if name in _TAG_NUMBERS}
    stream.seek(0)
    if source.format_name() == "tiff":
        return tags | read_tags(lambda exif: exif.load_from_fp(stream))
    if reader := _EXIF_READERS.get(source.format_name()):
        return tags | read_tags(lambda exif: exif.load(reader(stream).info["exif"]))
    return tags | block_tags(notes.get("exif"))


def _described(file: File, stream: IO[bytes], source: Any, notes: dict[Any, Any]) -> OpenImage:
    spec, name, tags = source.spec(), source.format_name(), _tags(source, stream, notes)
    bits = 32 if name == "openexr" else max(8, 8 * spec.format.size())
    if bits > 8 and spec.get("tiff:ColorSpace") in ("CMYK", "CIELAB", "ICCLAB"):
        raise UserError(f"{file} is CMYK or Lab at {bits} bits; save it as RGB")
    if spec.get("tiff:Compression") in _MISSING_COMPRESSIONS:
        return _tiff_by_pillow(file, stream, bits, tags)
    if name == "jpeg" and bits > 8:
        return _base_of_ultra_hdr(stream, tags)
    if exr.LUMINANCE_CHROMA.issubset(spec.channelnames):
        return exr.luminance_chroma(file, stream)
    size, profile = (spec.height, spec.width), spec.get("ICCProfile")
    # One that libpng dropped as damaged is passed on, to be warned of.
    profile = notes.get("icc_profile") if profile is None else bytes(profile)
    header = Header(
        format=_NAMES.get(name, name.upper()),
        stored_size=size,
        bits=bits,
        profile=None if spec.get("CICP") else profile,
        color_space=_color_space(spec, notes, tags),
        text=notes.get("text", {}),
        **camera_facts(tags, size),
    )

    def read(*request: Any) -> np.ndarray:
        if name == "tiff" and not _has_every_strip(spec, _tiff_directory(stream)):
            raise EOFError("its pixels end early")
        values = source.read_image(*request)
        # libjpeg fills in what is missing and only warns; its other warnings are of harmless flaws.
        if _ENDS_EARLY.search(reason := source.geterror()) or values is None:
            raise EOFError(reason or "it ends early")
        if reason and name == "jpeg":
            # Only the first warning is told, so a harmless one may hide a cut. Pillow raises for that.
            stream.seek(0)
            JpegImagePlugin.JpegImageFile(stream).load()
        return values

    def pixels() -> np.ndarray:
        if name == "openexr":
            values = read(OpenImageIO.FLOAT if spec.channelformats else OpenImageIO.UNKNOWN)
            return values[..., exr.color_channels(file, spec.channelnames)]
        values = read(OpenImageIO.UINT16 if spec.format == OpenImageIO.UINT32 else OpenImageIO.UNKNOWN)
        # OpenImageIO inverts these at 8 bits only.
        return ~values if values.dtype == np.uint16 and spec.get("tiff:PhotometricInterpretation") == 0 else values

    def check_whole() -> None:
        if name != "png":
            read(0, 1, OpenImageIO.UINT8)

    return OpenImage(header, pixels, check_whole)


def _color_space(spec: Any, notes: dict[Any, Any], tags: Tags) -> ColorSpace | None:
    """In the order of rank that PNG gives its chunks."""
    if code_points := spec.get("CICP"):
        return from_code_points(*code_points[:2])
    if "srgb" in notes:
        return None
    if notes.get("gamma") or notes.get("chromaticity"):
        white_first = notes.get("chromaticity", ())
        return from_gamma(1 / notes["gamma"] if notes.get("gamma") else None, white_first[2:] + white_first[:2])
    if spec.format in (OpenImageIO.HALF, OpenImageIO.FLOAT):
        return from_exr(spec.get("chromaticities"), spec.get("colorInteropID"))
    return camera_color_space(tags)


def _base_of_ultra_hdr(stream: IO[bytes], tags: Tags) -> OpenImage:
    """OpenImageIO always applies the gain map, which is graded for a display and is no measure of the light."""
    stream.seek(0)
    image = JpegImagePlugin.JpegImageFile(stream)
    size, profile = (image.height, image.width), image.info.get("icc_profile")
    header = Header(
        format="JPEG",
        stored_size=size,
        profile=profile,
        color_space=camera_color_space(tags),
        **camera_facts(tags, size),
    )
    return OpenImage(header, lambda: np.asarray(image))


def _tiff_by_pillow(file: File, stream: IO[bytes], bits: int, tags: Tags) -> OpenImage:
    if bits > 8:
        raise UserError(f"{file} has {bits} bits with LZMA or Zstandard compression; save it with ZIP or LZW")
    stream.seek(0)
    image = TiffImagePlugin.TiffImageFile(stream)
    size = image.height, image.width
    facts = camera_facts(tags, size, turned=True)
    header = Header(format="TIFF", stored_size=size, profile=image.info.get("icc_profile"), **facts)
    return OpenImage(header, lambda: np.asarray(image if image.mode in ("L", "RGBA") else image.convert("RGB")))


def _tiff_directory(stream: IO[bytes]) -> Mapping[int, Any]:
    stream.seek(0)
    head = stream.read(16)
    # Pillow knows BigTIFF by the little-endian signature alone.
    directory = TiffImagePlugin.ImageFileDirectory_v2(b"II+\0" + head[4:] if b"+" in head[:4] else head[:8], head[:2])
    stream.seek(directory.next)
    directory.load(stream)
    return directory


def _has_every_strip(spec: Any, tags: Mapping[int, Any]) -> bool:
    """libtiff makes up the strips or tiles that a file does not list, and reads past the end of a short one."""
    counts = tags.get(Base.TileByteCounts, tags.get(Base.StripByteCounts))
    if counts is None:
        return True
    counts, samples = np.atleast_1d(counts), tags.get(Base.SamplesPerPixel, 1)
    rows, columns = spec.tile_height or tags.get(Base.RowsPerStrip) or spec.height, spec.tile_width or spec.width
    planes = samples if tags.get(Base.PlanarConfiguration) == _PLANAR else 1
    if np.count_nonzero(counts) < planes * math.ceil(spec.height / rows) * math.ceil(spec.width / columns):
        return False
    if tags.get(Base.Compression, _UNCOMPRESSED) != _UNCOMPRESSED or tags.get(Base.PhotometricInterpretation) == _YCBCR:
        return True
    return 8 * counts.sum() >= spec.height * spec.width * samples * np.min(tags.get(Base.BitsPerSample, 1))
