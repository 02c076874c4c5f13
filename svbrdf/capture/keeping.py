"""The aligned photos that `scan` leaves beside its maps, as a capture that training can learn from."""

from pathlib import Path

import torch

from svbrdf.capture.shots import Shots
from svbrdf.color import linear_to_srgb
from svbrdf.io.capture_search import CAPTURE_FILE, SCAN_CAPTURE
from svbrdf.io.captures import Capture, capture_text
from svbrdf.io.images import encode_image
from svbrdf.material import fit_size

_MOST_PHOTOS, _LONGER_SIDE = 16, 512
_PHOTOS = [Path(SCAN_CAPTURE, f"{index:02}.png") for index in range(_MOST_PHOTOS)]
KEPT_FILES = [f"{SCAN_CAPTURE}/{CAPTURE_FILE}", *(photo.as_posix() for photo in _PHOTOS)]


def kept_capture(shots: Shots) -> dict[str, bytes]:
    """Some of `KEPT_FILES`. Where a photo does not show the surface it is transparent, over the others' mean."""
    full = shots.photos.shape[-2:]
    chosen = torch.linspace(0, len(shots) - 1, min(len(shots), _MOST_PHOTOS)).round().long().tolist()
    size = fit_size(full, min(_LONGER_SIDE, max(full)))
    photos = torch.cat([shots[index : index + 1].resized(size).photos for index in chosen])
    gaps = photos.isnan().any(1, keepdim=True)
    filled = torch.where(gaps, photos.nanmean(0).nan_to_num(), photos).clamp(0, 1)
    images = torch.cat([linear_to_srgb(filled), (~gaps).float()], dim=1)
    capture = Capture(_PHOTOS[: len(chosen)], shots.lights[chosen], shots.cameras[chosen], "srgb")
    contents = [capture_text(capture, Path(SCAN_CAPTURE)).encode(), *map(encode_image, images)]
    return dict(zip(KEPT_FILES, contents, strict=False))
