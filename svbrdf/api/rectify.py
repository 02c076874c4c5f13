"""`svbrdf rectify`"""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from svbrdf.api.batches import check_size
from svbrdf.capture.align.placing import place_by_frames, sight_frame
from svbrdf.capture.flash_shots import arrange_aligned, arrange_hand_held
from svbrdf.capture.geometry import (
    Sighting,
)
from svbrdf.capture.lights.paper import even_by_paper
from svbrdf.capture.read.series import Series, read_series
from svbrdf.capture.read.views import View
from svbrdf.capture.request import Request
from svbrdf.color import Encoding
from svbrdf.errors import UserError, as_user_errors
from svbrdf.io.capture_search import CAPTURE_FILE
from svbrdf.io.captures import Capture, write_capture
from svbrdf.io.images import write_image
from svbrdf.io.outputs import Output, written_by
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photo_sets import PhotoFiles
from svbrdf.io.photos import find_photos, output_names
from svbrdf.metrics import shown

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
    size = size or (SIZE if corners is None else None)
    request = Request(corners=corners, size=size, fov=fov, photo_encoding=photo_encoding, true_color=False)
    paths = [path for path in find_photos(given) if path in given or not _is_earlier_result(path, out)]
    if not paths or (corners is not None and len(paths) != 1):
        raise UserError(f"give photos of the frame, or one photo with --corners; {len(paths)} were given")
    names = {path: f"{name}.png" for path, name in zip(paths, output_names(paths), strict=True)}
    # The first argument stands for the set, so that a run with a photo added or retaken counts as the same.
    files = [CAPTURE_FILE, *names.values()]
    output = Output(out, files, command="rectify", subject=given[0], inputs=paths, overwrite=overwrite)

    series = read_series(paths, photo_encoding)
    sightings = _sight_frames(series) if corners is None else {}
    if not series.lit:
        raise UserError("\n  ".join(["no photo could be used:", *series.losses.values()]))
    if corners is None:
        shots = arrange_hand_held(request, series, place_by_frames(sightings)).shots
    else:
        shots = arrange_aligned(PhotoFiles("", paths), request, series).shots
    if shots.axes is not None and not keep_exposure:
        for view in itertools.compress(
            series.lit, ~even_by_paper(shots, {view: sightings[view] for view in series.lit})
        ):
            logger.warning("%s: the paper is overexposed or hidden, so the exposure is not evened out", view.path)
    if not (fov or any(view.focal for view in series.lit)) and (
        shots.axes is None or shots.axes[:, 2, 2].max() < -0.98
    ):
        logger.warning("no photo states its focal length, so the distance is a guess: use --fov, or shoot at a slant")
    written = {view.path: names[view.path] for view in series.lit}
    with output.writing() as folder:
        for name, photo in zip(written.values(), shots.photos, strict=True):
            write_image(folder / name, shown(photo.float().nan_to_num()), bits=16)
        capture = Capture([folder / name for name in written.values()], shots.lights, shots.cameras, "srgb")
        write_capture(folder / CAPTURE_FILE, capture)
    return Rectified(out / CAPTURE_FILE, {path: out / name for path, name in written.items()}, series.losses)


def _sight_frames(series: Series) -> dict[View, Sighting]:
    """Photos without the frame are left out."""
    sightings = {}
    for view in series.lit:
        try:
            sightings[view] = sight_frame(view)
        except UserError as error:
            series.leave_out(view, str(error))
            continue
        if sightings[view].misfit > MAX_MISFIT:
            logger.warning("%s: the frame looks bent or blurred, so this photo may be out of line", view.path)
        if view.flash_fired is False:
            logger.warning("%s: the flash did not fire, yet capture.json puts the light at the camera", view.path)
    return sightings


def _is_earlier_result(photo: Path, out: Path) -> bool:
    """Where --out lies in the photos' folder."""
    return photo.parent.resolve() == out.resolve() and written_by(photo) == "rectify"
