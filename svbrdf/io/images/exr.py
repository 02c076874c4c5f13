"""Which channels of an EXR file hold its colour."""

from typing import IO

import cv2
import numpy as np

from svbrdf.errors import UserError, import_extra
from svbrdf.io.files import File
from svbrdf.io.images.color_spaces import ColorSpace, from_exr
from svbrdf.io.images.headers import Header, OpenImage

LUMINANCE_CHROMA = {"Y", "RY", "BY"}


def color_channels(file: File, names: tuple[str, ...]) -> list[int]:
    # Renderers name channels by layer, as in "ViewLayer.Combined.R".
    for layer in sorted({name[:-1] for name in names if name.endswith("R")}, key=len):
        if all(layer + letter in names for letter in "RGB"):
            return [names.index(layer + letter) for letter in "RGB"]
    grey = [index for index, name in enumerate(names) if name != "A"]
    if len(grey) != 1:
        raise UserError(f"{file} has the channels {', '.join(names)}; save it as R, G, B or as one channel")
    return grey


def luminance_chroma(file: File, stream: IO[bytes]) -> OpenImage:
    """Y with RY = R / Y - 1 and BY = B / Y - 1, usually at half size, which OpenImageIO refuses."""
    exr = import_extra("OpenEXR", "exr", f"{file}: luminance-chroma EXR")
    stream.seek(0)
    attributes = exr.File(stream, header_only=True).header()
    first, last = attributes["dataWindow"]
    width, height = (int(high) - int(low) + 1 for low, high in zip(first, last, strict=True))
    space = from_exr(attributes.get("chromaticities"), None)

    def pixels() -> np.ndarray:
        stream.seek(0)
        channels = exr.File(stream, separate_channels=True).channels()

        def full_size(name: str) -> np.ndarray:
            # A sample lies on the first pixel of its block, not at the block's centre.
            stretch = np.diag([channels[name].xSampling, channels[name].ySampling, 0.0])[:2]
            stored = channels[name].pixels.astype(np.float32)
            return cv2.warpAffine(stored, stretch, (width, height), borderMode=cv2.BORDER_REPLICATE)

        luminance = full_size("Y")
        red, blue = ((full_size(name) + 1) * luminance for name in ("RY", "BY"))
        red_weight, green_weight, blue_weight = (space or ColorSpace("sRGB")).luminance_weights
        return np.dstack([red, (luminance - red_weight * red - blue_weight * blue) / green_weight, blue])

    return OpenImage(Header(format="EXR", stored_size=(height, width), bits=32, color_space=space), pixels, pixels)
