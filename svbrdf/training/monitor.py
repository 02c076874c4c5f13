"""What a run shows: the progress bar, and TensorBoard's curves and pictures."""

import dataclasses
import functools
import itertools
import logging
import time
from pathlib import Path
from typing import Any

import torch

from svbrdf import metrics
from svbrdf.config import Config, to_yaml
from svbrdf.data.library import Library
from svbrdf.errors import UserError
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.summaries import means
from svbrdf.losses import draw_probes
from svbrdf.material import Material
from svbrdf.models.own import users_module
from svbrdf.prediction.predictor import Predictor
from svbrdf.progress import progress_bar
from svbrdf.training import pictures
from svbrdf.training.divergence import evaluating
from svbrdf.training.events import Events
from svbrdf.training.real.loss import match
from svbrdf.training.trainer import Trainer, seeded
from svbrdf.training.validation import Example, baseline_score, real_cases, score, validation_set

log = logging.getLogger(__name__)

_PICTURES, _SAMPLES = 6, 4


class Monitor:
    def __init__(self, folder: Path, config: Config, step: int, progress: float, library: Library) -> None:
        self.config, self.library = config, library
        self.events = Events(folder, step, _flat(dataclasses.asdict(config)))
        self.events.text("config", "".join(f"    {line}\n" for line in to_yaml(config).splitlines()), step)
        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        self.bar = progress_bar(
            desc="Training", total=1, initial=progress, bar_format=layout, mininterval=1, smoothing=0
        )
        self._since, self._first_step = (time.monotonic(), step), step + 1

    def advance(self, step: int, progress: float) -> None:
        self.bar.update(min(progress, 1) - self.bar.n)
        if step == self._first_step:
            log.info("Finished step %d", step)

    def record(self, step: int, terms: dict[str, float], rate: float) -> None:
        now = time.monotonic()
        speed = (step - self._since[1]) * self.config.train.batch / max(now - self._since[0], 1e-9)
        self._since = now, step
        losses = {name: value for name, value in terms.items() if name != "gradient_norm"}
        self.events.scalars("loss", losses, step)
        training = {"gradient_norm": terms["gradient_norm"], "learning_rate": rate, "samples_per_second": speed}
        self.events.scalars("train", training, step)
        self.bar.set_postfix_str(f"step {step}, loss {terms['total']:.3f}, {speed:.1f} samples/s", refresh=False)

    @torch.no_grad()
    def validate(self, trainer: Trainer, seconds: float) -> dict[str, float]:
        """Score and picture the averaged weights. Returns the figures for one photo."""
        real, started = self.validate_captures(trainer), time.monotonic()
        with seeded(0, trainer.world.device):  # A network that samples gets the same noise each time.
            if trainer.real_steps.share < 1:
                self._picture_training(trainer)
            figures = self._validate_materials(trainer) if self._examples else {}
        self.events.scalars("train", {"minutes": seconds / 60}, trainer.step)
        self._leave_out_of_speed(started)
        return figures | real

    @torch.no_grad()
    def validate_captures(self, trainer: Trainer) -> dict[str, float]:
        """The part of `validate` that is on real photos."""
        started = time.monotonic()
        if trainer.real_feed is not None:
            batch = trainer.real_samples(_SAMPLES)
            ours = batch.predicted_by(trainer.average)
            picture = pictures.real_batch(batch.targets_srgb, match(ours, batch).renders_srgb, ours)
            self.events.image("training_pictures/real_and_rendered", picture, trainer.step)
        figures = self._score_captures(self._predictor(trainer), trainer.step) if self._captures else {}
        self._leave_out_of_speed(started)
        return figures

    def close(self) -> None:
        self.bar.close()
        self.events.close()

    def _predictor(self, trainer: Trainer) -> Predictor:
        return Predictor(trainer.average, self.config.data.size, self.config.scene.name)

    def _leave_out_of_speed(self, started: float) -> None:
        self._since = self._since[0] + time.monotonic() - started, self._since[1]

    # Read at the first validation, so that the first step does not wait for them.
    @functools.cached_property
    def _examples(self) -> list[Example]:
        return validation_set(self.library, self.config)

    @functools.cached_property
    def _baseline(self) -> dict[str, float]:
        return baseline_score(self._examples)

    @functools.cached_property
    def _captures(self) -> list[RealCase]:
        return real_cases(self.library)

    @functools.cached_property
    def _capture_baseline(self) -> dict[str, float]:
        return means([case.scored(case.flat(), 1).scores for case in self._captures])

    def _validate_materials(self, trainer: Trainer) -> dict[str, float]:
        examples, predictor, step = self._examples, self._predictor(trainer), trainer.step
        fewest = 1 if examples[0].lamps is None else self.config.scene.photos[0]
        figures, predictions = score(predictor, examples, fewest)
        figures |= self._validate_own(trainer, predictions, fewest)
        line = ", ".join(
            f"{key} {figures[key]:.4g} ({figures[key] / max(self._baseline[key], 1e-9):.2f} of flat)"
            for key in ("relight_rmse", "roughness_rmse", "normal_degrees")
        )
        self.events.scalars("validation", figures, step)
        self.events.scalars("validation_flat_baseline", self._baseline, step)
        if (most := min(len(example.photos) for example in examples)) > fewest:
            several = score(predictor, examples, most)[0]
            line += f"; from {most} photos, normal_degrees {several['normal_degrees']:.4g}"
            self.events.scalars(f"validation_{most}_photos", several, step)
        for index, (example, ours) in enumerate(zip(examples[:_PICTURES], predictions, strict=False)):
            picture = pictures.comparison(example.photos[:fewest], example.material, ours)
            self.events.image(f"validation_pictures/{index}", picture, step)
        log.info("Step %d, validation: %s", step, line)
        return figures

    def _validate_own(self, trainer: Trainer, predictions: list[Material], photos: int) -> dict[str, float]:
        """Show the pictures from each `validation_step` of the user's network and losses, and return the figures."""
        owners = [users_module(trainer.average), *(term.function for term in trainer.own_terms.terms)]
        hooks = [hook for owner in owners if (hook := getattr(owner, "validation_step", None))]
        figures: list[dict[str, float]] = [{} for _ in predictions]
        step, device = trainer.step, trainer.world.device
        for hook, (index, ours) in itertools.product(hooks, enumerate(predictions)):
            with evaluating(trainer.own_terms):
                results = hook(ours[None].to(device), self._examples[index].for_own_code(photos, step, device))
            for name, value in results.items():
                if (value := torch.as_tensor(value)).numel() == 1:
                    figures[index][name] = value.item()
                elif (picture := torch.atleast_3d(value.squeeze()[None]).flatten(0, -3)).shape[0] not in (1, 3):
                    raise UserError(f"{hook.__qualname__} gave '{name}' of {list(value.shape)}: no number or picture")
                elif index < _PICTURES:
                    self.events.image(f"validation_pictures/{index}/{name}", picture.cpu(), step)
        return metrics.average(figures)

    def _score_captures(self, predictor: Predictor, step: int) -> dict[str, float]:
        results = [case.scored(predictor(case.photos[:1], patch_highlight=False), 1) for case in self._captures]
        figures = means([result.scores for result in results])
        self.events.scalars("captures", figures, step)
        self.events.scalars("captures_flat_baseline", self._capture_baseline, step)
        for index, (case, result) in enumerate(zip(self._captures[:_PICTURES], results, strict=False)):
            picture = pictures.capture(case.shots.photos, result.material, result.renders)
            self.events.image(f"capture_pictures/{index}", picture, step)
        log.info("Step %d, captures: %s", step, ", ".join(f"{key} {value:.3g}" for key, value in figures.items()))
        return figures

    def _picture_training(self, trainer: Trainer) -> None:
        loss, (batch, draws) = self.config.loss, trainer.last_samples(_SAMPLES)
        ours = trainer.average(batch.photos, batch.points, batch.lighting).material
        self.events.image("training_pictures/batch", pictures.training_batch(batch, ours), trainer.step)
        if loss.kind != "maps":
            picture = pictures.loss_renderings(batch, ours, draw_probes(draws, loss, self.config.data.size), loss)
            self.events.image("training_pictures/loss_renderings", picture, trainer.step)


def _flat(settings: dict[str, Any], prefix: str = "") -> dict[str, bool | float | str]:
    """By dotted key, down to each of `network.arguments`."""
    flat: dict[str, bool | float | str] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        elif isinstance(value, int | float):
            flat[prefix + key] = value
        elif value is not None:
            text = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
            flat[prefix + key] = text.encode("utf-8", "backslashreplace").decode()
    return flat
