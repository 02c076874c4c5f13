"""Embedded ICC profiles. OpenColorIO evaluates those of cameras and editors at any depth, and LittleCMS all others."""

import functools
import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

from svbrdf.io.images.color_spaces import PRIMARIES, Conversion, srgb_curve, to_xyz


@functools.lru_cache(maxsize=16)
def profile_conversion(profile: bytes, levels: int) -> Conversion | None:
    """None unless the profile is grey, or one curve a channel and then a matrix."""
    import OpenImageIO

    if profile[16:20] == b"GRAY":
        return _grey_conversion(profile, levels)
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


def _grey_conversion(profile: bytes, levels: int) -> Conversion | None:
    """Pillow takes 16 bits and gives only 8. So the curve is drawn through the middle of each step that it gives."""
    ramp = np.arange(2**16, dtype=np.uint16)
    try:
        steps = converted_to_srgb(Image.fromarray(ramp[None]), profile)[0, :, 1]
    except ImageCms.PyCMSError:
        return None
    srgb, starts, lengths = np.unique(steps, return_index=True, return_counts=True)
    middles = [0, *(starts + lengths / 2)[1:-1], ramp[-1]]
    stored = np.interp(np.linspace(0, ramp[-1], levels), middles, srgb / 255)
    return Conversion(srgb_curve(stored)[None], None)


def converted_to_srgb(image: Image.Image, profile: bytes | None) -> np.ndarray:
    """At 8 bits, by any profile that fits the image's mode: CMYK, grey, or lookup tables."""
    if not profile:
        return np.asarray(image.convert("RGB"))
    srgb, intent = ImageCms.createProfile("sRGB"), ImageCms.Intent.RELATIVE_COLORIMETRIC
    exact = ImageCms.Flags.NOOPTIMIZE if image.mode == "I;16" else ImageCms.Flags.NONE
    return np.asarray(ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, intent, "RGB", flags=exact))
