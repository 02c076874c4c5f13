"""Captures and lamp sets, read into the sizes that the feed cuts its samples from."""

from dataclasses import dataclass
from pathlib import Path

import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from svbrdf.capture.lights.directions import lamp_distance
from svbrdf.capture.shots import FAR, evenly
from svbrdf.color import Encoding, linear_to_srgb, srgb_to_linear
from svbrdf.config import DataConfig
from svbrdf.data.library import Library
from svbrdf.errors import UserError, leaving_out
from svbrdf.evaluation.lamp_sets import tested_lamps
from svbrdf.io.capture_search import is_lamp_file
from svbrdf.io.captures import Capture, read_capture
from svbrdf.io.files import File
from svbrdf.io.images.decoding import read_raster
from svbrdf.io.photos import common_size
from svbrdf.material.resampling import Size, resize
from svbrdf.progress import progress_bar
from svbrdf.threads import in_threads

MOST_PHOTOS = 32
ZOOMS = (1, 1.4, 2)
"""A capture is kept with a shorter side of so many crops, or at its own size if that is less."""
_NEAR = 6.0
"""Surface units. The lamps of an `.lp` file are far ones, unless their fall-off puts them nearer than this."""


@dataclass(frozen=True)
class RealPhotos:
    levels: list[UInt8[Tensor, "n h w 4"]]
    """The frame on a square grid of one crop, then one for each of `ZOOMS`: sRGB, and alpha for where it shows."""
    lights: Float[Tensor, "n 3"]
    cameras: Float[Tensor, "n 3"]


def read_real_photos(library: Library, config: DataConfig) -> list[RealPhotos]:
    captures, room = [], config.memory_gib * 2**30
    for path in progress_bar(library.real, "Reading captures", leave=False, delay=1):
        with leaving_out(library.problems):
            captures.append(_read(path, config.size))
            room -= sum(level.numel() for level in captures[-1].levels)
        if room < 0:
            raise UserError(
                f"only {len(captures) - 1} of the {len(library.real)} captures fit in "
                f"data.memory_gib={config.memory_gib:g}: raise it, or lower data.size (now {config.size})"
            )
    if library.real and not captures and not library.training:
        raise library.nothing_to_train_on()
    return captures


def _read(path: Path, size: int) -> RealPhotos:
    capture = _described(path)
    if len(capture.files) < 2:
        raise UserError(f"{path} has one usable photo: training needs one to show the network, and one to compare with")
    chosen = evenly(len(capture.files), MOST_PHOTOS)
    height, width = common_size(capture.files)
    scales = [min(zoom * size, max(size, min(height, width))) / min(height, width) for zoom in ZOOMS]
    sizes = [(size, size), *((round(height * scale), round(width * scale)) for scale in scales)]
    photos = in_threads(lambda index: _levels(capture.files[index], capture.encoding, sizes), chosen)
    levels = [torch.stack(level) for level in zip(*photos, strict=True)]
    lights = capture.lights[chosen]
    if is_lamp_file(path):
        linear = srgb_to_linear(levels[1][..., :3].permute(0, 3, 1, 2) / 255)
        if (distance := lamp_distance(linear, lights / FAR)) < _NEAR:
            lights = lights * (distance / FAR)
    return RealPhotos(levels, lights, capture.cameras[chosen])


def _described(path: Path) -> Capture:
    if is_lamp_file(path):
        lamps = tested_lamps(path)
        return Capture(lamps.files, FAR * lamps.directions, torch.tensor([0, 0, FAR]).expand(len(lamps.files), 3))
    capture = read_capture(path, need_positions=False)
    if not capture.placed:
        raise UserError(f"{path} does not say where the flash was: `svbrdf scan` finds that, so train on its result")
    return capture


def _levels(file: Path, encoding: Encoding | None, sizes: list[Size]) -> list[UInt8[Tensor, "h w 4"]]:
    raster = read_raster(File(file), color=encoding is None)
    pixels, channels = raster.color(encoding).clamp_(0, 1), raster.values.shape[2]
    alpha = raster.data([channels - 1]) if channels in (2, 4) else torch.ones_like(pixels[:1])
    largest = resize(torch.cat([pixels, alpha]), sizes[-1])
    images = (resize(largest, size).clamp(0, 1) for size in sizes)
    stored = (torch.cat([linear_to_srgb(image[:3]), image[3:]]) for image in images)
    return [(image * 255).round().byte().permute(1, 2, 0) for image in stored]
