"""`svbrdf refine`"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import torch

from svbrdf.capture.shots import Shots, load_shots
from svbrdf.devices import check_memory
from svbrdf.errors import UserError, as_user_errors
from svbrdf.io.capture_search import CAPTURE_FILE
from svbrdf.io.captures import Capture, read_capture
from svbrdf.io.images.headers import IMAGE_SUFFIXES
from svbrdf.io.materials.folders import DOCUMENT
from svbrdf.io.outputs import Output
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photos import find_photos, photo_size
from svbrdf.material import Material, fit_size
from svbrdf.material.finishing import finish
from svbrdf.prediction.predictor import Predictor
from svbrdf.refinement.camera_fit import held_out_error
from svbrdf.refinement.fitting import STEPS, refine_material
from svbrdf.refinement.trust import keep_share, trusted_share
from svbrdf.render import standard
from svbrdf.report.results import result_files, write_result

logger = logging.getLogger(__name__)

MAX_SIZE = 16384
MAX_STEPS = 1_000_000


@dataclass(frozen=True)
class Errors:
    """RMSE between photos and renders, as clipped sRGB, before and after refinement."""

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


@as_user_errors()
def refine(
    capture: Paths,
    out: str | Path,
    *,
    model: str | Path | None = None,
    hold_out: Sequence[int] = (),
    size: int | None = None,
    steps: int = STEPS,
    keep: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Refined:
    """Predict a material from a capture, fit it to the photos, and write it into `out`.

    `capture` is a capture file or its folder; or aligned photos, or a folder of them, whose positions are then
    estimated. `hold_out` lists photos, counted from 0, that serve only to measure the error. `size` sets the maps'
    longer side. `keep` is the share of the fit's change to keep; by default, cross-validation chooses it.
    `overwrite` replaces files that are not an earlier result of the same capture.
    """
    paths, out = as_paths(capture), Path(out)
    if not 1 <= steps <= MAX_STEPS:
        raise UserError(f"--steps must be from 1 to {MAX_STEPS}, not {steps}")
    if size is not None and not 1 <= size <= MAX_SIZE:
        raise UserError(f"--size must be from 1 to {MAX_SIZE}, not {size}")
    if keep is not None and not 0 <= keep <= 1:
        raise UserError(f"--keep must be from 0 to 1, not {keep}")
    calibration, path = _read(paths, out), paths[0]
    held, used = _split(len(calibration.files), hold_out, path)
    output = Output(
        out,
        result_files(Path()),
        command="refine",
        subject=path / CAPTURE_FILE if (path / CAPTURE_FILE).exists() else min(paths),
        inputs=calibration.files,
        overwrite=overwrite,
        whole=True,
    )
    shape = photo_size(calibration.files[0])
    rows, columns = shape if size is None else fit_size(shape, size)
    # Half-precision photos, and the ten channels of the material before and after.
    check_memory(rows * columns * (6 * len(calibration.files) + 80), f"refining at {columns} × {rows}")
    predictor = Predictor.load(model, device)
    predictor.check_count(len(used))
    if not calibration.placed:
        calibration = _located(calibration, predictor, used)
    # The most frontal shot goes first: it sets the distance for the network, and is shown in the preview.
    used.sort(key=lambda index: -float(calibration.lights[index, 2] / calibration.lights[index].norm()))
    everything = load_shots(calibration, size, order=[*used, *held])
    shots, unseen = everything[: len(used)], everything[len(used) :]
    if len(used) < 3:
        logger.warning("fewer than 3 photos say little about gloss and slope; the result may relight badly")

    given = None if calibration.intensity is None else [float(value) for value in calibration.intensity]
    start = _predict(predictor, shots, given)
    result = refine_material(
        start, shots, intensity=given, steps=steps, device=predictor.device, measured=calibration.placed
    )
    lights = calibration.lights.clone()
    if not calibration.placed:
        lights[used] = result.lights
        shots = Shots(shots.photos, result.lights, result.lights)
    if keep is None:
        keep = trusted_share(start, shots, intensity=given, steps=steps, device=predictor.device)
    material = keep_share(result.material, start, keep)

    def errors(on: Shots) -> Errors:
        return Errors(held_out_error(start, shots, on), held_out_error(material, shots, on))

    intensity, places = tuple(result.intensity.tolist()), [tuple(light) for light in lights.tolist()]
    refined = Refined(material, out, intensity, errors(shots), errors(unseen) if held else None, places, keep)
    source = {
        "command": "refine",
        "model": predictor.name,
        "capture": path.name,
        "held_out": held,
        "steps": steps,
        "kept": keep,
        "intensity": list(refined.intensity),
    }
    if not calibration.placed:
        source["estimated_lights"] = [[round(value, 3) for value in place] for place in places]
    with output.writing() as folder:
        write_result(folder, finish(material), shots.photos[0].float(), source)
    return refined


def _read(paths: list[Path], out: Path) -> Capture:
    if not paths:
        raise UserError("give a capture file, or aligned photos")
    described = [
        p for p in paths if (p / CAPTURE_FILE).exists() or (p.suffix.lower() not in IMAGE_SUFFIXES and not p.is_dir())
    ]
    if described and len(paths) > 1:
        raise UserError(f"{described[0]} is no photo: give one capture, or only photos")
    if described:
        return read_capture(described[0], need_positions=False)
    # An earlier result in the photos' folder is no photo.
    written = {file.resolve() for file in result_files(out)} if (out / DOCUMENT).exists() else set()
    return Capture.unplaced([file for file in find_photos(paths) if file.resolve() not in written])


def _located(capture: Capture, predictor: Predictor, used: list[int]) -> Capture:
    """With the network's estimate of each flash. The other photos have no say in the places of the `used` ones."""
    photos = load_shots(capture, standard.SIZE).photos
    if (places := predictor.locate(photos)) is None:
        return _located(capture, Predictor.load(None, predictor.device), used)
    places[used] = cast(torch.Tensor, predictor.locate(photos[used]))
    # A photo taken from further off looks much like a darker one, so all start at one distance.
    places[:, 2] = places[used, 2].mean()
    return replace(capture, lights=places, cameras=places)


def _split(count: int, hold_out: Sequence[int], path: Path) -> tuple[list[int], list[int]]:
    """The indices held out, and the others."""
    for index in hold_out:
        if not 0 <= index < count:
            raise UserError(f"--hold-out {index}: the photos of {path} are numbered 0 to {count - 1}")
    held = sorted(set(hold_out))
    if len(held) == count:
        raise UserError(f"--hold-out leaves none of the photos of {path} to fit; hold out fewer")
    return held, [index for index in range(count) if index not in held]


def _predict(predictor: Predictor, shots: Shots, intensity: Sequence[float] | None) -> Material:
    distance = shots.lights[0].norm().item()
    if intensity is None:
        return predictor(shots.photos, distance=distance, progress=True)
    # The network takes the light as white and at the standard distance.
    white = sum(intensity) / 3
    balance = torch.tensor([white / max(value, 1e-6 * white) for value in intensity])[:, None, None]
    equivalent = white * (standard.DISTANCE / distance) ** 2
    photos = (shots.photos * balance).clamp_max_(1)
    return predictor(photos, intensity=equivalent, distance=distance, progress=True)
