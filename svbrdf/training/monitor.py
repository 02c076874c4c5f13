"""What a run shows: the progress bar, and TensorBoard's curves and pictures."""

import logging
import sys
import time
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from torchvision.utils import make_grid
from tqdm import tqdm

from svbrdf.color import linear_to_srgb
from svbrdf.config import Config, to_yaml
from svbrdf.evaluation.captures import RealCase, capture_baseline, relight, summary
from svbrdf.material import Material
from svbrdf.prediction.predictor import Predictor
from svbrdf.render import standard
from svbrdf.training.validation import Example, baseline_score, score

log = logging.getLogger(__name__)

_PICTURES = 6
_PICTURE_KEY = (
    "Top row: the first photo, then the true normal, diffuse, roughness and specular maps, and two renderings.\n\n"
    "Bottom row: the last photo, then the same from the prediction with one photo.\n\n"
    "Real captures: the first photo and its render, the predicted maps, then the last photo and its render."
)


class Monitor:
    def __init__(
        self,
        folder: Path,
        config: Config,
        step: int,
        progress: float,
        examples: list[Example],
        captures: list[RealCase],
    ) -> None:
        self.config, self.examples, self.captures = config, examples, captures
        self.capture_baseline = summary([relight(capture_baseline(case), case, 1).scores for case in captures])
        self.baseline = baseline_score(examples) if examples else {}
        # Events past the checkpoint belong to steps that are about to be taken again.
        self.writer = SummaryWriter(str(folder), purge_step=step + 1, max_queue=1000, flush_secs=10)
        self.writer.add_text("config", "".join(f"    {line}\n" for line in to_yaml(config).splitlines()), step)
        self.writer.add_text("pictures", _PICTURE_KEY, step)
        self.bar = tqdm(
            total=1,
            initial=progress,
            bar_format="Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
            mininterval=1 if sys.stderr.isatty() else 30,
            smoothing=0,
        )
        self._since = time.monotonic(), step

    def advance(self, progress: float) -> None:
        self.bar.update(min(progress, 1) - self.bar.n)

    def record(self, step: int, terms: dict[str, float], rate: float) -> None:
        now = time.monotonic()
        speed = (step - self._since[1]) * self.config.train.batch / max(now - self._since[0], 1e-9)
        self._since = now, step
        for name, value in terms.items():
            self.writer.add_scalar(f"{'train' if name == 'gradient_norm' else 'loss'}/{name}", value, step)
        self.writer.add_scalar("train/learning_rate", rate, step)
        self.writer.add_scalar("train/samples_per_second", speed, step)
        self.bar.set_postfix_str(f"step {step}, loss {terms['total']:.3f}, {speed:.1f} samples/s", refresh=False)

    def validate(self, predictor: Predictor, step: int, seconds: float) -> dict[str, float]:
        """Score and picture the validation set. Returns the figures for one photo."""
        started = time.monotonic()
        figures, predictions = score(predictor, self.examples, 1)
        line = ", ".join(
            f"{key} {figures[key]:.4g} ({figures[key] / max(self.baseline[key], 1e-9):.2f} of flat)"
            for key in ("relight_rmse", "roughness_rmse", "normal_degrees")
        )
        for key, value in figures.items():
            self.writer.add_scalar(f"validation/{key}", value, step)
            self.writer.add_scalar(f"validation_flat_baseline/{key}", self.baseline[key], step)
        if (most := len(self.examples[0].photos)) > 1:
            several = score(predictor, self.examples, most)[0]
            line += f"; from {most} photos, normal_degrees {several['normal_degrees']:.4g}"
            for key, value in several.items():
                self.writer.add_scalar(f"validation_{most}_photos/{key}", value, step)
        self.writer.add_scalar("train/minutes", seconds / 60, step)
        self.picture("validation", self.examples, predictions, step)
        log.info("Step %d, validation: %s", step, line)
        self._since = self._since[0] + time.monotonic() - started, self._since[1]
        return figures

    def validate_captures(self, predictor: Predictor, step: int) -> dict[str, float]:
        """Score and picture the real captures, from one photo each."""
        if not self.captures:
            return {}
        started = time.monotonic()
        results = [relight(predictor(case.shots.photos[:1]), case, 1) for case in self.captures]
        figures = summary([result.scores for result in results])
        for key, value in figures.items():
            self.writer.add_scalar(f"captures/{key}", value, step)
            self.writer.add_scalar(f"captures_flat_baseline/{key}", self.capture_baseline[key], step)
        for index, (case, result) in enumerate(zip(self.captures[:_PICTURES], results, strict=False)):
            first, *maps = _row(case.shots.photos[0], result.material)[:5]
            tiles = [first, result.renders[0], *maps, linear_to_srgb(case.shots.photos[-1]), result.renders[-1]]
            self.writer.add_image(f"capture_pictures/{index}", make_grid(tiles, len(tiles)).clamp(0, 1), step)
        log.info("Step %d, captures: %s", step, ", ".join(f"{key} {value:.3g}" for key, value in figures.items()))
        self._since = self._since[0] + time.monotonic() - started, self._since[1]
        return figures

    def picture(self, tag: str, examples: list[Example], predictions: list[Material], step: int) -> None:
        for index, (example, prediction) in enumerate(zip(examples[:_PICTURES], predictions, strict=False)):
            tiles = [*_row(example.photos[0], example.material), *_row(example.photos[-1], prediction)]
            self.writer.add_image(f"{tag}_pictures/{index}", make_grid(tiles, len(tiles) // 2).clamp(0, 1), step)

    def close(self) -> None:
        self.bar.close()
        self.writer.close()


def _row(photo: Tensor, material: Material) -> list[Tensor]:
    maps = [(material.normal + 1) / 2, linear_to_srgb(material.diffuse), material.roughness.expand(3, -1, -1)]
    relit = standard.relit_srgb(material)[torch.tensor([0, 5])]
    return [linear_to_srgb(photo), *maps, linear_to_srgb(material.specular), *relit]
