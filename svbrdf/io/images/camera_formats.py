"""RAW, HEIC and AVIF, which OpenImageIO's wheel lacks."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import cv2
import numpy as np
from PIL import AvifImagePlugin

from svbrdf.errors import UserError, import_extra
from svbrdf.io.files import File
from svbrdf.io.images.avif_properties import bit_depth, crop, read_properties
from svbrdf.io.images.color_spaces import ColorSpace, from_code_points
from svbrdf.io.images.exif import Tags, block_tags, camera_color_space, camera_facts, read_tags
from svbrdf.io.images.headers import Header, OpenImage


@contextmanager
def open_raw(file: File, stream: IO[bytes]) -> Iterator[OpenImage]:
    tags = read_tags(lambda exif: exif.load_from_fp(stream))
    stream.seek(0)
    rawpy = import_extra("rawpy", "raw", f"{file}: camera RAW")
    with rawpy.imread(stream) as raw:
        # LibRaw turns the image itself; bit 2 of its `flip` is the transposition.
        sensor = raw.sizes.height, raw.sizes.width
        facts = camera_facts(tags, sensor, turned=True)
        facts["turned"] = {3: 3, 5: 8, 6: 6}.get(raw.sizes.flip, 1)
        header = Header(format="RAW", stored_size=sensor[::-1] if raw.sizes.flip & 4 else sensor, bits=16, **facts)
        linear = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "adjust_maximum_thr": 0}
        try:
            yield OpenImage(header, lambda: raw.postprocess(use_camera_wb=True, **linear))
        except rawpy.LibRawFileUnsupportedError as error:
            raise UserError(
                f"{file} is RAW with a compression that LibRaw lacks, such as the JPEG XL of newer phones:"
                " export it as a 16-bit TIFF, or set the camera to its most compatible RAW format"
            ) from error


@contextmanager
def open_heic(file: File, stream: IO[bytes]) -> Iterator[OpenImage]:
    image = import_extra("pillow_heif", "heic", f"{file}: HEIC").open_heif(stream, convert_hdr_to_8bit=False)
    tags, size = block_tags(image.info.get("exif")), image.size[::-1]
    header = Header(
        format="HEIC",
        stored_size=size,
        bits=image.info.get("bit_depth", 8),
        profile=image.info.get("icc_profile"),
        color_space=_color_space(image.info, tags),
        **camera_facts(tags, size, turned=True),
    )
    yield OpenImage(header, lambda: np.array(image))


@contextmanager
def open_avif(file: File, stream: IO[bytes]) -> Iterator[OpenImage]:
    """Pillow decodes 8 bits, and OpenCV more."""
    image = AvifImagePlugin.AvifImageFile(stream)
    stream.seek(0)
    properties = read_properties(content := stream.read())
    tags, bits = block_tags(image.info.get("exif")), bit_depth(properties)
    rows, columns = crop(properties, (image.height, image.width))
    size, nclx = (len(rows), len(columns)), properties.get(b"nclx")

    def pixels() -> np.ndarray:
        values = np.asarray(image) if bits == 8 else _deep_avif(content, bits)
        return values[rows.start : rows.stop, columns.start : columns.stop]

    header = Header(
        format="AVIF",
        stored_size=size,
        bits=bits,
        profile=image.info.get("icc_profile"),
        color_space=from_code_points(*struct.unpack_from(">HH", nclx)) if nclx else camera_color_space(tags),
        **camera_facts(tags, size),
    )
    yield OpenImage(header, pixels)


def _deep_avif(content: bytes, bits: int) -> np.ndarray:
    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError("its pixels cannot be decoded")
    if values.ndim == 3:
        values = values[..., [2, 1, 0, 3][: values.shape[2]]]
    levels = np.asarray(values, np.uint16)
    return levels << (16 - bits) | levels >> (2 * bits - 16)


def _color_space(info: dict[str, Any], tags: Tags) -> ColorSpace | None:
    if nclx := info.get("nclx_profile"):
        return from_code_points(nclx["color_primaries"], nclx["transfer_characteristics"])
    return camera_color_space(tags)
