"""A fixed set of photos with known maps, and a network's figures on it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf import metrics
from svbrdf.config import Config
from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.extras import completed, read_target
from svbrdf.data.feeds import draw_shoot
from svbrdf.data.library import Library
from svbrdf.data.procedural import FAMILIES, held_out_materials
from svbrdf.data.shoot import photograph
from svbrdf.errors import UserError
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.lamp_sets import LampCase
from svbrdf.io.capture_search import is_lamp_file
from svbrdf.material import Material, centre_window
from svbrdf.models import TrainingBatch
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import Scene, standard, surface_points
from svbrdf.training.objective import extra_error

log = logging.getLogger(__name__)

_PROCEDURAL_COUNT = len(FAMILIES)


@dataclass(frozen=True)
class Example:
    photos: Float[Tensor, "n 3 h w"]
    material: Material
    lights: Scene | None = None
    """None for a strip's own photos."""
    lamps: Scene | None = None
    """What a network is told of each photo's light, in a scene that tells it."""

    def predicted_by(self, predictor: Predictor, photos: int) -> Material:
        return predictor(self.photos[:photos], lamps=self.lamps and self.lamps[:photos], patch_highlight=False)

    def for_own_code(self, photos: int, step: int, device: torch.device) -> TrainingBatch:
        """As a batch of one."""
        lights = self.lights and self.lights[None, :photos].to(device)
        points, number = surface_points(self.material.size, device)[None], torch.tensor(step, device=device)
        return TrainingBatch(
            self.photos[None, :photos].to(device), self.material[None].to(device), lights, points, number
        )


def validation_count(library: Library, config: Config) -> int:
    procedural = 0 if config.data.paths else min(config.data.val_count, _PROCEDURAL_COUNT)
    return len(library.validation) or procedural


def validation_set(library: Library, config: Config) -> list[Example]:
    """Flash runs get the standard capture, as in `svbrdf test`. Other scenes get
    fixed draws of their own, at the same size. Strips' own photos cannot be resized, and are cut to their centre."""
    flash, count, size = config.scene.name in ("flash", "phone", "any-light"), config.scene.photos[1], standard.SIZE
    examples = []
    for index, (material, photos) in enumerate(_materials(library, config, size)):
        material, lights, lamps = completed(material, config.extra_maps), None, None
        if photos is None and flash:
            lights = standard.capture_scene(min(count, len(standard.FLASH_POSITIONS))).for_each_light()
            photos = standard.capture_photos(material, len(lights.light))
        elif photos is None:
            draws = Draws(draw_table(0, index, 1), noise_bank(0, size))
            batch, lighting = photograph(material[None], shoot := draw_shoot(draws, config.scene, count, size))
            photos, lights, lamps = batch[0], shoot.scene.for_each_light()[0], lighting.lamps and lighting.lamps[0]
        examples.append(Example(photos, material, lights, lamps))
    return examples


def real_cases(library: Library) -> list[RealCase]:
    cases = []
    for path in library.captures:
        try:
            cases.append((LampCase if is_lamp_file(path) else RealCase).load(path))
        except UserError as error:
            log.warning("left out: %s", error)
            library.problems.append(str(error))
    return cases


def score(predictor: Predictor, examples: list[Example], photos: int) -> tuple[dict[str, float], list[Material]]:
    predictions = [example.predicted_by(predictor, photos) for example in examples]
    scores = [_compare(ours, example.material) for ours, example in zip(predictions, examples, strict=True)]
    return metrics.average(scores), predictions


def _compare(ours: Material, truth: Material) -> dict[str, float]:
    shared = [name for name in ours.extras if name in truth.extras]
    errors = {f"{name}_error": extra_error(name, ours.extras[name][None], truth.extras[name][None]) for name in shared}
    return metrics.compare(ours, truth) | {key: error.item() for key, error in errors.items()}


def baseline_score(examples: list[Example]) -> dict[str, float]:
    return metrics.average([metrics.compare(metrics.flat_baseline(e.photos[0]), e.material) for e in examples])


def _materials(library: Library, config: Config, size: int) -> Iterator[tuple[Material, Tensor | None]]:
    data = config.data
    if not library.validation and (count := validation_count(library, config)):
        batch = held_out_materials(count, size, validation=True)
        yield from ((batch[index], None) for index in range(len(batch.normal)))
    for source in library.validation:
        try:
            if data.validates_on_files and not source.photo_count:
                raise UserError(f"{source.name} holds no photos to validate on: set data.val_feed=render")
            stored = source.read(normal_convention=data.normal_convention, photo_encoding=data.photo_encoding)
            material = read_target(source, stored, config.extra_maps)
        except UserError as error:
            log.warning("left out: %s", error)
            library.problems.append(str(error))
            continue
        if data.validates_on_files and stored.photos is not None:
            window = centre_window(material.size, min(max(size, data.size), *material.size))
            # Copied, so that the whole material is not kept for the sake of its centre.
            yield material.cropped(window).map(torch.clone), stored.photos[: config.scene.photos[1]][window].clone()
        else:
            yield material.centre_square(size).map(torch.clone), None
