"""Opening an image with the one library that reads its family of formats."""

import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import IO, Any

import cv2
import numpy as np
from PIL import AvifImagePlugin, DdsImagePlugin, ImageFile, JpegImagePlugin, TiffImagePlugin, WebPImagePlugin

from svbrdf.errors import Advice, UserError, import_extra
from svbrdf.io.files import File, refuse_placeholder
from svbrdf.io.images import png
from svbrdf.io.images.color_spaces import ColorSpace, from_code_points, from_exr, from_gamma
from svbrdf.io.images.exif import Tags, block_tags, camera_color_space, camera_facts, named_tags, read_tags
from svbrdf.io.images.headers import IMAGE_SUFFIXES, MAX_PIXELS, RAW_SUFFIXES, Header, OpenImage, decoder_errors
from svbrdf.io.images.profiles import converted_to_srgb

_PILLOW_SIGNATURES: dict[bytes, type[ImageFile.ImageFile]] = {
    rb"\xff\xd8": JpegImagePlugin.JpegImageFile,
    rb"RIFF....WEBP": WebPImagePlugin.WebPImageFile,
    rb"....ftyp.*avi[fs]": AvifImagePlugin.AvifImageFile,
    rb"DDS ": DdsImagePlugin.DdsImageFile,
}
"""OpenImageIO would apply an Ultra HDR JPEG's gain map, and fill in a JPEG that is cut off."""
_TIFFS_FOR_PILLOW = {"CMYK", "lzma", "zstd"}
"""OpenImageIO would ignore the inks' profile, and its wheel lacks these compressions."""
_HEIF = rb"....ftyp.*(hei[cxms]|hev[cxms]|mif[12]|msf1)"
_VIDEO = rb"....(ftyp|moov|mdat|wide)|\x1aE\xdf\xa3|RIFF....AVI |\0\0\x01\xba|0&\xb2u|(....)?G@[\0\x11]\x10"
"""The start of MP4 and QuickTime, Matroska and WebM, AVI, MPEG, WMV, and MTS."""
_NAMES = {"openexr": "EXR", "targa": "TGA", "jpegxl": "JPEG XL"}


@contextmanager
def open_image(file: File) -> Iterator[OpenImage]:
    """Refuses a file that is no image or is too large. Any later fault of its decoder becomes a UserError too."""
    with file.open() as stream, decoder_errors(file, file.suffix[1:].upper() or "image"), ExitStack() as stack:
        start = stream.read(64)
        refuse_placeholder(file, start)
        stream.seek(0)
        reader = next((kind for sign, kind in _PILLOW_SIGNATURES.items() if re.match(sign, start, re.DOTALL)), None)
        if reader is AvifImagePlugin.AvifImageFile:
            image = _by_libavif(_by_pillow(reader(stream)), stream)
        elif reader:
            image = _by_pillow(reader(stream))
        elif file.suffix in RAW_SUFFIXES and not start.startswith(png.SIGNATURE):
            image = _by_libraw(file, stream, stack)
        elif re.match(_HEIF, start, re.DOTALL):
            image = _by_libheif(file, stream)
        elif re.match(_VIDEO, start, re.DOTALL):
            raise UserError(f"{file} is a video, not a photo: use `svbrdf scan` for it")
        elif file.suffix == ".lp":
            raise UserError(f"{file} lists lamp positions, and is no image", Advice(": give it to `svbrdf scan`"))
        else:
            image = _by_openimageio(file, stream, stack)
        height, width = image.header.stored_size
        if height * width > MAX_PIXELS:
            raise UserError(
                f"{file} is {width} × {height} pixels, above the limit of {MAX_PIXELS // 10**6} megapixels;"
                " shrink or crop it"
            )
        yield image


def _by_pillow(image: ImageFile.ImageFile, tiff_tags: Tags | None = None) -> OpenImage:
    """Eight bits a channel. Pillow turns a TIFF upright itself."""
    size, tags = (image.height, image.width), tiff_tags or block_tags(image.info.get("exif"))
    header = Header(format=str(image.format), stored_size=size, **camera_facts(tags, size, turned=bool(tiff_tags)))
    profile = image.info.get("icc_profile")
    if image.mode in ("CMYK", "P"):
        return OpenImage(header, lambda: converted_to_srgb(image, profile))
    return OpenImage(replace(header, profile=profile, color_space=camera_color_space(tags)), lambda: np.asarray(image))


def _by_libavif(shallow: OpenImage, stream: IO[bytes]) -> OpenImage:
    """Pillow reports neither the depth nor the code points, which lie before the pixels. OpenCV decodes any depth."""
    stream.seek(0)
    start, header = stream.read(2**16), shallow.header
    if coded := re.search(b"colrnclx(....)", start, re.DOTALL):
        header = replace(header, color_space=from_code_points(*struct.unpack(">HH", coded[1])))
    bits = depth[1][0] if (depth := re.search(b"pixi.....(.)", start, re.DOTALL)) else 8

    def deep_pixels() -> np.ndarray:
        stream.seek(0)
        flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
        if (levels := cv2.imdecode(np.frombuffer(stream.read(), np.uint8), flags)) is None:
            raise ValueError("its pixels cannot be decoded")
        return cv2.multiply(levels, (65535 / (2**bits - 1),) * 4)

    return OpenImage(replace(header, bits=bits), deep_pixels if bits > 8 else shallow.pixels)


def _by_libraw(file: File, stream: IO[bytes], stack: ExitStack) -> OpenImage:
    tags = read_tags(lambda exif: exif.load_from_fp(stream))
    stream.seek(0)
    rawpy = import_extra("rawpy", "raw", f"{file}: camera RAW")
    raw = stack.enter_context(rawpy.imread(stream))

    def pixels() -> np.ndarray:
        try:
            return raw.postprocess(
                use_camera_wb=True, gamma=(1, 1), no_auto_bright=True, output_bps=16, adjust_maximum_thr=0
            )
        except rawpy.LibRawFileUnsupportedError as error:
            raise UserError(
                f"{file} is RAW with a compression that LibRaw lacks, such as the JPEG XL of newer phones:"
                " export it as a 16-bit TIFF, or set the camera to its most compatible RAW format"
            ) from error

    # LibRaw turns the image itself; bit 2 of its `flip` is the transposition.
    sensor, flip = (raw.sizes.height, raw.sizes.width), raw.sizes.flip
    facts = camera_facts(tags, sensor, turned=True)
    facts["turned"] = {3: 3, 5: 8, 6: 6}.get(flip, 1)
    return OpenImage(Header(format="RAW", stored_size=sensor[::-1] if flip & 4 else sensor, bits=16, **facts), pixels)


def _by_libheif(file: File, stream: IO[bytes]) -> OpenImage:
    image = import_extra("pillow_heif", "heic", f"{file}: HEIC").open_heif(stream, convert_hdr_to_8bit=False)
    tags, size, space = block_tags(image.info.get("exif")), image.size[::-1], image.info.get("nclx_profile")
    header = Header(
        format="HEIC",
        stored_size=size,
        bits=image.info.get("bit_depth", 8),
        profile=image.info.get("icc_profile"),
        color_space=from_code_points(space["color_primaries"], space["transfer_characteristics"])
        if space
        else camera_color_space(tags),
        **camera_facts(tags, size, turned=True),
    )
    return OpenImage(header, lambda: np.array(image))


def _by_openimageio(file: File, stream: IO[bytes], stack: ExitStack) -> OpenImage:
    """PNG, TIFF, EXR and the rarer formats, at their own depth."""
    import OpenImageIO  # Loading it takes longer than decoding most JPEGs.

    notes = png.read_notes(stream)
    options = OpenImageIO.ImageSpec()
    options["oiio:UnassociatedAlpha"] = 1
    path = str(stack.enter_context(file.on_disk(stream)))
    source, reason = OpenImageIO.ImageInput.open(path, options), OpenImageIO.geterror()
    stream.seek(0)
    if source is None:
        if file.suffix not in IMAGE_SUFFIXES or all(9 <= byte < 127 for byte in stream.read(256)):
            raise UserError(f"{file} is not an image that svbrdf reads: use JPEG, PNG, TIFF, WebP, HEIC, EXR or RAW")
        raise ValueError(reason.replace(path, file.name))
    stack.callback(source.close)
    spec, name = source.spec(), source.format_name()
    bits = 32 if name == "openexr" else max(8, 8 * spec.format.size())
    tags = named_tags({entry.name: entry.value for entry in spec.extra_attribs})
    tags |= read_tags(lambda exif: exif.load_from_fp(stream)) if name == "tiff" else block_tags(notes.get("exif"))
    kinds = {spec.get("tiff:ColorSpace"), spec.get("compression")}
    if bits > 8 and kinds & {*_TIFFS_FOR_PILLOW, "CIELAB", "ICCLAB"}:
        raise UserError(f"{file} is CMYK or Lab, or in LZMA or Zstandard, at {bits} bits; save it as RGB with ZIP")
    if kinds & _TIFFS_FOR_PILLOW:
        stream.seek(0)
        return _by_pillow(TiffImagePlugin.TiffImageFile(stream), tags)

    def pixels() -> np.ndarray:
        depth = OpenImageIO.FLOAT if spec.channelformats else OpenImageIO.UNKNOWN
        values = source.read_image(OpenImageIO.UINT16 if spec.format == OpenImageIO.UINT32 else depth)
        if values is None:
            raise EOFError(source.geterror())
        if name == "openexr":
            return values[..., _color_channels(file, spec.channelnames)]
        # Where zero is white, OpenImageIO inverts at 8 bits only.
        return ~values if values.dtype == np.uint16 and spec.get("tiff:PhotometricInterpretation") == 0 else values

    size, profile = (spec.height, spec.width), spec.get("ICCProfile")
    # A profile that libpng dropped as damaged is passed on, to be warned of.
    profile = notes.get("icc_profile") if profile is None else bytes(profile)
    header = Header(
        format=_NAMES.get(name, name.upper()),
        stored_size=size,
        bits=bits,
        profile=None if spec.get("CICP") else profile,
        color_space=_stated_space(spec, notes) or camera_color_space(tags),
        text=notes.get("text", {}),
        **camera_facts(tags, size),
    )
    return OpenImage(header, pixels)


def _stated_space(spec: Any, notes: dict[Any, Any]) -> ColorSpace | None:
    """In the order of rank that PNG gives its chunks."""
    if code_points := spec.get("CICP"):
        return from_code_points(*code_points[:2])
    if "srgb" not in notes and (notes.get("gamma") or notes.get("chromaticity")):
        white_first = notes.get("chromaticity", ())
        return from_gamma(1 / notes["gamma"] if notes.get("gamma") else None, white_first[2:] + white_first[:2])
    if str(spec.format) in ("half", "float"):
        return from_exr(spec.get("chromaticities"), spec.get("colorInteropID"))
    return None


def _color_channels(file: File, names: tuple[str, ...]) -> list[int]:
    """Of an EXR file, with its alpha. Renderers name channels by layer, as in "ViewLayer.Combined.R"."""
    for layer in sorted({name[:-1] for name in names if name.endswith("R")}, key=len):
        if all(layer + letter in names for letter in "RGB"):
            return [names.index(layer + letter) for letter in "RGBA" if layer + letter in names]
    grey = [index for index, name in enumerate(names) if name != "A"]
    if len(grey) != 1:
        raise UserError(f"{file} has the channels {', '.join(names)}; save it as R, G, B or as one channel")
    return grey
