"""`svbrdf finetune`: the training loop, fed from exemplars or real captures and started from a model."""

import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svbrdf.api.batches import Finishing, check_size
from svbrdf.api.predict import predict
from svbrdf.api.train import Overrides, config_files, resolve_config
from svbrdf.color import Encoding
from svbrdf.config import Config, packaged_configs
from svbrdf.config.loading import read_values
from svbrdf.data.library import find_data
from svbrdf.errors import UserError
from svbrdf.io.capture_search import find_captures, is_lamp_set, scan_folder
from svbrdf.io.paths import Paths, as_paths
from svbrdf.io.photos import output_names, read_photo
from svbrdf.io.weights import PACKAGED_DAYLIGHT, read_weights
from svbrdf.models import kind_of
from svbrdf.training.distributed import quiet_unless_leading
from svbrdf.training.loop import TrainResult, run_training
from svbrdf.training.starting import PACKAGED_INIT

log = logging.getLogger(__name__)

REAL_RECIPE = "finetune-real"


@dataclass(frozen=True)
class FinetuneResult:
    run: TrainResult
    material: Path | None
    """The folder of the photo's maps, when there was a photo and the run reached its limit."""


def resolve_finetuning(
    exemplars: Paths = (),
    *,
    data: Paths = (),
    model: str | Path | None = None,
    flash: bool = False,
    config: str | Path | None = None,
    overrides: Overrides = (),
    **settings: Any,
) -> Config:
    """The settings that `finetune` would run with. The network and its frame are the model's, unless the config or
    an override gives others. A packaged config's network is one to train from nothing, and is not taken.
    """
    paths = [*as_paths(exemplars), *as_paths(data)]
    if not paths:
        raise UserError("give at least one --exemplar, or real captures with --data")
    # An exemplar is a material, so a scan that is given as one stands for its maps.
    found = [(file, file == path) for path in paths for file in find_captures(path)]
    captures = [file for file, named in found if data or named or not scan_folder(file)]
    lamps = bool(captures) and not flash and all(map(is_lamp_set, captures))
    flash, config = flash or (bool(captures) and not lamps), config or (REAL_RECIPE if captures else "finetune")
    model = model or (PACKAGED_DAYLIGHT if lamps else None)
    spelt = list(read_values(config))
    if config in packaged_configs() and (passed_over := [key for key in spelt if key.startswith("network.")]):
        if config != REAL_RECIPE:
            log.info("Keeping the model's %s, whatever the config %s has", ", ".join(passed_over), config)
        spelt = [key for key in spelt if key not in passed_over]
    if config == REAL_RECIPE:  # It has a size only from its base.
        spelt = [key for key in spelt if key != "data.size"]
    weights = read_weights(model)
    network = weights.network if flash else kind_of(weights.network).without_flash(weights.network)
    values = {f"network.{key}": value for key, value in dataclasses.asdict(network).items()}
    values |= {"data.size": weights.frame} | ({"data.scans": "maps"} if len(captures) < len(found) else {})
    values = {key: value for key, value in values.items() if key not in spelt}
    if lamps or (captures and network.pooling == "none"):
        values["scene.photos"] = 1
    if lamps or flash:
        values["scene.name"] = "daylight" if lamps else "phone" if weights.scene in ("phone", "any-light") else "flash"
    return resolve_config(config, overrides, data=paths, init=model or PACKAGED_INIT, inherited=values, **settings)


@quiet_unless_leading()
def finetune(
    exemplars: Paths,
    out: str | Path,
    *,
    photo: str | Path | None = None,
    size: int | None = None,
    photo_encoding: Encoding | None = None,
    device: str = "auto",
    overwrite: bool = False,
    **settings: Any,
) -> FinetuneResult:
    """Adapt a model to `exemplars`, which are materials or real captures, as a run in `out`, and predict `photo`.

    `settings` are `model`, `flash`, `config`, `overrides`, `steps`, `minutes` and `seed`, and `data`, `val`, `losses`
    and `scene` as in `train`. See docs/finetune.md.
    """
    config = resolve_finetuning(exemplars, **settings)
    check_size(size)
    run_folder, inputs = as_paths(out)[0], config_files(settings.get("config") or "finetune")
    if photo is not None:
        _check_photo(as_paths(photo)[0], photo_encoding, run_folder, config, overwrite)
    run = run_training(config, run_folder, device, every_material=True, inputs=inputs, overwrite=overwrite)
    if photo is None or run.signal or not run.leads:
        return FinetuneResult(run, None)
    predicted = predict(
        photo, out, model=out, size=size, photo_encoding=photo_encoding, device=device, overwrite=overwrite
    )
    return FinetuneResult(run, predicted.folders[0])


def _check_photo(photo: Path, encoding: Encoding | None, out: Path, config: Config, overwrite: bool) -> None:
    """A bad photo, or maps that would replace an exemplar or a user's file, should show before the training."""
    read_photo(photo, encoding)
    exemplars = [file for source in find_data(config.data.paths, config.data)[0] for file in source.files]
    Finishing(overwrite=overwrite).output(
        out / output_names([photo])[0], command="predict", subject=photo, inputs=exemplars
    )
