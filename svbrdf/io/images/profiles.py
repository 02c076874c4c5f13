"""Embedded ICC profiles. OpenColorIO evaluates those of cameras and editors at any depth, and LittleCMS all others."""

import functools
import io
import tempfile
from pathlib import Path

import numpy as np
import OpenImageIO
from PIL import Image, ImageCms

from svbrdf.io.images.color_spaces import PRIMARIES, Conversion, to_xyz


@functools.lru_cache(maxsize=16)
def profile_conversion(profile: bytes, levels: int) -> Conversion | None:
    """None unless the profile is one curve a channel and then a matrix."""
    ramps = np.linspace(0, 1, levels, dtype=np.float32)[None, :, None] * np.eye(3, dtype=np.float32)[:, None]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "profile.icc")).write_bytes(profile)
        # A named configuration, so that a studio's $OCIO has no say. The inverse leads from the device to XYZ.
        xyz = OpenImageIO.ImageBufAlgo.ociofiletransform(
            OpenImageIO.ImageBuf(ramps), str(path), inverse=True, colorconfig="ocio://default"
        )
    if xyz.geterror():
        return None
    # For each channel, its ramp as linear sRGB: the ramp's end is the primary, and the way there is the curve.
    linear = xyz.get_pixels() @ np.linalg.inv(to_xyz(PRIMARIES["sRGB"])[0]).T
    own = linear[[0, 1, 2], :, [0, 1, 2]]
    return Conversion.of(own / own[:, -1:], linear[:, -1].T)


def converted_to_srgb(image: Image.Image, profile: bytes | None) -> np.ndarray:
    """At 8 bits, by any profile that fits the image's mode: CMYK, grey, or lookup tables."""
    if not profile:
        return np.asarray(image.convert("RGB"))
    srgb, intent = ImageCms.createProfile("sRGB"), ImageCms.Intent.RELATIVE_COLORIMETRIC
    return np.asarray(ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, intent, "RGB"))
