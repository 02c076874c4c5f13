"""`svbrdf rectify`"""

import logging
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from svbrdf.api.batches import check_size
from svbrdf.capture.align.markers import find_frame
from svbrdf.capture.frame.straightening import rectify_photo
from svbrdf.capture.geometry import (
    USUAL_FOCAL,
    Array,
    Sighting,
    estimate_focal,
    find_pose,
    focal_from_fov,
    side_lengths,
    sight_rectangle,
)
from svbrdf.capture.lights import paper as exposure
from svbrdf.capture.read.views import grey_levels
from svbrdf.color import Encoding, linear_to_srgb
from svbrdf.devices import check_memory
from svbrdf.errors import UserError, as_user_errors
from svbrdf.io.capture_search import CAPTURE_FILE
from svbrdf.io.captures import Capture, write_capture
from svbrdf.io.images import write_image
from svbrdf.io.outputs import Output, written_by
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photos import Photo, find_photos, output_names, read_photo
from svbrdf.progress import progress_bar

logger = logging.getLogger(__name__)

SIZE = 1024
MAX_MISFIT = 0.006
"""In surface units: three pixels at the default size."""


@dataclass(frozen=True)
class Rectified:
    capture: Path
    photos: dict[Path, Path]
    """Each input that was used, and its rectified file."""
    left_out: dict[Path, str]
    """Each input that was not, and a message that names it and says why."""


@dataclass(frozen=True)
class _Shot:
    sighting: Sighting
    focal: float | None
    pixels: Tensor
    """Rectified and linear."""
    paper: Array | None


@as_user_errors()
def rectify(
    photos: Paths,
    out: str | Path,
    *,
    size: int | None = None,
    fov: float | None = None,
    corners: Sequence[float] | None = None,
    keep_exposure: bool = False,
    photo_encoding: Encoding | None = None,
    overwrite: bool = False,
) -> Rectified:
    """Align hand-held photos of the marker frame, and write them into `out` with their capture.json.

    `size` is the results' longer side. `fov`, in degrees across a photo's longer side, overrides EXIF.
    `corners` replaces the frame for a single photo: x, y in pixels of a rectangle's top left, top right,
    bottom right and bottom left. Photos that cannot be used are returned in `left_out`; if none can, that is
    a UserError. `overwrite` replaces files that are not an earlier result of the same photos.
    """
    given, out = as_paths(photos), Path(out)
    check_size(size)
    if fov is not None and not 1 <= fov <= 150:
        raise UserError(f"--fov must be from 1 to 150 degrees, not {fov:g}")
    named = {path.absolute() for path in given}
    paths = [path for path in find_photos(given) if path.absolute() in named or not _is_earlier_result(path, out)]
    if not paths:
        raise UserError("no photos were given")
    if corners is not None and len(paths) != 1:
        raise UserError(f"--corners describes one photo, but {len(paths)} were given")
    check_memory(12 * len(paths) * (size or 0) ** 2, f"rectifying at --size {size}")
    names = {path: f"{name}.png" for path, name in zip(paths, output_names(paths), strict=True)}
    # The first argument stands for the set, so that a run with a photo added or retaken counts as the same.
    files = [CAPTURE_FILE, *names.values()]
    output = Output(out, files, command="rectify", subject=given[0], inputs=paths, overwrite=overwrite)

    shots: dict[Path, _Shot] = {}
    left_out: dict[Path, str] = {}
    for path in progress_bar(paths, desc="Rectifying", unit="photo", leave=False):
        try:
            photo = read_photo(path, photo_encoding)
            focal = photo.focal_35mm if fov is None else focal_from_fov(fov, _size(photo))
            shots[path] = (
                _by_frame(path, photo, focal, size)
                if corners is None
                else _by_corners(path, photo, focal, size, corners)
            )
        except UserError as error:
            left_out[path] = str(error)
    if not shots:
        reasons = list(left_out.values())
        raise UserError(reasons[0] if len(paths) == 1 else "\n  ".join(["no photo could be used:", *reasons]))

    fallback = _missing_focal(list(shots.values()))
    poses = [find_pose(shot.sighting, shot.focal or fallback) for shot in shots.values()]
    papers = [shot.paper for shot in shots.values() if shot.paper is not None]
    corrections = exposure.fit_corrections(papers, poses) if papers and not keep_exposure else None
    positions = torch.tensor(np.array([pose.position for pose in poses]).round(4))
    with output.writing() as folder:
        for index, (path, shot) in enumerate(shots.items()):
            pixels = shot.pixels
            if corrections is not None:
                pixels = exposure.correct(pixels, corrections[index], poses[index])
                if not corrections[index].measured:
                    logger.warning("%s: the paper is overexposed or hidden, so the exposure is not evened out", path)
            write_image(folder / names[path], linear_to_srgb(pixels.clamp(0, 1)), bits=16)
        capture = Capture([folder / names[path] for path in shots], positions, positions, "srgb", None)
        write_capture(folder / CAPTURE_FILE, capture)
    return Rectified(out / CAPTURE_FILE, {path: out / names[path] for path in shots}, left_out)


def _is_earlier_result(photo: Path, out: Path) -> bool:
    """Where --out lies in the photos' folder."""
    return photo.parent.resolve() == out.resolve() and written_by(photo) == "rectify"


def _size(photo: Photo) -> tuple[int, int]:
    return photo.pixels.shape[-2], photo.pixels.shape[-1]


def _by_frame(path: Path, photo: Photo, focal: float | None, size: int | None) -> _Shot:
    try:
        sighting = find_frame(grey_levels(photo.pixels))
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    if sighting.misfit > MAX_MISFIT:
        logger.warning("%s: the frame looks bent or blurred, so this photo may be out of line", path)
    if photo.flash_fired is False:
        logger.warning("%s: the flash did not fire, yet capture.json puts the light at the camera", path)
    pixels = rectify_photo(photo.pixels, sighting.homography, (size or SIZE, size or SIZE))
    return _Shot(sighting, focal, pixels, exposure.read_paper(photo.pixels, sighting))


def _by_corners(path: Path, photo: Photo, focal: float | None, size: int | None, corners: Sequence[float]) -> _Shot:
    height, width = _size(photo)
    given = np.array(corners, float)
    if given.size != 8:
        raise UserError(f"--corners takes 8 numbers, x and y of four corners, not {given.size}")
    given = given.reshape(4, 2)
    if not ((given >= 0) & (given <= (width, height))).all():
        raise UserError(f"--corners must lie within {path}, which is {width} pixels wide and {height} high")
    sighting, focal = sight_rectangle(given - 0.5, (height, width), focal)
    half_width, half_height = sighting.points[1]
    longer = size or side_lengths(sighting.homography, sighting.points).max()
    rows, columns = max(1, round(longer * half_height)), max(1, round(longer * half_width))
    return _Shot(sighting, focal, rectify_photo(photo.pixels, sighting.homography, (rows, columns)), None)


def _missing_focal(shots: Sequence[_Shot]) -> float:
    """The focal length for the photos that state none."""
    stated = [shot.focal for shot in shots if shot.focal]
    usual = statistics.median(stated) if stated else USUAL_FOCAL
    if len(stated) == len(shots):
        return usual
    focal, error = estimate_focal([shot.sighting for shot in shots if not shot.focal])
    if error > 0.1:
        logger.warning(
            "neither the EXIF data nor the perspective tells the focal length; assuming %.0f mm. "
            "Give --fov, or add photos taken at a slant",
            usual,
        )
        return usual
    level = logging.WARNING if error > 0.02 else logging.INFO
    logger.log(level, "no focal length in the EXIF data; estimated %.1f mm ± %.1f%%", focal, 100 * error)
    return focal
