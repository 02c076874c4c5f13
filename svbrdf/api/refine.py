"""`svbrdf refine`"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from svbrdf.api.batches import Finishing, folder_names
from svbrdf.capture.align.setups import warn_unless_aligned_flash
from svbrdf.capture.flash_shots import arrange_aligned
from svbrdf.capture.read.series import read_series
from svbrdf.capture.request import Request
from svbrdf.capture.shots import Shots
from svbrdf.errors import Option, UserError, as_user_errors
from svbrdf.export.targets import ExportResult
from svbrdf.io.captures import Capture
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photo_sets import find_photo_set
from svbrdf.material import Material
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.broad_fit import STEPS
from svbrdf.refinement.measuring import measure
from svbrdf.refinement.starts import with_located_flashes
from svbrdf.refinement.trials import relight_errors

logger = logging.getLogger(__name__)

MAX_STEPS = 1_000_000


@dataclass(frozen=True)
class Errors:
    """RMSE between photos and renders, as clipped sRGB and each at its best exposure, before and after the fit."""

    network: float
    refined: float


@dataclass(frozen=True)
class Refined:
    material: Material
    folder: Path
    intensity: tuple[float, ...]
    """RGB, as the capture gave it or as fitted."""
    fitted: Errors
    held_out: Errors | None
    lights: list[tuple[float, ...]] = field(default_factory=list)
    """One for each photo, as the capture gave them or as estimated."""
    kept: float = 1.0
    """The share of the fit's change to the network's maps that `material` has."""
    exports: list[ExportResult] = field(default_factory=list)


@as_user_errors()
def refine(
    capture: Paths,
    out: str | Path,
    *,
    model: str | Path | None = None,
    hold_out: Sequence[int] = (),
    steps: int = STEPS,
    keep: float | None = None,
    device: str = "auto",
    name: str | None = None,
    **finishing_options: Any,
) -> Refined:
    """Predict a material from a capture, fit it to the photos, and write it into `out`, or into `out/name`.

    `capture` is a capture file or its folder; or aligned photos, or a folder of them, whose positions are then
    estimated. The other arguments are the options of docs/capture.md, and the `finishing_options` those of
    docs/edit.md. The result's `material` is the fit before them.
    """
    paths, finishing = as_paths(capture), Finishing.of(**finishing_options)
    Option("steps", steps).check_range(1, MAX_STEPS)
    Option("keep", keep).check_range(0, 1)
    out = Path(out) if name is None else Path(out) / folder_names([name], name)[0]
    given = find_photo_set(paths, finishing.mask_files)
    if given.is_video or given.directions is not None:
        raise UserError(f"{paths[0]} is no set of aligned flash photos: give it to `svbrdf scan`")
    told, (held, used) = given.capture or Capture.unplaced(given.files), _split(len(given.files), hold_out, paths[0])
    output = finishing.output(out, command="refine", subject=given.description or min(paths), inputs=given.files)
    predictor = Predictor.load(model, device)
    predictor.check_count(len(used))

    if (series := read_series(given.files, told.encoding)).unreadable:
        raise UserError("\n  ".join(series.unreadable.values()))
    request = Request(size=finishing.size, square=finishing.square, photo_encoding=told.encoding, true_color=False)
    arranged = arrange_aligned(given, request, series)
    everything = arranged.shots if told.placed else with_located_flashes(predictor, arranged.shots)
    # The photos that are held out have no say in the places of the others.
    shots = everything[used] if told.placed else with_located_flashes(predictor, everything[used])
    warn_unless_aligned_flash(shots.photos, given.files, predictor.tell_light, told.placed)
    for doubt in arranged.doubts + ["Fewer than 3 photos say little about gloss and slope."] * (len(used) < 3):
        logger.warning(doubt)
    intensity = None if told.intensity is None else told.intensity.tolist()
    result = measure(shots, predictor, intensity=intensity, steps=steps, keep=keep)

    def errors(photos: Shots) -> Errors:
        size = result.start.size
        photos, both = photos.resized(size), (result.start, result.material.resized(size))
        return Errors(*(relight_errors(maps, rig, photos).mean().item() for maps in both))

    rig, lights = result.fit.rig, (told if told.placed else everything).lights.clone()
    fitted, unseen = errors(result.shots), errors(everything[held]) if held else None
    source: dict[str, Any] = {"command": "refine", "model": predictor.name, "capture": paths[0].name, "held_out": held}
    source["photos"] = [given.files[index].name for index in used]
    source |= {"steps": steps, "kept": result.kept, "intensity": rig.intensity.tolist()}
    if not told.placed:
        lights[used] = result.fit.lights
        source["estimated_lights"] = [[round(value, 3) for value in light] for light in lights.tolist()]
    frontal = shots.photos[(shots.lights[:, 2] / shots.lights.norm(dim=1)).argmax()].float()
    finished = finishing.finish(
        result.material, arranged.framing.width_share, frame_mask=arranged.framing.apply_to_mask
    )
    exports, places = finishing.write(output, finished, frontal, source), list(map(tuple, lights.tolist()))
    return Refined(result.material, out, tuple(rig.intensity.tolist()), fitted, unseen, places, result.kept, exports)


def _split(count: int, hold_out: Sequence[int], path: Path) -> tuple[list[int], list[int]]:
    """The indices held out, and the others."""
    for index in hold_out:
        if not 0 <= index < count:
            raise UserError(f"--hold-out {index}: the photos of {path} are numbered 0 to {count - 1}")
    held = sorted(set(hold_out))
    if len(held) == count:
        raise UserError(f"--hold-out leaves none of the photos of {path} to fit; hold out fewer")
    return held, [index for index in range(count) if index not in held]
