"""The aligned photos that `scan` leaves beside its maps, as a capture that training can learn from."""

from pathlib import Path

import torch

from svbrdf.capture.shots import Shots, evenly, without_gaps
from svbrdf.io.capture_search import CAPTURE_FILE, SCAN_CAPTURE
from svbrdf.io.captures import Capture, capture_text
from svbrdf.io.images import encode_image
from svbrdf.metrics import shown
from svbrdf.threads import in_threads

_MOST_PHOTOS, _LONGER_SIDE = 16, 512
_PHOTOS = [Path(SCAN_CAPTURE, f"{index:02}.png") for index in range(_MOST_PHOTOS)]
KEPT_FILES = [f"{SCAN_CAPTURE}/{CAPTURE_FILE}", *(photo.as_posix() for photo in _PHOTOS)]


def kept_capture(shots: Shots) -> dict[str, bytes]:
    """Some of `KEPT_FILES`. Where a photo does not show the surface it is transparent, over the others' mean."""
    kept = shots[evenly(len(shots), _MOST_PHOTOS)].within(_LONGER_SIDE)
    filled = without_gaps(kept.photos)

    def encoded(index: int) -> bytes:
        return encode_image(torch.cat([shown(filled[index]), kept.photos[index, :1].isfinite()]))

    capture = Capture(_PHOTOS[: len(kept)], kept.lights, kept.cameras, "srgb")
    contents = [capture_text(capture, Path(SCAN_CAPTURE)).encode(), *in_threads(encoded, range(len(kept)))]
    return dict(zip(KEPT_FILES, contents, strict=False))
