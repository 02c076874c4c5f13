"""`svbrdf finetune`: the training loop, fed from exemplars and started from a model."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svbrdf.api.predict import check_size, predict
from svbrdf.api.train import Overrides, resolve_config
from svbrdf.color import Encoding
from svbrdf.config import Config, parse_overrides
from svbrdf.errors import UserError
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photos import read_photo
from svbrdf.io.weights import MODEL_FILE, PACKAGED_COMPACT, read_weights
from svbrdf.training.loop import PACKAGED_INIT, TrainResult, run_training


@dataclass(frozen=True)
class FinetuneResult:
    run: TrainResult
    material: Path | None
    """The folder of the photo's maps, when there was a photo and the run reached its limit."""


def resolve_finetuning(
    exemplars: Paths,
    *,
    model: str | Path | None = None,
    flash: bool = False,
    config: str | Path = "finetune",
    overrides: Overrides = (),
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
) -> Config:
    """The settings that `finetune` would run with. The network and its frame are the model's, unless overridden.

    A run in `out` that began from packaged weights stays with their kind.
    """
    if not as_paths(exemplars):
        raise UserError("give at least one --exemplar")
    weights = read_weights(model)
    if model is None and out and (Path(out) / MODEL_FILE).is_file() and read_weights(out).network.kind == "compact":
        weights = read_weights(PACKAGED_COMPACT)
    settings = {f"network.{key}": value for key, value in dataclasses.asdict(weights.network).items()}
    settings["data.size"] = weights.frame
    if flash:
        settings["scene.name"] = "phone" if weights.scene == "phone" else "flash"
    elif (weights.network.kind, weights.network.normals) == ("compact", "paired"):
        # The second U-Net reads the flash's shading. Without a flash it adds little, and halves the steps.
        settings["network.normals"] = "guided"
    settings.update(parse_overrides(overrides))
    return resolve_config(
        config, settings, data=exemplars, steps=steps, minutes=minutes, seed=seed, init=model or PACKAGED_INIT
    )


def finetune(
    exemplars: Paths,
    out: str | Path,
    *,
    photo: str | Path | None = None,
    size: int | None = None,
    photo_encoding: Encoding | None = None,
    device: str = "auto",
    **settings: Any,
) -> FinetuneResult:
    """Adapt a model to surfaces made of `exemplars`, as a run in `out`, and predict `photo` with it.

    `settings` are `model`, `flash`, `config`, `overrides`, `steps`, `minutes` and `seed`. See docs/finetune.md.
    """
    config = resolve_finetuning(exemplars, out=out, **settings)
    check_size(size)
    if photo is not None:
        read_photo(photo, photo_encoding)  # A bad photo should show now, not after the training.
    run = run_training(config, Path(out), device, every_material=True)
    if photo is None or run.signal or not run.leads:
        return FinetuneResult(run, None)
    predicted = predict(photo, out, model=out, size=size, photo_encoding=photo_encoding, device=device)
    return FinetuneResult(run, predicted.folders[0])
