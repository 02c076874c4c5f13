"""RAW, HEIC and AVIF, which OpenImageIO's wheel lacks."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import cv2
import numpy as np
from PIL import AvifImagePlugin

from svbrdf.errors import UserError, import_extra
from svbrdf.io.files import File
from svbrdf.io.images.color_spaces import ColorSpace, from_code_points
from svbrdf.io.images.exif import Tags, block_tags, camera_color_space, camera_facts, read_tags
from svbrdf.io.images.headers import Header, OpenImage

logger = logging.getLogger(__name__)


@contextmanager
def open_raw(file: File, stream: IO[bytes]) -> Iterator[OpenImage]:
    tags = read_tags(lambda exif: exif.load_from_fp(stream))
    stream.seek(0)
    with import_extra("rawpy", "raw", f"{file}: camera RAW").imread(stream) as raw:
        # LibRaw turns the image itself; bit 2 of its `flip` is the transposition.
        sensor = raw.sizes.height, raw.sizes.width
        facts = camera_facts(tags, sensor, turned=True)
        header = Header(format="RAW", stored_size=sensor[::-1] if raw.sizes.flip & 4 else sensor, bits=16, **facts)
        linear = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "adjust_maximum_thr": 0}
        yield OpenImage(header, lambda: raw.postprocess(use_camera_wb=True, **linear))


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
    """Pillow decodes 8 bits and OpenCV more. Neither tells the colour tags or the crop, which libheif does."""
    image = AvifImagePlugin.AvifImageFile(stream)
    info, (left, top, right, bottom), caveat = {}, (0, 0, 0, 0), None
    try:
        container = import_extra("pillow_heif", "heic", f"{file}: reading AVIF's colour tags and crop")
    except UserError as error:
        caveat = error
    else:
        described = container.open_heif(stream)
        primary = described[described.primary_index]
        crops = [step[1:5] for step in primary._c_image.transformations if step[0] == "clap"]
        info, (left, top, right, bottom) = primary.info, crops[0] if crops else (0, 0, 0, 0)
    tags, bits = block_tags(image.info.get("exif")), info.get("bit_depth", 8)
    size = image.height - top - bottom, image.width - left - right

    def pixels() -> np.ndarray:
        if caveat:
            logger.warning("%s. Until then it is read whole, and as sRGB unless it has a profile.", caveat)
        values = np.asarray(image) if bits == 8 else _deep_avif(stream, bits)
        return values[top : top + size[0], left : left + size[1]]

    header = Header(
        format="AVIF",
        stored_size=size,
        bits=bits,
        profile=image.info.get("icc_profile"),
        color_space=_color_space(info, tags),
        **camera_facts(tags, size),
    )
    yield OpenImage(header, pixels)


def _deep_avif(stream: IO[bytes], bits: int) -> np.ndarray:
    stream.seek(0)
    values = cv2.imdecode(np.frombuffer(stream.read(), np.uint8), cv2.IMREAD_UNCHANGED)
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
