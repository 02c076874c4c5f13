"""The averaged weights' figures and pictures on what is held out."""

import functools
import itertools
import logging
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf import metrics
from svbrdf.color import linear_to_srgb
from svbrdf.config import Config
from svbrdf.data.draws import Draws, draw_table, noise_bank
from svbrdf.data.extras import completed, read_target
from svbrdf.data.feeds import draw_shoot
from svbrdf.data.library import Library
from svbrdf.data.procedural import FAMILIES, held_out_materials
from svbrdf.data.shoot import photograph
from svbrdf.errors import UserError, leaving_out
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.lamp_sets import LampCase
from svbrdf.evaluation.summaries import means
from svbrdf.io.capture_search import is_lamp_file
from svbrdf.io.images.sheets import as_image
from svbrdf.losses import draw_probes
from svbrdf.material import Material, centre_window
from svbrdf.models import TrainingBatch
from svbrdf.models.own import users_module
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import Scene, standard, surface_points
from svbrdf.training import pictures
from svbrdf.training.divergence import evaluating
from svbrdf.training.monitor import Monitor
from svbrdf.training.objective import extra_errors
from svbrdf.training.real.loss import match
from svbrdf.training.trainer import Trainer, seeded

log = logging.getLogger(__name__)

_PICTURES, _SAMPLES = 6, 4


@dataclass(frozen=True)
class Example:
    photos: Float[Tensor, "n 3 h w"]
    material: Material
    lights: Scene | None = None
    """None for a strip's own photos."""
    lamps: Scene | None = None
    """What a network is told of each photo's light, in a scene that tells it."""


class Validation:
    """What is held out is read when it is first scored, so that the first step does not wait for it."""

    def __init__(self, trainer: Trainer, monitor: Monitor) -> None:
        self._trainer, self._config, self.monitor = trainer, trainer.config, monitor
        self._predictor = Predictor(trainer.average, trainer.config.data.size, trainer.config.scene.name)

    @torch.no_grad()
    def run(self, seconds: float) -> dict[str, float]:
        """Returns the figures for one photo."""
        trainer, real = self._trainer, self.on_captures()
        with seeded(0, trainer.world.device):  # A network that samples gets the same noise each time.
            if trainer.real_share < 1:
                self._picture_training()
            figures = self._on_materials() if self._examples else {}
        self.monitor.scalars("train", {"minutes": seconds / 60}, trainer.step)
        self.monitor.time_from(trainer.step)
        return figures | real

    @torch.no_grad()
    def on_captures(self) -> dict[str, float]:
        trainer, step = self._trainer, self._trainer.step
        if trainer.real_feed is not None:  # The same crops at every step, to show what changes.
            batch = trainer.real_feed(Draws(draw_table(0, 0, _SAMPLES).to(trainer.world.device)), 1)
            ours = batch.predicted_by(trainer.average)
            picture = pictures.real(batch.targets_srgb, match(ours, batch).renders_srgb, ours)
            self.monitor.picture("training_pictures/real_and_rendered", picture, step)
        if not self._cases:
            return {}
        results = [case.scored(self._predictor(case.photos[:1], patch_highlight=False), 1) for case in self._cases]
        figures = means([result.scores for result in results])
        self.monitor.scalars("captures", figures, step)
        self.monitor.scalars("captures_flat_baseline", self._capture_baseline, step)
        for index, (case, result) in enumerate(zip(self._cases[:_PICTURES], results, strict=False)):
            photos, renders = linear_to_srgb(case.photos[None, [0, -1]]), result.renders[None, [0, -1]]
            self.monitor.picture(
                f"capture_pictures/{index}", pictures.real(photos, renders, result.material[None]), step
            )
        log.info("Step %d, captures: %s", step, ", ".join(f"{key} {value:.3g}" for key, value in figures.items()))
        self.monitor.time_from(step)
        return figures

    @functools.cached_property
    def _examples(self) -> list[Example]:
        return validation_set(self._trainer.library, self._config)

    @functools.cached_property
    def _baseline(self) -> dict[str, float]:
        return metrics.average(
            [metrics.compare(metrics.flat_baseline(e.photos[0]), e.material) for e in self._examples]
        )

    @functools.cached_property
    def _cases(self) -> list[RealCase]:
        cases = []
        for path in self._trainer.library.captures:
            with leaving_out(self._trainer.library.problems):
                cases.append((LampCase if is_lamp_file(path) else RealCase).load(path))
        return cases

    @functools.cached_property
    def _capture_baseline(self) -> dict[str, float]:
        return means([case.scored(case.flat(), 1).scores for case in self._cases])

    def _on_materials(self) -> dict[str, float]:
        examples, step = self._examples, self._trainer.step
        fewest = 1 if examples[0].lamps is None else self._config.scene.photos[0]
        figures, predictions = self._score(fewest)
        figures |= self._by_own_code(predictions, fewest)
        line = ", ".join(
            f"{key} {figures[key]:.4g} ({figures[key] / max(self._baseline[key], 1e-9):.2f} of flat)"
            for key in ("relight_rmse", "roughness_rmse", "normal_degrees")
        )
        self.monitor.scalars("validation", figures, step)
        self.monitor.scalars("validation_flat_baseline", self._baseline, step)
        if (most := min(len(example.photos) for example in examples)) > fewest:
            several = self._score(most)[0]
            line += f"; from {most} photos, normal_degrees {several['normal_degrees']:.4g}"
            self.monitor.scalars(f"validation_{most}_photos", several, step)
        for index, (example, ours) in enumerate(zip(examples[:_PICTURES], predictions, strict=False)):
            picture = pictures.comparison(example.photos[:fewest], example.material, ours)
            self.monitor.picture(f"validation_pictures/{index}", picture, step)
        log.info("Step %d, validation: %s", step, line)
        return figures

    def _score(self, photos: int) -> tuple[dict[str, float], list[Material]]:
        scores, predictions = [], []
        for each in self._examples:
            ours = self._predictor(
                each.photos[:photos], lamps=each.lamps and each.lamps[:photos], patch_highlight=False
            )
            extras = {f"{name}_error": error.item() for name, error in extra_errors(ours, each.material).items()}
            scores.append(metrics.compare(ours, each.material) | extras)
            predictions.append(ours)
        return metrics.average(scores), predictions

    def _by_own_code(self, predictions: list[Material], photos: int) -> dict[str, float]:
        """Show the pictures from each `validation_step` of the user's network and losses, and return the figures."""
        trainer, device = self._trainer, self._trainer.world.device
        owners = [users_module(trainer.average), *(term.function for term in trainer.own_terms.terms)]
        hooks = [hook for owner in owners if (hook := getattr(owner, "validation_step", None))]
        figures, step = [], torch.tensor(trainer.step, device=device)
        for hook, (index, each) in itertools.product(hooks, enumerate(self._examples)):
            seen, truth = each.photos[None, :photos].to(device), each.material[None].to(device)
            lights, points = each.lights and each.lights[None, :photos].to(device), surface_points(truth.size, device)
            with evaluating(trainer.own_terms):
                results = hook(
                    predictions[index][None].to(device), TrainingBatch(seen, truth, lights, points[None], step)
                )
            for name, value in results.items():
                if (value := torch.as_tensor(value)).numel() == 1:
                    figures.append({name: value.item()})
                elif (picture := torch.atleast_3d(value.squeeze()[None]).flatten(0, -3)).shape[0] not in (1, 3):
                    raise UserError(f"{hook.__qualname__} gave '{name}' of {list(value.shape)}: no number or picture")
                elif index < _PICTURES:
                    image = as_image(picture.float().nan_to_num().clamp(0, 1))
                    self.monitor.picture(f"validation_pictures/{index}/{name}", image, trainer.step)
        return metrics.average(figures)

    def _picture_training(self) -> None:
        loss, step, (batch, draws) = self._config.loss, self._trainer.step, self._trainer.samples(_SAMPLES)
        ours = self._trainer.average(batch.photos, batch.points, batch.lighting).material
        self.monitor.picture("training_pictures/batch", pictures.training_batch(batch, ours), step)
        if loss.kind != "maps":
            picture = pictures.loss_renderings(batch, ours, draw_probes(draws, loss, self._config.data.size), loss)
            self.monitor.picture("training_pictures/loss_renderings", picture, step)


def validation_count(library: Library, config: Config) -> int:
    return len(library.validation) or (0 if config.data.paths else min(config.data.val_count, len(FAMILIES)))


def validation_set(library: Library, config: Config) -> list[Example]:
    """Flash runs get the standard capture, as in `svbrdf test`, and other scenes fixed draws of their own."""
    size, count, examples = standard.SIZE, config.scene.photos[1], list[Example]()

    def photographed(material: Material) -> Example:
        material = completed(material, config.extra_maps)
        if config.scene.name in ("flash", "phone", "any-light"):
            lights = standard.capture_scene(min(count, len(standard.FLASH_POSITIONS))).for_each_light()
            return Example(standard.capture_photos(material, len(lights.light)), material, lights)
        shoot = draw_shoot(Draws(draw_table(0, len(examples), 1), noise_bank(0, size)), config.scene, count, size)
        photos, lighting = photograph(material[None], shoot)
        return Example(photos[0], material, shoot.scene.for_each_light()[0], lighting.lamps and lighting.lamps[0])

    if not library.validation and (procedural := validation_count(library, config)):
        made = held_out_materials(procedural, size, validation=True)
        examples.extend(photographed(made[index]) for index in range(procedural))
    for source in library.validation:
        with leaving_out(library.problems):
            material, photos = read_target(source, config)
            # Copied, so that the whole material is not kept for the sake of its centre.
            if not config.data.validates_on_files:
                examples.append(photographed(material.centre_square(size).map(torch.clone)))
            elif source.photo_count and photos is not None:  # They cannot be resized.
                window = centre_window(material.size, min(max(size, config.data.size), *material.size))
                material = completed(material.cropped(window).map(torch.clone), config.extra_maps)
                examples.append(Example(photos[:count][window].clone(), material))
            else:
                raise UserError(f"{source.name} holds no photos to validate on: set data.val_feed=render")
    return examples
